#include "formats/onnx/low_bits.h"

#include "base/error.h"
#include "base/math.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "ops/axes.h"
#include "ops/evaluate.h"

namespace burnish::onnx {
namespace {

constexpr int64_t kUint4 = 21;
constexpr int64_t kInt4 = 22;

enum class Coding : uint8_t {
  kPlain,
  kTwosComplement,
  // Counted from the middle of the range, where the zero point is unless one is given.
  kCentered
};

// Each row of `packed` starts at a byte, with the first element in the lowest bits. What it holds
// beyond the last axis of `shape` is padding.
Tensor unpack(const Tensor& packed, const Shape& shape, int64_t bits, Coding coding, DType dtype) {
  if (packed.dtype() != DType::kUint8) unsupported("{} zero points or weights", packed.dtype());
  const int64_t count = element_count(shape);
  if (count == 0) return {dtype, shape};
  const int64_t columns = shape.empty() ? 1 : shape.back();
  const int64_t rows = count / columns;
  const int64_t row_bytes = packed.size() / rows;
  if (packed.size() % rows != 0 || row_bytes * 8 / bits < columns) {
    fail("{} bytes do not hold {} elements of {} bits", packed.size(), shape, bits);
  }
  const int middle = 1 << (bits - 1);
  const int flip = coding == Coding::kTwosComplement ? middle : 0;
  const int offset = coding == Coding::kPlain ? 0 : middle;
  Tensor result(dtype, shape);
  auto* element = static_cast<uint8_t*>(result.data());
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* bytes = &packed.values<uint8_t>()[row * row_bytes];
    for (int64_t bit = 0; bit < columns * bits; bit += bits) {
      const int code = bytes[bit / 8] >> (bit % 8) & (2 * middle - 1);
      *element++ = static_cast<uint8_t>((code ^ flip) - offset);
    }
  }
  return result;
}

Tensor weight_at(Emitter& emit, size_t index) {
  const Tensor* weight = emit.input(index).constant();
  if (!weight) unsupported("weights that are not constant");
  return *weight;
}

struct Packing {
  Packing(const PendingNode& node, int64_t usual_block)
      : bits(node.attributes.get<int64_t>("bits", 4)),
        block(node.attributes.get<int64_t>("block_size", usual_block)) {
    if (bits != 2 && bits != 4 && bits != 8) unsupported("weights of {} bits", bits);
    if (block < 1 || block > INT32_MAX) fail("block_size is {}, expected a positive size", block);
  }

  Tensor elements(const Tensor& packed, const Shape& shape, bool has_zero_points) const {
    return has_zero_points ? unpack(packed, shape, bits, Coding::kPlain, DType::kUint8)
                           : unpack(packed, shape, bits, Coding::kCentered, DType::kInt8);
  }

  int64_t bits;
  int64_t block;
};

// Each of the N rows of the weights is cut into blocks along K, with a scale for each.
void expand_matmul(PendingNode& node, Emitter& emit) {
  if (node.has_input(4)) unsupported("a table of groups");
  const Packing packing(node, 0);
  const Shape shape = {node.attributes.get<int64_t>("N"), node.attributes.get<int64_t>("K")};
  const bool has_zero_points = node.has_input(3);
  const auto turned = [&](std::string_view role, const Tensor& rows) {
    return Expr(emit, emit.tensor(role, evaluate("Transpose", {rows})));
  };
  const Expr codes =
      turned("weights", packing.elements(weight_at(emit, 1), shape, has_zero_points));
  const Shape blocks = {shape[0], ceil_div(shape[1], packing.block)};
  const Tensor scales = weight_at(emit, 2);
  if (scales.size() != element_count(blocks)) {
    fail("there are {} scales for {} blocks", scales.size(), blocks);
  }
  std::vector<ValueId> parameters = {turned("scales", scales.reshaped(blocks))};
  if (has_zero_points) {
    parameters.push_back(turned("zero_points", packing.elements(weight_at(emit, 3), blocks, true)));
  }
  const Expr weights =
      codes("DequantizeLinear", parameters, {{"axis", int64_t{0}}, {"block_size", packing.block}});
  const Expr y = emit.input(0)("MatMul", {weights});
  node.results = {node.has_input(5) ? y + emit.input(5) : y};
}

// Only the rows that are picked are dequantized.
void expand_gather(PendingNode& node, Emitter& emit) {
  const Packing packing(node, 128);
  Expr table = emit.input(0);
  Expr zero_points = emit.optional_input(3);
  const Expr indices = emit.input(1);
  const int rank = table.rank();
  const int picked = normalize_axis(node.attributes.get<int64_t>("gather_axis", 0), rank);
  const int blocked = normalize_axis(node.attributes.get<int64_t>("quantize_axis", 1), rank);
  if (picked == blocked) unsupported("blocks along the axis that is gathered");
  if (table.dtype() == DType::kUint8) {
    const Tensor packed = weight_at(emit, 0);
    Shape shape = packed.shape();
    shape.back() *= 8 / packing.bits;
    table = {emit, emit.tensor("table", packing.elements(packed, shape, zero_points.is_given()))};
    if (zero_points.is_given()) {
      const Tensor points = packing.elements(weight_at(emit, 3), weight_at(emit, 2).shape(), true);
      zero_points = {emit, emit.tensor("zero_points", points)};
    }
  }
  std::vector<ValueId> parameters = {emit.input(2).gather(indices, picked)};
  if (zero_points.is_given()) parameters.push_back(zero_points.gather(indices, picked));
  const int64_t axis = blocked < picked ? blocked : blocked - rank;
  node.results = {table.gather(indices, picked)("DequantizeLinear", parameters,
                                                {{"axis", axis}, {"block_size", packing.block}})};
}

constexpr Operator kLowBitsOperators[] = {
    {"com.microsoft.GatherBlockQuantized", "bits block_size gather_axis quantize_axis",
     expand_gather},
    {"com.microsoft.MatMulNBits", "K N accuracy_level bits block_size", expand_matmul},
};

}  // namespace

std::span<const Operator> low_bit_operators() { return kLowBitsOperators; }

bool can_unpack(const TensorProto& tensor, const NodeProto& reader) {
  return (tensor.data_type == kUint4 || tensor.data_type == kInt4) && tensor.parts.empty() &&
         (reader.op_type == "DequantizeLinear" || reader.op_type == "GatherBlockQuantized");
}

Tensor read_unpacked(const TensorProto& tensor, TensorReader& tensors) {
  const int64_t count = element_count(tensor.dims);
  TensorProto bytes = tensor;
  bytes.data_type = static_cast<int64_t>(DType::kUint8);
  bytes.dims = {ceil_div(count, 2)};
  const Coding coding = tensor.data_type == kInt4 ? Coding::kTwosComplement : Coding::kPlain;
  return unpack(tensors.read(bytes), {count}, 4, coding, DType::kInt8).reshaped(tensor.dims);
}

}  // namespace burnish::onnx
