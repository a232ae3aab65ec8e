#include "precision/weights.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "kernels/byte_weights.h"

namespace burnish {
namespace {

struct Weighted {
  std::string_view op;
  uint32_t inputs;  // Bit i is set if input i may hold weights.
};

constexpr Weighted kWeighted[] = {{"Conv", 0b10}, {"ConvTranspose", 0b10}, {"MatMul", 0b11},
                                  {"Gemm", 0b11}, {"Gather", 0b1},         {"LSTM", 0b110},
                                  {"GRU", 0b110}, {"RNN", 0b110},          {"Transpose", 0b1}};

}  // namespace

std::vector<size_t> weight_inputs(const Graph& graph, const Node& node) {
  const Weighted* entry = std::ranges::find(kWeighted, node.op, &Weighted::op);
  std::vector<size_t> inputs;
  for (size_t input = 0; entry != std::end(kWeighted) && input < node.inputs.size(); ++input) {
    const Tensor* weights = graph.constant(node.inputs[input]);
    if ((entry->inputs >> input & 1) && weights && weights->dtype() == DType::kFloat32 &&
        weights->rank() >= 2 && weights->size() > 0) {
      inputs.push_back(input);
    }
  }
  return inputs;
}

bool fits_half(const Tensor& weights) {
  constexpr float kLargest = 65504;
  constexpr float kSmallestTypical = 0x1p-14F;
  double squares = 0;
  for (const float weight : weights.values<float>()) {
    if (!(std::abs(weight) <= kLargest)) return false;
    squares += static_cast<double>(weight) * weight;
  }
  const double typical = std::sqrt(squares / static_cast<double>(weights.size()));
  return typical == 0 || typical >= kSmallestTypical;
}

FloatFilters::FloatFilters(const Graph& graph, const Layer& layer)
    : weights_(*graph.constant(graph.nodes[layer.node].inputs[1])),
      layer_(layer),
      output_stride_(layer.output_axis == 0 ? layer.channels * layer.taps : 1),
      channel_stride_(layer.output_axis == 0 ? layer.taps : layer.outputs) {}

std::vector<float> FloatFilters::read(int64_t output, std::span<const float> factors) const {
  const float* first = &weights_.values<float>()[output * output_stride_];
  if (layer_.kind == LayerKind::kDepthwise && !factors.empty()) factors = factors.subspan(output);
  std::vector<float> filter(layer_.taps * layer_.channels);
  for (int64_t tap = 0; tap < layer_.taps; ++tap) {
    float* row = &filter[tap * layer_.channels];
    for (int64_t channel = 0; channel < layer_.channels; ++channel) {
      row[channel] =
          first[channel * channel_stride_ + tap] * (factors.empty() ? 1 : factors[channel]);
    }
  }
  return filter;
}

void FloatFilters::write(int64_t output, std::span<const int16_t> filter,
                         std::span<int8_t> tensor) const {
  for (int64_t tap = 0; tap < layer_.taps; ++tap) {
    for (int64_t channel = 0; channel < layer_.channels; ++channel) {
      tensor[output * output_stride_ + channel * channel_stride_ + tap] =
          static_cast<int8_t>(filter[tap * layer_.channels + channel]);
    }
  }
}

float weight_step(const Layer& layer, std::span<const float> filter, bool has_byte_dot) {
  // Depthwise kernels add their products in 32 bits on every CPU.
  return byte_scale(filter, layer.channels, has_byte_dot || layer.kind == LayerKind::kDepthwise);
}

}  // namespace burnish
