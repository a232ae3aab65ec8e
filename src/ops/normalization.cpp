// Operators that rescale elements by statistics of their neighbours, and attention, which is built
// around one of them.
#include <cmath>
#include <limits>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

int last_axis_by_default(const Attributes& attributes, int rank) {
  return normalize_axis(attributes.get<int64_t>("axis", -1), rank);
}

double read_epsilon(const Attributes& attributes) {
  return attributes.get<float>("epsilon", 1e-5F);
}

void log_softmax(std::vector<double>& values, const AxisSplit& split) {
  if (values.empty()) return;
  for (int64_t lane = 0; lane < split.outer * split.inner; ++lane) {
    double* x = &values[lane_start(split, lane)];
    const int64_t end = split.size * split.inner;
    double most = -std::numeric_limits<double>::infinity();
    for (int64_t i = 0; i < end; i += split.inner) most = greatest(most, x[i]);
    double sum = 0;
    for (int64_t i = 0; i < end; i += split.inner) sum += std::exp(x[i] - most);
    const double log_sum = std::log(sum);
    for (int64_t i = 0; i < end; i += split.inner) x[i] = x[i] - most - log_sum;
  }
}

void softmax(std::vector<double>& values, const AxisSplit& split) {
  log_softmax(values, split);
  for (double& value : values) value = std::exp(value);
}

void infer_softmax(const Inference& in) {
  if (in[0].shape) last_axis_by_default(in.attributes(), in[0].rank());
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kFloats), in[0].shape};
}

template <void (*kFunction)(std::vector<double>&, const AxisSplit&)>
void evaluate_softmax(const Evaluation& run) {
  std::vector<double> values = to_doubles(run[0]);
  kFunction(values,
            split_at(run[0].shape(), last_axis_by_default(run.attributes(), run[0].rank())));
  store(values, run.outputs[0]);
}

// The statistics may be of another float type than the input.
void infer_batch_norm(const Inference& in) {
  if (read_flag(in.attributes(), "training_mode")) {
    unsupported("training_mode is on: export the model for inference");
  }
  read_epsilon(in.attributes());
  expect_min_rank(in, 0, 2);
  // Where the channels are open, the vectors must still agree with each other.
  Dim channels = in[0].shape ? (*in[0].shape)[1] : Dim::unknown();
  for (size_t i = 1; i < in.inputs.size(); ++i) {
    expect_dtype(in, i, Accepts::kFloats);
    expect_vector(in, i, channels);
    if (in[i].shape) channels = unify(channels, in[i].shape->front(), "the channels");
  }
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kFloats), in[0].shape};
}

void evaluate_batch_norm(const Evaluation& run) {
  const double epsilon = read_epsilon(run.attributes());
  const AxisSplit split = split_at(run[0].shape(), 1);
  const std::vector<double> scale = to_doubles(run[1]);
  const std::vector<double> bias = to_doubles(run[2]);
  const std::vector<double> mean = to_doubles(run[3]);
  const std::vector<double> variance = to_doubles(run[4]);
  std::vector<double> x = to_doubles(run[0]);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t c = i / split.inner % split.size;
    x[i] = (x[i] - mean[c]) / std::sqrt(variance[c] + epsilon) * scale[c] + bias[c];
  }
  store(x, run.outputs[0]);
}

// The optional outputs are each row's mean and inverse standard deviation.
void infer_layer_norm(const Inference& in) {
  read_epsilon(in.attributes());
  const auto stash_type = in.attributes().get<int64_t>("stash_type", 1);
  const std::optional<DType> stash = dtype_from_number(stash_type);
  if (!stash || !is_float(*stash)) fail("stash_type {} is not a float type", stash_type);
  std::optional<Dims> rows = in[0].shape;
  if (rows) {
    expect_broadcasts_to(in, 1, *rows);
    expect_broadcasts_to(in, 2, *rows);
    std::fill(rows->begin() + last_axis_by_default(in.attributes(), in[0].rank()), rows->end(), 1);
  }
  in.outputs[0] = {common_dtype(in, Accepts::kFloats), in[0].shape};
  for (Type& statistic : in.outputs.subspan(1)) statistic = {*stash, rows};
}

