// Operators on the bits of elements.
#include <string>

#include "ops/binary.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// Elements arrive sign-extended and leave truncated, so 64 bits serve for every width.
template <uint64_t (*kFunction)(uint64_t, uint64_t)>
struct Bitwise : Opaque {
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(kFunction(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
  }
};

uint64_t both(uint64_t a, uint64_t b) { return a & b; }
uint64_t either(uint64_t a, uint64_t b) { return a | b; }
uint64_t one_of(uint64_t a, uint64_t b) { return a ^ b; }
uint64_t shift_left(uint64_t a, uint64_t count) { return count < 64 ? a << count : 0; }

// Keeps the sign. A negative count, like a large one, shifts everything out.
struct ShiftRight : Opaque {
  template <class T>
  static T apply(T a, T b) {
    const auto count = static_cast<uint64_t>(b);
    const uint64_t sign = a < T{} ? ~uint64_t{0} : 0;
    return static_cast<T>(count < 64 ? ((static_cast<uint64_t>(a) ^ sign) >> count) ^ sign : sign);
  }
};

DType integer_dtype(const Inference& in) {
  if (is_float(in[0].dtype)) fail("input 0 is {}, expected integers", in[0]);
  return common_dtype(in, Accepts::kNumbers);
}

template <class F>
constexpr Op bitwise(std::string_view name) {
  const auto infer = [](const Inference& in) { infer_binary(in, integer_dtype(in), kBinary<F>); };
  return {name, {2, 2}, {}, OpKind::kElementwise, 0, infer, evaluate_with<F>};
}

const BinaryFunction& shift_function(const Attributes& attributes) {
  const auto& direction = attributes.get<std::string>("direction");
  if (direction == "LEFT") return kBinary<Bitwise<shift_left>>;
  if (direction != "RIGHT") fail("direction is '{}', expected LEFT or RIGHT", direction);
  return kBinary<ShiftRight>;
}

void infer_shift(const Inference& in) {
  in.outputs[0] = {integer_dtype(in), broadcast_inputs(in)};
  shift_function(in.attributes());
}

void evaluate_shift(const Evaluation& run) {
  evaluate_binary(run, shift_function(run.attributes()));
}

void infer_bitwise_not(const Inference& in) { in.outputs[0] = {integer_dtype(in), in[0].shape}; }

void evaluate_bitwise_not(const Evaluation& run) {
  const auto* from = static_cast<const uint8_t*>(run[0].data());
  auto* to = static_cast<uint8_t*>(run.outputs[0].data());
  for (size_t i = 0; i < run[0].byte_size(); ++i) to[i] = ~from[i];
}

void infer_bit_cast(const Inference& in) {
  const int64_t number = in.attributes().get<int64_t>("to");
  const std::optional<DType> to = dtype_from_number(number);
  if (!to) unsupported("casts to ONNX element type {} are not supported", number);
  if (size_of(*to) != size_of(in[0].dtype)) fail("{} and {} differ in width", in[0].dtype, *to);
  in.outputs[0] = {*to, in[0].shape};
}

void evaluate_bit_cast(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  // Any other byte than 0 or 1 would be no bool.
  if (output.dtype() == DType::kBool) return convert(run[0], output);
  copy_elements(run[0], 0, output, 0, output.size());
}

constexpr Op kBitsOps[] = {
    bitwise<Bitwise<both>>("BitwiseAnd"),
    bitwise<Bitwise<either>>("BitwiseOr"),
    bitwise<Bitwise<one_of>>("BitwiseXor"),
    {"BitwiseNot", {}, {}, OpKind::kElementwise, 0, infer_bitwise_not, evaluate_bitwise_not},
    {"BitShift", {2, 2}, {}, OpKind::kElementwise, 0, infer_shift, evaluate_shift},
    {"BitCast", {}, {}, OpKind::kElementwise, 0, infer_bit_cast, evaluate_bit_cast, no_flops},
};

}  // namespace

std::span<const Op> bit_ops() { return kBitsOps; }

}  // namespace burnish
