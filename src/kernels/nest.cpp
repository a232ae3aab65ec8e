#include "kernels/nest.h"

#include <utility>

#include "ir/elements.h"
#include "ops/axes.h"

namespace burnish {
namespace {

// Transposing works on tiles, so its parts should hold whole cache lines of every column.
constexpr int64_t kTransposedRows = 16;

bool continues(const Nest::Axis& inner, const Nest::Axis& outer) {
  return std::ranges::equal(inner.strides, outer.strides,
                            [&](int64_t a, int64_t b) { return a * inner.size == b; });
}

void advance(Nest::Offsets& offsets, const Nest::Axis& axis, int64_t steps) {
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * axis.strides[i];
}

}  // namespace

Nest::Nest(const Shape& shape, const std::vector<Ints>& strides) : size_(element_count(shape)) {
  std::vector<Axis> axes;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    Axis axis = {.size = shape[i]};
    for (size_t tensor = 0; tensor < strides.size(); ++tensor) {
      axis.strides.at(tensor) = strides[tensor][i];
    }
    if (!axes.empty() && continues(axes.back(), axis)) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  // A lone element counts as contiguous.
  if (axes.empty()) axes.push_back({1, {1, 1, 1, 1}});
  if (axes.size() == 1) axes.emplace_back();

  columns_ = axes[0];
  rows_ = axes[1];
  outer_.assign(axes.begin() + 2, axes.end());
  unit_ = cutting_unit(columns_.size);
}

Nest Nest::broadcasting(const Workload& workload) {
  const Shape& shape = workload.outputs[0].shape;
  std::vector<Ints> strides = {strides_of(shape)};
  for (const Operand& input : workload.inputs) {
    strides.push_back(broadcast_strides(input.shape, shape));
  }
  return {shape, strides};
}

bool Nest::block_for_transposing(int tensor) {
  const auto contiguous = [&](const Axis& axis) { return axis.strides[tensor] == 1; };
  if (!contiguous(rows_)) {
    const auto found = std::ranges::find_if(outer_, contiguous);
    if (found == outer_.end()) return false;
    std::swap(*found, rows_);
  }
  if (rows_.size < columns_.size) std::swap(rows_, columns_);
  unit_ = kTransposedRows * columns_.size;
  return true;
}

Nest::Block Nest::block_at(Range elements) const {
  const int64_t column = elements.begin % columns_.size;
  const int64_t row = elements.begin / columns_.size % rows_.size;
  Block block = {.rows = 1, .columns = std::min(columns_.size - column, elements.size())};
  if (block.columns == columns_.size) {
    block.rows = std::min(rows_.size - row, elements.size() / columns_.size);
  }

  advance(block.start, columns_, column);
  advance(block.start, rows_, row);
  int64_t rest = elements.begin / columns_.size / rows_.size;
  for (const Axis& axis : outer_) {
    advance(block.start, axis, rest % axis.size);
    rest /= axis.size;
  }
  return block;
}

}  // namespace burnish