void evaluate_layer_norm(const Evaluation& run) {
  if (run.outputs.back().size() == 0) return;
  const Shape& shape = run[0].shape();
  const int rank = run[0].rank();
  const AxisSplit split = split_at(shape, last_axis_by_default(run.attributes(), rank), rank);
  const double epsilon = read_epsilon(run.attributes());
  const auto count = static_cast<double>(split.size);
  const std::vector<double> scale = load<double>(run[1], shape);
  const std::vector<double> bias =
      run.has(2) ? load<double>(run[2], shape) : std::vector<double>(scale.size());
  std::vector<double> x = to_doubles(run[0]);
  std::vector<double> means(split.outer);
  std::vector<double> inverses(split.outer);
  for (int64_t row = 0; row < split.outer; ++row) {
    const int64_t begin = row * split.size;
    const int64_t end = begin + split.size;
    double sum = 0;
    for (int64_t i = begin; i < end; ++i) sum += x[i];
    const double mean = means[row] = sum / count;
    double squares = 0;
    for (int64_t i = begin; i < end; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double inverse = inverses[row] = 1 / std::sqrt(squares / count + epsilon);
    for (int64_t i = begin; i < end; ++i) x[i] = (x[i] - mean) * inverse * scale[i] + bias[i];
  }
  store(x, run.outputs[0]);
  if (run.outputs.size() > 1) store(means, run.outputs[1]);
  if (run.outputs.size() > 2) store(inverses, run.outputs[2]);
}

void infer_attention(const Inference& in) {
  in.attributes().get<float>("scale");
  read_flag(in.attributes(), "zero_masked_rows");
  in.outputs[0] = {common_dtype(in, Accepts::kFloats)};
  if (!in[0].shape || !in[1].shape || !in[2].shape) return;
  const int rank = in[0].rank();
  expect_min_rank(in, 0, 2);
  expect_rank(in, 1, rank);
  expect_rank(in, 2, rank);
  Dims shape = *in[0].shape;
  const Dims& k = *in[1].shape;
  const Dims& v = *in[2].shape;
  for (int axis = 0; axis < rank - 2; ++axis) {
    for (const Dim& size : {k[axis], v[axis]})
      shape[axis] = unify(shape[axis], size, "leading sizes");
  }
  unify(shape.back(), k.back(), "the depths of queries and keys");
  shape.back() = unify(k[rank - 2], v[rank - 2], "the numbers of keys and values");
  expect_broadcasts_to(in, 3, shape);
  shape.back() = v.back();
  in.outputs[0].shape = std::move(shape);
}

void evaluate_attention(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const double scale = run.attributes().get<float>("scale");
  const AxisSplit queries = split_at(run[0].shape(), output.rank() - 2);
  const AxisSplit values = split_at(run[2].shape(), output.rank() - 2);
  const int64_t rows = queries.outer * queries.size;
  const int64_t keys = values.size;
  const int64_t depth = queries.inner;
  const std::vector<double> q = to_doubles(run[0]);
  const std::vector<double> k = to_doubles(run[1]);
  const std::vector<double> v = to_doubles(run[2]);

  Shape shape = output.shape();
  shape.back() = keys;
  std::vector<double> scores =
      load<double>(run.has(3) ? run[3] : Tensor(output.dtype(), {}), shape);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t key = 0; key < keys; ++key) {
      const int64_t column = row / queries.size * keys + key;
      double dot = 0;
      for (int64_t i = 0; i < depth; ++i) dot += q[row * depth + i] * k[column * depth + i];
      scores[row * keys + key] += scale * dot;
    }
  }
  softmax(scores, {rows, keys, 1});
  if (read_flag(run.attributes(), "zero_masked_rows")) {
    for (double& weight : scores) weight = std::isnan(weight) ? 0 : weight;
  }

  std::vector<double> sums(output.size());
  for (int64_t head = 0; head < queries.outer; ++head) {
    multiply_add(scores.data() + head * queries.size * keys, v.data() + head * keys * values.inner,
                 sums.data() + head * queries.size * values.inner,
                 {queries.size, keys, values.inner});
  }
  store(sums, output);
}

double attention_flops(const Inference& in) {
  const auto keys = static_cast<double>((*in[1].shape)[in[1].rank() - 2].value());
  return 2 * keys * (elements_of(in[0]) + elements_of(in.outputs[0]));
}

constexpr Op kNormalizationOps[] = {
    {"Softmax", {}, {}, OpKind::kOther, 0, infer_softmax, evaluate_softmax<softmax>},
    {"LogSoftmax", {}, {}, OpKind::kOther, 0, infer_softmax, evaluate_softmax<log_softmax>},
    {"BatchNormalization", {5, 5}, {}, OpKind::kOther, 0, infer_batch_norm, evaluate_batch_norm},
    {"LayerNormalization",
     {2, 3},
     {1, 3},
     OpKind::kOther,
     0,
     infer_layer_norm,
     evaluate_layer_norm},
    {"ScaledAttention",
     {3, 4},
     {},
     OpKind::kOther,
     0,
     infer_attention,
     evaluate_attention,
     attention_flops},
};

}  // namespace

std::span<const Op> normalization_ops() { return kNormalizationOps; }

}  // namespace burnish
