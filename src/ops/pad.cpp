// Operators that keep some elements and fill in the rest: around them, or beside a diagonal.
#include <algorithm>
#include <string>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kWrap };

PadMode read_mode(const Attributes& attributes) {
  const auto name = attributes.get<std::string>("mode", "constant");
  if (name == "constant") return PadMode::kConstant;
  if (name == "edge") return PadMode::kEdge;
  if (name == "reflect") return PadMode::kReflect;
  if (name == "wrap") return PadMode::kWrap;
  fail("mode is '{}', expected constant, edge, reflect or wrap", name);
}

Dim padded_size(const Dim& size, const Dim& before, const Dim& after, PadMode mode) {
  Dim kept = size;
  for (const Dim& amount : {before, after}) {
    if (!amount.is_constant()) continue;
    if (amount.value() <= -kBeyondAnySize || amount.value() >= kBeyondAnySize) {
      fail("a pad of {} is beyond any size", amount);
    }
    if (amount.value() < 0) kept = kept + amount;
  }
  if (kept.is_constant() && kept.value() < 0) {
    fail("the pads {} and {} cut more than the size {}", before, after, size);
  }
  Dim padded = size + before + after;
  if (mode != PadMode::kConstant && kept == 0 && differ(padded, 0)) {
    fail("an empty axis can be padded only with a constant");
  }
  return padded;
}

void infer_pad(const Inference& in) {
  const PadMode mode = read_mode(in.attributes());
  const List pads = read_list(in, 1, kMaxContents);
  expect_scalar(in, 2, in[0].dtype);
  const std::optional<Ints> given = read_list(in, 3).numbers();
  Type& output = in.outputs[0];
  output = {in[0].dtype, in[0].shape};
  if (!output.shape) return;
  if (!given) {
    output.shape = unknown_dims(output.rank());
    return;
  }
  const Ints axes = in.has(3) ? normalize_axes(*given, output.rank()) : all_axes(output.rank());
  expect_vector(in, 1, 2 * std::ssize(axes));
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& size = (*output.shape)[axes[i]];
    size = pads.elements
               ? padded_size(size, (*pads.elements)[i], (*pads.elements)[i + axes.size()], mode)
               : Dim::unknown();
  }
}

// Which of `size` positions stands in for `position`, which may lie outside; -1 for the constant.
int64_t stand_in(int64_t position, int64_t size, PadMode mode) {
  if (position >= 0 && position < size) return position;
  if (mode == PadMode::kConstant) return -1;
  if (mode == PadMode::kEdge || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = mode == PadMode::kWrap ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

// Negative pads cut first, and the others extend what is left.
void evaluate_pad(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const int rank = output.rank();
  const PadMode mode = read_mode(run.attributes());
  const Ints pads = pad_amounts(run[1], run.has(3) ? &run[3] : nullptr, rank);
  Ints sources = {0};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = run[0].shape()[axis];
    const int64_t cut = std::max<int64_t>(-pads[axis], 0);
    const int64_t kept = size - cut + std::min<int64_t>(pads[axis + rank], 0);
    Ints refined;
    for (const int64_t outer : sources) {
      for (int64_t i = 0; i < output.shape()[axis]; ++i) {
        const int64_t position = stand_in(i - pads[axis] - cut, kept, mode);
        refined.push_back(outer < 0 || position < 0 ? -1 : outer * size + cut + position);
      }
    }
    sources = std::move(refined);
  }
  fill(run.has(2) ? run[2] : Tensor(output.dtype(), {}), output);
  for (int64_t i = 0; i < output.size(); ++i) {
    if (sources[i] >= 0) copy_elements(run[0], sources[i], output, i, 1);
  }
}

void infer_trilu(const Inference& in) {
  read_flag(in.attributes(), "upper");
  expect_min_rank(in, 0, 2);
  expect_scalar(in, 1, DType::kInt64);
  in.outputs[0] = {in[0].dtype, in[0].shape};
}

void evaluate_trilu(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  const bool upper = read_flag(run.attributes(), "upper", true);
  const int64_t boundary = run.has(1) ? to_ints(run[1])[0] : 0;
  const int64_t rows = output.shape()[output.rank() - 2];
  const int64_t columns = output.shape().back();
  const Tensor zero(output.dtype(), {});
  for (int64_t i = 0; i < output.size(); ++i) {
    const int64_t diagonal = i % columns - i / columns % rows;
    const bool keep = upper ? diagonal >= boundary : diagonal <= boundary;
    copy_elements(keep ? run[0] : zero, keep ? i : 0, output, i, 1);
  }
}

// Neither is a movement: both bring in elements of their own.
constexpr Op kPadOps[] = {
    {"Pad", {2, 4}, {}, OpKind::kOther, 0b1010, infer_pad, evaluate_pad, no_flops},
    {"Trilu", {1, 2}, {}, OpKind::kOther, 0, infer_trilu, evaluate_trilu, no_flops},
};

}  // namespace

std::span<const Op> pad_ops() { return kPadOps; }

}  // namespace burnish
