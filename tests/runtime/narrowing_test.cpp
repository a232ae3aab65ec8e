// What lowering makes of quantized and 16-bit graphs. Scales are powers of two, so that the kernels
// and the reference round alike.
#include <gtest/gtest.h>

#include "base/format.h"
#include "ir/elements.h"
#include "patterns.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

// Lines that round `from` to bytes and back, as `to`.
std::string rounded(std::string_view to, std::string_view from, std::string_view scale = "0.015625",
                    std::string_view zero = "uint8[] = [100]") {
  return cat(
      "const {0}.s: float32[] = [{2}]\nconst {0}.z: {3}\n"
      "{0}.q = QuantizeLinear({1}, {0}.s, {0}.z)\n{0} = DequantizeLinear({0}.q, {0}.s, {0}.z)\n",
      to, from, scale, zero);
}

std::string weights(std::string_view name, const Shape& shape) {
  return cat(
      "const {0}.q: int8{1} = {2}\nconst {0}.s: float32[] = [0.0078125]\n"
      "{0} = DequantizeLinear({0}.q, {0}.s)\n",
      name, shape, to_ints(Random(1).integers(DType::kInt8, shape, -128, 127)));
}

const std::string kWideImage = "input x: float32[n,8,h,6]\n";
const std::string kRows = "input x: float32[n,h,8]\n";
const std::string kConv = kWideImage + rounded("a", "x") + weights("w", {8, 8, 3, 3}) +
                          "b = Conv(a, w) {pads=[1,1,1,1]}\n";
const std::string kPool = "p = MaxPool(c) {kernel_shape=[2,2]}\n";
const std::string kScales = "const w.s: float32[4] = [0.5,1,0.25,2]\n";
const std::string kIn = "QuantizeLinear Transpose ";
const std::string kOut = " Transpose DequantizeLinear";

