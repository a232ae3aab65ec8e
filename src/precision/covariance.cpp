#include "precision/covariance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/axes.h"
#include "ops/infer.h"

namespace burnish {
namespace {

// So many are taken from each sample, and so many are multiplied at once.
constexpr int64_t kWindows = 256;
// Chance correlations must not be trusted, so the diagonal grows by this share at least.
constexpr double kLeastDamping = 0.01;

// In lanes that the compiler can keep in vectors.
float dot(const float* a, const float* b, int64_t count) {
  constexpr int64_t kLanes = 8;
  std::array<float, kLanes> sums = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a + i, a + count, b + i, std::reduce(sums.begin(), sums.end()));
}

// In place, on the lower triangle. No pivot is less than its share of the diagonal, which rounding
// errors alone could make it.
void factorize(std::vector<float>& matrix, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    float* row = &matrix[i * size];
    for (int64_t j = 0; j < i; ++j) {
      row[j] = (row[j] - dot(row, &matrix[j * size], j)) / matrix[j * size + j];
    }
    row[i] = std::sqrt(std::max<float>(row[i] - dot(row, row, i), row[i] * kLeastDamping / 2));
  }
}

}  // namespace

Graph Covariance::gram_graph() {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{Dim::unknown(), Dim::unknown()}});
  graph.outputs = {{"y", append_node(graph, "MatMul", {append_node(graph, "Transpose", {x}), x})}};
  return graph;
}

Covariance::Covariance(const Graph& graph, const Layer& layer, Session& gram)
    : axis_(layer.channel_axis()), channels_(layer.channels), gram_(gram) {
  const Node& node = graph.nodes[layer.node];
  const Shape& shape = graph.constant(node.inputs[1])->shape();
  kernel_.assign(shape.begin() + 2, shape.end());
  dilations_ = node.attributes.get<Ints>("dilations", Ints(kernel_.size(), 1));
  blocks_.resize(ceil_div(channels_, kLargestBlock / layer.taps));
  for (int64_t index = 0; index < blocks(); ++index) {
    const int64_t size = channels_of(index).size() * layer.taps;
    blocks_[index] = {size, {}, std::vector<float>(size * size), std::vector<double>(size)};
  }
}

void Covariance::add(const Tensor& input) {
  const int axis = normalize_axis(axis_, input.rank());
  const AxisSplit split = split_at(input.shape(), axis);
  const Shape sizes(input.shape().begin() + axis + 1, input.shape().end());
  const int64_t count = split.outer * split.inner;
  for (int64_t i = 0; i < std::min(count, kWindows); ++i) {
    const int64_t pick = count <= kWindows ? i : static_cast<int64_t>(random_() % count);
    add_window(&input.values<float>()[pick / split.inner * split.size * split.inner], sizes,
               pick % split.inner);
    if (++windows_ % kWindows == 0) flush();
  }
}

// The window is centred on `position`, and sees zeros beyond the image, as most padding has it.
void Covariance::add_window(const float* image, const Shape& sizes, int64_t position) {
  const int64_t plane = element_count(sizes);
  for (int64_t tap = 0; tap < element_count(kernel_); ++tap) {
    bool is_inside = true;
    int64_t offset = 0;
    int64_t taps_left = tap;
    int64_t stride = 1;
    for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) {
      const int64_t at = position / stride % sizes[axis] +
                         (taps_left % kernel_[axis] - kernel_[axis] / 2) * dilations_[axis];
      is_inside &= at >= 0 && at < sizes[axis];
      offset += at * stride;
      taps_left /= kernel_[axis];
    }
    for (int64_t block = 0; block < blocks(); ++block) {
      const Range channels = channels_of(block);
      for (int64_t c = channels.begin; c < channels.end; ++c) {
        blocks_[block].pending.push_back(is_inside ? image[c * plane + offset] : 0);
      }
    }
  }
}

void Covariance::flush() {
  for (Block& block : blocks_) {
    const int64_t rows = std::ssize(block.pending) / block.size;
    if (rows == 0) continue;
    const Tensor windows(DType::kFloat32, {rows, block.size}, block.pending.data());
    std::ranges::transform(block.products, gram_.run({&windows, 1})[0].values<float>(),
                           block.products.begin(), std::plus());
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < block.size; ++i) block.sums[i] += block.pending[row * block.size + i];
    }
    block.pending.clear();
  }
}

void Covariance::finish() {
  flush();
  for (Block& block : blocks_) block.pending.shrink_to_fit();
}

std::vector<float> Covariance::factor(int64_t index, std::span<const float> divisors,
                                      bool centred) const {
  const Block& block = blocks_[index];
  const Range channels = channels_of(index);
  const int64_t size = block.size;
  const auto count = static_cast<double>(std::max<int64_t>(windows_, 1));
  std::vector<double> units(size, 1);
  for (int64_t i = 0; i < size && !divisors.empty(); ++i) {
    units[i] = 1 / divisors[channels.begin + i % channels.size()];
  }

  std::vector<float> matrix(size * size);
  double typical = std::numeric_limits<float>::min();
  for (int64_t i = 0; i < size; ++i) {
    const double mean = centred ? block.sums[i] / count : 0;
    for (int64_t j = 0; j <= i; ++j) {
      const double sum = block.products[i * size + j] - mean * block.sums[j];
      matrix[i * size + j] = static_cast<float>(sum / count * units[i] * units[j]);
    }
    typical += std::max(0.0F, matrix[i * size + i]) / static_cast<double>(size);
  }
  // An input that stayed quiet may not always, so it gets a share of the others' variance.
  const double damping = std::max(kLeastDamping, static_cast<double>(size) / count / 4);
  for (int64_t i = 0; i < size; ++i) {
    float& variance = matrix[i * size + i];
    variance = std::max(0.0F, variance);
    variance += static_cast<float>(damping * (variance + typical) / 2);
  }
  factorize(matrix, size);
  return matrix;
}

}  // namespace burnish
