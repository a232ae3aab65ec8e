// Softmax and LayerNormalization.
#include "kernels/plain_kernel.h"
#include "kernels/simd/reduce.h"
#include "kernels/simd/softmax.h"
#include "kernels/tactics.h"
#include "ops/axes.h"

namespace burnish {
namespace {

// For each element, against a copy.
constexpr int64_t kSoftmaxCost = 6;
constexpr int64_t kLayerNormCost = 3;

int normalized_axis(const KernelJob& job) {
  return normalize_axis(job.attributes().get<int64_t>("axis", -1),
                        static_cast<int>(job.input(0).shape.size()));
}

bool fits_softmax(const Site& site) { return is_float_op(site, {"Softmax"}); }

Step plan_softmax(const KernelJob& job) {
  const AxisSplit split = split_at(job.input(0).shape, normalized_axis(job));
  const Team team = job.team(split.outer * split.size * split.inner * kSoftmaxCost);
  if (split.inner == 1) {
    return {[=, softmax = softmax_fn(job.site.isa)](const Buffers& buffers) {
      team.for_runs(split.outer, [&](Range rows) {
        for (int64_t at = rows.begin * split.size; at < rows.end * split.size; at += split.size) {
          softmax(buffers.input(0) + at, 1, nullptr, buffers.output() + at, split.size);
        }
      });
    }};
  }
  return {[=, softmax = column_softmax_fn(job.site.isa)](const Buffers& buffers) {
    constexpr int64_t kStrip = 64;
    const int64_t strips = ceil_div(split.inner, kStrip);
    team.for_runs(split.outer * strips, [&](Range units) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        const int64_t column = unit % strips * kStrip;
        const int64_t at = unit / strips * split.size * split.inner + column;
        softmax(buffers.input(0) + at, buffers.output() + at, split.size,
                std::min(kStrip, split.inner - column), split.inner);
      }
    });
  }};
}

bool fits_layer_norm(const Site& site) { return is_float_op(site, {"LayerNormalization"}); }

// Whether a scale or a bias has one element for each of a row's, and is the same for all rows.
bool is_one_row(const Shape& operand, const Shape& input, int axis) {
  const int64_t size = split_at(input, axis, static_cast<int>(input.size())).size;
  const Ints strides = broadcast_strides(operand, input);
  for (int outer = 0; outer < axis; ++outer) {
    if (input[outer] > 1 && strides[outer] != 0) return false;
  }
  return element_count(operand) == size;
}

Step plan_layer_norm(const KernelJob& job) {
  const Shape& shape = job.input(0).shape;
  const int axis = normalized_axis(job);
  if (!is_one_row(job.input(1).shape, shape, axis)) return {};
  if (job.site.node.has_input(2) && !is_one_row(job.input(2).shape, shape, axis)) return {};

  const AxisSplit split = split_at(shape, axis, static_cast<int>(shape.size()));
  const float epsilon = job.attributes().get<float>("epsilon", 1e-5f);
  const Team team = job.team(split.outer * split.size * kLayerNormCost);
  return {[=, normalize = layer_norm_fn(job.site.isa)](const Buffers& buffers) {
    team.for_runs(split.outer, [&](Range rows) {
      normalize({.from = buffers.input(0) + rows.begin * split.size,
                 .scale = buffers.input(1),
                 .bias = buffers.input(2),
                 .to = buffers.output() + rows.begin * split.size,
                 .rows = rows.size(),
                 .columns = split.size,
                 .epsilon = epsilon});
    });
  }};
}

}  // namespace

const Tactic kSoftmax = plain_tactic<fits_softmax, plan_softmax>("softmax");
const Tactic kLayerNorm = plain_tactic<fits_layer_norm, plan_layer_norm>("layer_norm");

}  // namespace burnish
