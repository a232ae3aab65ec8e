// Signal processing: windows, Fourier transforms and the mel scale.
#include <numbers>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "formats/onnx/tensors.h"
#include "ir/elements.h"
#include "ops/evaluate.h"

namespace burnish::onnx {
namespace {

DType output_dtype(const PendingNode& node) {
  return element_type(node.attributes.get<int64_t>("output_datatype", 1));
}

// a - b cos(angle) + c cos(2 angle), over one turn.
void expand_window(PendingNode& node, Emitter& emit, double a, double b, double c = 0) {
  const Expr size = emit.input(0).cast(DType::kInt64);
  const bool periodic = node.attributes.get<int64_t>("periodic", 1) != 0;
  const Expr period = (periodic ? size : size - 1).cast(DType::kFloat64);
  const Expr angle = size.range().cast(DType::kFloat64) * (2 * std::numbers::pi) / period;
  node.results = {(a - b * angle("Cos") + c * (angle * 2)("Cos")).cast(output_dtype(node))};
}

void expand_hann(PendingNode& node, Emitter& emit) { expand_window(node, emit, 0.5, 0.5); }

void expand_blackman(PendingNode& node, Emitter& emit) {
  expand_window(node, emit, 0.42, 0.5, 0.08);
}

void expand_hamming(PendingNode& node, Emitter& emit) {
  if (node.opset < 29) return expand_window(node, emit, 25.0 / 46, 21.0 / 46);
  expand_window(node, emit, node.attributes.get<float>("alpha", 0.54F),
                node.attributes.get<float>("beta", 0.46F));
}

void upgrade_dft(PendingNode& node, Emitter& emit) {
  if (node.opset >= 20 && !node.attributes.has("axis")) return;
  const auto axis = node.attributes.get<int64_t>("axis", 1);
  node.inputs = {emit.input(0), node.input(1),
                 emit.tensor("axis", Tensor::of<int64_t>({}, {axis}))};
  node.attributes.erase("axis");
}

// The transform of real frames, [..., length, 1], as a product with the transformed unit impulses.
Expr transform_by_product(Emitter& emit, const Expr& frames, const Attributes& settings) {
  const int64_t length = frames.fixed_size(-2);
  Tensor impulses(DType::kFloat32, {length, length, 1});
  for (int64_t i = 0; i < length; ++i) impulses.values<float>()[i * length + i] = 1;
  const Tensor basis = evaluate("DFT", {impulses}, settings);
  const int64_t bins = basis.shape()[1];
  const Expr product =
      frames.squeeze({-1})("MatMul", {emit.tensor("basis", basis.reshaped({length, 2 * bins}))});
  return product.reshape(Ints{0, 0, bins, 2});
}

void expand_stft(PendingNode& node, Emitter& emit) {
  // Up to here, the matrix kernels outrun a scalar FFT and the basis takes a few megabytes.
  constexpr int64_t kLongestProduct = 1024;
  // PyTorch leaves off the axis of the parts.
  const Expr signal = emit.input(0).rank() == 2 ? emit.input(0).unsqueeze({2}) : emit.input(0);
  if (signal.rank() != 3) fail("the signal must have 3 dimensions");
  const Expr window = emit.optional_input(2);
  const auto number = [](const Expr& x) { return x.cast(DType::kInt64).reshape(Ints()); };
  const Expr length = number(node.has_input(3)   ? emit.input(3)
                             : window.is_given() ? window.size(0)
                                                 : signal.size(1));
  const Expr last_start = number(signal.size(1)) - length;
  const Expr starts = length.like(0)("Range", {last_start + 1, number(emit.input(1))});
  Expr frames = signal.gather(starts.unsqueeze({1}) + length.range(), 1);
  if (window.is_given()) frames = frames * window.unsqueeze({1});

  const Attributes settings = {{"onesided", node.attributes.get<int64_t>("onesided", 1)}};
  const Dim size = frames.dim(-2);
  const bool is_short = size.is_constant() && size.value() <= kLongestProduct;
  node.results = {is_short && frames.dtype() == DType::kFloat32 && frames.dim(-1) == 1
                      ? transform_by_product(emit, frames, settings)
                      : frames("DFT", {}, settings)};
}

// A triangle for each mel band, whose corners lie on whole frequency bins.
void expand_mel_weights(PendingNode& node, Emitter& emit) {
  const auto real = [&](size_t index) { return emit.input(index).cast(DType::kFloat64); };
  // The mel scale, but for a factor that cancels.
  const auto pitch = [](const Expr& hertz) { return (hertz / 700 + 1)("Log"); };
  const Expr count = real(0) + 2;
  const Expr lowest = pitch(real(3));
  const Expr pitches = count.range() * ((pitch(real(4)) - lowest) / count) + lowest;
  const Expr corners = ((pitches("Exp") - 1) * 700 * (real(1) + 1) / real(2))("Floor");
  const Expr left = corners.slice(0, 0, -2);
  const Expr peak = corners.slice(0, 1, -1);
  const Expr right = corners.slice(0, 2);

  const Expr bins = ((real(1) / 2)("Floor") + 1).range().unsqueeze({1});
  const Expr slope =
      where(bins("Less", {peak}), (bins - left) / (peak - left), (right - bins) / (right - peak));
  const Expr weights = where(bins("Equal", {peak}), bins.like(1), slope("Relu"));
  node.results = {weights.cast(output_dtype(node))};
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", "output_datatype periodic", expand_blackman},
    {"DFT", "axis inverse onesided", upgrade_dft},
    {"HammingWindow", "alpha beta output_datatype periodic", expand_hamming},
    {"HannWindow", "output_datatype periodic", expand_hann},
    {"MelWeightMatrix", "output_datatype", expand_mel_weights},
    {"STFT", "onesided", expand_stft},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace burnish::onnx
