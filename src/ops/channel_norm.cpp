// Normalization of images by the statistics of a channel, or of its neighbours.
#include <algorithm>
#include <cmath>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// InstanceNormalization is GroupNormalization with a group for each channel.
void infer_instance_norm(const Inference& in) {
  in.attributes().get<float>("epsilon", 0);
  expect_min_rank(in, 0, 2);
  Dim channels = in[0].shape ? (*in[0].shape)[1] : Dim::unknown();
  for (const size_t index : {1, 2}) {
    expect_vector(in, index, channels);
    if (in[index].shape) channels = unify(channels, in[index].shape->front(), "the channels");
  }
  in.outputs[0] = {common_dtype(in, Accepts::kFloats), in[0].shape};
}

void infer_group_norm(const Inference& in) {
  infer_instance_norm(in);
  const auto groups = in.attributes().get<int64_t>("num_groups");
  const Dim channels = in[0].shape ? (*in[0].shape)[1] : Dim::unknown();
  if (groups < 1 || (channels.is_constant() && channels.value() % groups != 0)) {
    fail("{} channels do not divide into {} groups", channels, groups);
  }
}

void evaluate_group_norm(const Evaluation& run) {
  if (run[0].size() == 0) return;
  const AxisSplit split = split_at(run[0].shape(), 1);
  const bool grouped = run.node.op == "GroupNormalization";
  const int64_t groups = grouped ? run.attributes().get<int64_t>("num_groups") : split.size;
  const int64_t count = split.size / groups * split.inner;
  const double epsilon = run.attributes().get<float>("epsilon", 1e-5F);
  const std::vector<double> scale = to_doubles(run[1]);
  const std::vector<double> bias = to_doubles(run[2]);
  std::vector<double> x = to_doubles(run[0]);
  for (int64_t first = 0; first < std::ssize(x); first += count) {
    const std::span group(&x[first], count);
    double mean = 0;
    for (const double value : group) mean += value;
    mean /= static_cast<double>(count);
    double squares = 0;
    for (const double value : group) squares += (value - mean) * (value - mean);
    const double inverse = 1 / std::sqrt(squares / static_cast<double>(count) + epsilon);
    for (int64_t i = first; i < first + count; ++i) {
      const int64_t channel = i / split.inner % split.size;
      x[i] = (x[i] - mean) * inverse * scale[channel] + bias[channel];
    }
  }
  store(x, run.outputs[0]);
}

struct Response {
  explicit Response(const Attributes& attributes)
      : size(attributes.get<int64_t>("size")),
        alpha(attributes.get<float>("alpha", 1e-4F)),
        beta(attributes.get<float>("beta", 0.75F)),
        bias(attributes.get<float>("bias", 1)) {
    if (size < 1) fail("size is {}, expected a count", size);
  }

  int64_t size;
  double alpha;
  double beta;
  double bias;
};

void infer_lrn(const Inference& in) {
  const Response checked(in.attributes());
  expect_min_rank(in, 0, 2);
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kFloats), in[0].shape};
}

void evaluate_lrn(const Evaluation& run) {
  const auto [size, alpha, beta, bias] = Response(run.attributes());
  const AxisSplit split = split_at(run[0].shape(), 1);
  const std::vector<double> x = to_doubles(run[0]);
  std::vector<double> y(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t channel = i / split.inner % split.size;
    const int64_t last = std::min(size / 2, split.size - 1 - channel);
    double squares = 0;
    for (int64_t step = -std::min((size - 1) / 2, channel); step <= last; ++step) {
      squares += x[i + step * split.inner] * x[i + step * split.inner];
    }
    y[i] = x[i] / std::pow(bias + alpha / static_cast<double>(size) * squares, beta);
  }
  store(y, run.outputs[0]);
}

constexpr Op kChannelNormOps[] = {
    {"InstanceNormalization",
     {3, 3},
     {},
     OpKind::kOther,
     0,
     infer_instance_norm,
     evaluate_group_norm},
    {"GroupNormalization", {3, 3}, {}, OpKind::kOther, 0, infer_group_norm, evaluate_group_norm},
    {"LRN", {}, {}, OpKind::kOther, 0, infer_lrn, evaluate_lrn},
};

}  // namespace

std::span<const Op> channel_norm_ops() { return kChannelNormOps; }

}  // namespace burnish