const Pattern kNarrowingPatterns[] = {
    {"ResidualBlock",
     kConv + "c = Add(b, a)\nd = Relu(c)\n" + rounded("y", "d", "0.125") + "output y",
     kIn + "cpu.NarrowConv Transpose DequantizeLinear"},
    {"ExportedSum", kConv + rounded("y", "b", "0.125") + "output b\noutput y",
     kIn + "cpu.NarrowConv QuantizeLinear Transpose" + kOut},
    {"SumRoundedApart",
     kConv + rounded("c", "b", "0.125") + "d = Add(a, c)\ne = Relu(d)\n" + rounded("y", "e") +
         "output y",
     kIn + "cpu.NarrowConv cpu.Requantize" + kOut},
    {"PoolBetweenEqualScales",
     kConv + rounded("c", "b", "0.125") + kPool + rounded("y", "p", "0.125") + "output y",
     kIn + "cpu.NarrowConv cpu.MaxPool" + kOut},
    {"PoolBetweenOtherScales",
     kConv + rounded("c", "b", "0.125") + kPool + rounded("y", "p", "0.5") + "output y",
     kIn + "cpu.NarrowConv cpu.MaxPool cpu.Requantize" + kOut},
    {"PoolBeforeRounding",
     kConv + "c = Relu(b)\n" + kPool + rounded("y", "p", "0.125") + "output y",
     kIn + "cpu.NarrowConv cpu.MaxPool" + kOut},
    {"PoolOfSignedBytes",
     kConv + "const s: float32[] = [0.125]\nconst z: int8[] = [-9]\nc = QuantizeLinear(b, s, z)\n" +
         kPool + "y = DequantizeLinear(p, s, z)\noutput y",
     kIn + "cpu.NarrowConv cpu.MaxPool" + kOut},
    {"Depthwise",
     kWideImage + rounded("a", "x") + weights("w", {8, 1, 3, 3}) + "b = Conv(a, w) {group=8}\n" +
         rounded("y", "b", "0.125") + "output y",
     kIn + "cpu.NarrowConv" + kOut},
    {"Gate", kRows + "input g: float32[n,1,8]\na = Mul(g, x)\n" + rounded("y", "a") + "output y",
     "cpu.GatedQuantize DequantizeLinear"},
    {"GateByRow",
     kRows + "input g: float32[n,h,1]\na = Mul(g, x)\n" + rounded("y", "a") + "output y",
     "Mul QuantizeLinear DequantizeLinear"},
    {"SignedBytes",
     kRows + rounded("a", "x", "0.015625", "int8[] = [-7]") + weights("w", {8, 5}) +
         "b = MatMul(a, w)\n" + rounded("y", "b", "0.0625", "int8[] = [3]") + "output y",
     "QuantizeLinear cpu.NarrowDense DequantizeLinear"},
    {"SignedBytesFlattened",
     kRows + "const s: float32[] = [0.125]\nconst z: int8[] = [-9]\nq = QuantizeLinear(x, s, z)\n" +
         "f = Flatten(q) {axis=2}\na = DequantizeLinear(f, s, z)\n" + weights("w", {8, 5}) +
         "y = MatMul(a, w)\noutput y",
     "QuantizeLinear cpu.NarrowDense"},
    {"SignedInput",
     "input x: int8[n,8]\nconst s: float32[] = [2]\na = DequantizeLinear(x, s)\n" +
         weights("w", {5, 8}) + "y = Gemm(a, w) {transB=1}\noutput y",
     "DequantizeLinear QuantizeLinear cpu.NarrowDense"},
    {"ScalesByColumn",
     kRows + rounded("a", "x") + kScales +
         "const q: int8[8,4]\nw = DequantizeLinear(q, w.s) {axis=1}\ny = MatMul(a, w)\noutput y",
     "QuantizeLinear cpu.NarrowDense"},
    {"ScalesByColumnOfTransposed",
     kRows + rounded("a", "x") + kScales +
         "const q: int8[4,8]\nw = DequantizeLinear(q, w.s) {axis=0}\nt = Transpose(w)\n"
         "y = MatMul(a, t)\noutput y",
     "QuantizeLinear cpu.NarrowDense"},
    {"ScalesByDepth",
     "input x: float32[n,4]\n" + rounded("a", "x") + kScales +
         "const q: int8[4,4]\nw = DequantizeLinear(q, w.s) {axis=0}\ny = MatMul(a, w)\noutput y",
     "QuantizeLinear DequantizeLinear cpu.Dense"},
    {"WeightsAlone", kRows + weights("w", {8, 5}) + "y = MatMul(x, w)\noutput y", "cpu.Dense"},
    {"WeightsSharedWithFloats",
     kRows + rounded("a", "x") + weights("w", {8, 5}) +
         "y = MatMul(a, w)\nz = MatMul(x, w)\noutput y\noutput z",
     "QuantizeLinear cpu.NarrowDense cpu.Dense"},
    {"RoundedRows",
     kRows + weights("w", {8, 5}) + "a = RoundToBytes(x)\ny = MatMul(a, w)\noutput y",
     "cpu.NarrowDense"},
    {"RoundedRowsWithFactors",
     kRows + weights("w", {8, 5}) + weights("v", {8, 3}) +
         "const f: float32[8] = [0.5,1.0,2.0,4.0,0.25,3.0,1.5,8.0]\nm = Mul(x, f)\n"
         "a = RoundToBytes(m)\ny = MatMul(a, w)\nz = MatMul(a, v)\noutput y\noutput z",
     "cpu.NarrowDense cpu.NarrowDense"},
    {"RoundedRowsWithOneFactor",
     kRows + weights("w", {8, 5}) +
         "const f: float32[1] = [0.5]\nm = Mul(x, f)\na = RoundToBytes(m)\ny = MatMul(a, w)\n"
         "output y",
     "Mul cpu.NarrowDense"},
    {"RoundedPositions",
     kWideImage + weights("w", {5, 8, 1, 1}) +
         "a = RoundToBytes(x) {axis=1}\ny = Conv(a, w) {strides=[2,2]}\noutput y",
     "Transpose cpu.NarrowConv Transpose"},
    {"RoundedPositionsInOneWindow",
     kWideImage + weights("w", {5, 8, 2, 2}) +
         "a = RoundToBytes(x) {axis=1}\ny = Conv(a, w)\noutput y",
     "Transpose RoundToBytes cpu.Conv Transpose"},
    {"HalfWeights",
     "input x: float32[n,256]\nconst h: float16[256,256]\nw = Cast(h) {to=1}\ny = MatMul(x, w)\n"
     "output y",
     "cpu.NarrowDense"},
    {"BFloats",
     kRows +
         "const h: bfloat16[8,8]\nw = Cast(h) {to=1}\na = Cast(x) {to=16}\nb = Cast(a) {to=1}\n"
         "c = MatMul(b, w)\nd = Cast(c) {to=16}\ne = Cast(d) {to=1}\ny = MatMul(e, w)\noutput y",
     "Cast cpu.NarrowDense cpu.NarrowDense"},
};

class Narrowings : public ::testing::TestWithParam<Pattern> {};

TEST_P(Narrowings, AreFoundAndKeepTheAnswers) { check_pattern(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Each, Narrowings, ::testing::ValuesIn(kNarrowingPatterns),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace burnish::testing
