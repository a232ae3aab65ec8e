// A layer's weights, whichever way the graph stores them.
#pragma once

#include <span>
#include <vector>

#include "precision/layers.h"

namespace burnish {

// Which inputs of `node` are learned float32 matrices or filters.
std::vector<size_t> weight_inputs(const Graph& graph, const Node& node);

// Whether float16 holds the values: none overflows, and typical ones keep all their digits.
bool fits_half(const Tensor& weights);

// The weights of one output channel at a time: taps outermost and input channels innermost.
class FloatFilters {
 public:
  FloatFilters(const Graph& graph, const Layer& layer);

  const Shape& shape() const { return weights_.shape(); }
  // With those of each input channel times its factor, if there are `factors`.
  std::vector<float> read(int64_t output, std::span<const float> factors = {}) const;
  // The way back, into the elements of a tensor of this shape.
  void write(int64_t output, std::span<const int16_t> filter, std::span<int8_t> tensor) const;

 private:
  Tensor weights_;
  const Layer& layer_;
  // In the tensor, where taps are always neighbours.
  int64_t output_stride_;
  int64_t channel_stride_;
};

// The step between the levels of one filter.
float weight_step(const Layer& layer, std::span<const float> filter, bool has_byte_dot);

}  // namespace burnish
