// The operators that lowering makes for the CPU kernels. They never appear in a user's graph or an
// offline model. Each is evaluated through the standard ones that it replaces. These are float32:
//
//   cpu.Conv(x, w, bias?, residual?) {Conv's attributes, activation}
//       activation(Conv(x, w, bias) + residual). x, the residual and the output are channels-last;
//       w is in Conv's order.
//   cpu.GatedConv(x, w, bias?, residual?, gate) {as cpu.Conv}
//       cpu.Conv of x * gate, for constant 1x1 filters and one gate per image and channel.
//   cpu.Block(x, w?, bias?, w, bias, w?, bias?, residual?) {each BlockStage's attributes}
//       Up to three cpu.Convs with constant weights in a row: a dense one, a depthwise one, and a
//       1x1 one, which takes the residual.
//   cpu.Dense(x, w, bias?, residual?) {transposed, activation}
//       activation(x w + bias + residual). x is [..., K] and w is [K, N], or [N, K] if transposed.
//   cpu.Affine(scale, shift, x...) {activation}
//       activation(x * scale + shift), for x joined along its last axis, and constants along it.
//   cpu.MaxPool, .AveragePool, .GroupNormalization, .InstanceNormalization, .GridSample, .RoiAlign
//       The standard operator, with its first input and its output channels-last.
//   cpu.Attention(q, k, v, mask?) {scale, q_perm, k_perm, v_perm, q_heads?, ...}
//       ScaledAttention of Transpose(q, q_perm) and so on, all of rank 4. The result is stored as
//       [batch, position, head, feature], which is how the next layer wants it. An operand
//       with `heads` holds more than its own, and is cut to that range of them.
//
// The narrow ones take and give smaller types, and mean the same as floats would.
//
//   cpu.NarrowConv, cpu.NarrowDense(x, w, bias?, residual?, a scale? and a zero point? for each of
//   x, w, the residual and the output, factors?) {as cpu.Conv and cpu.Dense, rounds_rows, to}
//       An operand with a scale is dequantized, w along its output channels, and one without is
//       cast. With rounds_rows, x passes through RoundToBytes, after each of its channels is
//       multiplied by its factor. The output is quantized to uint8 if it has a scale, and is
//       otherwise cast `to`.
//   cpu.Requantize(x, _, _, residual?, the same scales and zero points) {activation}
//       The same without a product: activation(x + residual).
//   cpu.GatedQuantize(x, gate, scale, zero_point?)
//       QuantizeLinear of x * gate to uint8, for one gate per channel, or per image and channel.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/graph.h"
#include "ops/op.h"

namespace burnish {

std::span<const Op> lowered_ops();

inline bool is_lowered(std::string_view op) { return op.starts_with("cpu."); }

// A function of one float that a kernel can apply to its results while they are in cache.
struct Activation {
  enum Kind : uint8_t {
    kNone,
    kClip,       // To [alpha, beta]. Relu is one.
    kLeakyRelu,  // With slope alpha.
    kHardSigmoid,
    kHardSwish,
    kSigmoid,
    kSilu,
    kTanh,
    kGelu,
    kGeluTanh,
  };

  Kind kind = kNone;
  float alpha = 0;
  float beta = 0;

  // What `node` applies to its first input, if it is an activation with constant settings.
  static std::optional<Activation> of(const Graph& graph, const Node& node);
  // As the attributes of a lowered operator hold it.
  static Activation read(const Attributes& attributes);
  void write(Attributes& attributes) const;
};

// Where a convolution or a dense layer has its residual.
constexpr size_t kResidual = 3;

// One of the convolutions of a cpu.Block.
struct BlockStage {
  std::string_view prefix;  // Of its attributes' names.
  size_t weights;           // The input, which the bias follows.

  constexpr size_t bias() const { return weights + 1; }
  Attributes read(const Attributes& block) const;
  void write(const Attributes& stage, Attributes& block) const;
};

constexpr BlockStage kExpand = {"expand_", 1};
constexpr BlockStage kDepthwise = {"depthwise_", 3};
constexpr BlockStage kProject = {"project_", 5};
constexpr size_t kBlockResidual = 7;

// Where a narrow operator has an operand's scale, which the zero point follows.
constexpr size_t kInputScale = 4;
constexpr size_t kWeightScale = 6;
constexpr size_t kResidualScale = 8;
constexpr size_t kOutputScale = 10;
constexpr size_t kNarrowInputs = 12;
// Only a product that rounds its rows has one more.
constexpr size_t kRowFactors = 12;

// The permutation that moves axis 1 to the end, and the one that moves it back.
Ints to_channels_last(int rank);
Ints to_channels_first(int rank);

}  // namespace burnish
