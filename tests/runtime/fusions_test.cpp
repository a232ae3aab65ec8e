// What lowering makes of each pattern of floats, and of its near misses.
#include <gtest/gtest.h>

#include "patterns.h"

namespace burnish::testing {
namespace {

const std::string kBlock = R"(
  input x: float32[n,4,h,9]
  const e: float32[24,4,1,1]
  const d: float32[24,1,3,3]
  const p: float32[4,24,1,1]
  a = Conv(x, e)
  b = Relu(a)
  c = Conv(b, d) {group=24, pads=[1,1,1,1]}
)";

const std::string kNorm = R"(
  input x: float32[n,h,6]
  input z: float32[n,h,3]
  const s: float32[9]
  const t: float32[9]
  a = Concat(x, z) {axis=2}
  b = Mul(s, a)
  c = Add(b, t)
  y = Relu(c)
  output y
)";

const std::string kHeads = R"(
  const heads: int64[4] = [0,0,2,4]
  q4 = Reshape(q, heads)
  k4 = Reshape(k, heads)
  v4 = Reshape(v, heads)
  qt = Transpose(q4) {perm=[0,2,1,3]}
  kt = Transpose(k4) {perm=[0,2,1,3]}
  vt = Transpose(v4) {perm=[0,2,1,3]}
  a = ScaledAttention(qt, kt, vt) {scale=0.5}
  y = Transpose(a) {perm=[0,2,1,3]}
  output y
)";

const std::string kImage = "input x: float32[n,4,h,9]\n";

const std::string kGemm = kImage + R"(
  const w: float32[9,9]
  const b: float32[9]
  const rows: int64[2] = [-1,9]
  shape = Shape(x)
  f = Reshape(x, rows)
  g = Gemm(f, w, b)
)";

const std::string kTurned =
    kImage + "t = Transpose(x) {perm=[0,3,2,1]}\na = Relu(t)\nb = Tanh(t)\n";

const Pattern kPatterns[] = {
    {"TransposeBeforeBranches", kTurned + "y = Neg(b)\noutput y\noutput a",
     "Transpose Relu Tanh Neg"},
    {"TransposeThatLeavesToo", kTurned + "output a\noutput t\noutput b", "Transpose Relu Tanh"},
    {"TransposeAfterBranchesMeet", kTurned + "y = Add(a, b)\noutput y", "Relu Tanh Add Transpose"},
    {"SoftmaxOverFewClasses",
     kImage + "const w: float32[2,4,1,1]\na = Conv(x, w)\ny = Softmax(a) {axis=1}\noutput y",
     "Transpose cpu.Conv Transpose Softmax"},
    {"SoftmaxOverManyClasses",
     kImage + "const w: float32[8,4,1,1]\na = Conv(x, w)\ny = Softmax(a) {axis=1}\noutput y",
     "Transpose cpu.Conv Softmax Transpose"},
    {"InvertedResidual", kBlock + "f = Conv(c, p)\ny = Add(f, x)\noutput y",
     "Transpose cpu.Block Transpose"},
    {"BlockWithExportedMiddle", kBlock + "y = Conv(c, p)\noutput y\noutput c",
     "Transpose cpu.Block cpu.Conv Transpose Transpose"},
    {"BlockWithStridedProjection", kBlock + "y = Conv(c, p) {strides=[2,2]}\noutput y",
     "Transpose cpu.Block cpu.Conv Transpose"},
    {"DepthwiseAsResidual", kBlock + "f = Conv(x, e)\ny = Add(f, c)\noutput y",
     "Transpose cpu.Block cpu.Conv Transpose"},
    {"Norm", kNorm, "cpu.Affine"},
    {"NormWithExportedConcat", kNorm + "output a", "Concat cpu.Affine"},
    {"NormWithExportedProduct", kNorm + "output b", "Concat Mul Add Relu"},
    {"SplitHeads", "input x: float32[n,h,24]\nq, k, v = Split(x) {axis=2, num_outputs=3}" + kHeads,
     "cpu.Attention"},
    {"GatheredHeads",
     R"(
      input x: float32[n,h,3,8]
      const i: int64[] = [2]
      const j: int64[] = [0]
      const l: int64[] = [-2]
      q = Gather(x, i) {axis=2}
      k = Gather(x, j) {axis=2}
      v = Gather(x, l) {axis=2})" +
         kHeads,
     "Gather cpu.Attention"},
    {"HeadsSplitByPosition",
     "input x: float32[n,15,8]\nq, k, v = Split(x) {axis=1, num_outputs=3}" + kHeads,
     "Split cpu.Attention"},
    {"Gate", R"(
      input x: float32[n,h,9,6]
      const w: float32[5,6,1,1]
      t = Transpose(x) {perm=[0,3,1,2]}
      m = GlobalAveragePool(t)
      a = Mul(m, t)
      y = Conv(a, w)
      output y)",
     "ReduceMean cpu.GatedConv Transpose"},
    {"ChannelShuffle", R"(
      input x: float32[n,3,5,7]
      const w: float32[6,3,1,1]
      const u: float32[2,6,1,1]
      const apart: int64[5] = [0,2,3,5,7]
      const together: int64[4] = [0,6,5,7]
      a = Conv(x, w)
      b = Reshape(a, apart)
      c = Transpose(b) {perm=[0,2,1,3,4]}
      d = Reshape(c, together)
      y = Conv(d, u)
      output y)",
     "Transpose cpu.Conv Transpose cpu.Conv Transpose"},
    {"Patches", R"(
      input x: float32[n,3,8,6]
      const w: float32[5,3,2,2]
      const flat: int64[3] = [0,5,12]
      a = Conv(x, w) {strides=[2,2]}
      b = Reshape(a, flat)
      y = Transpose(b) {perm=[0,2,1]}
      output y)",
     "Transpose cpu.Conv"},
    {"SumAsResidual", kBlock + "f = Conv(c, p)\ny = Sum(f, x)\noutput y",
     "Transpose cpu.Block Transpose"},
    {"FlattenedGemm", kGemm + "r = Reshape(g, shape)\na = Add(r, x)\ny = Relu(a)\noutput y",
     "Shape cpu.Dense"},
    {"GemmReshapedOtherwise",
     kGemm + "const other: int64[3] = [4,-1,9]\nr = Reshape(g, other)\ny = Relu(r)\noutput y",
     "Shape cpu.Dense Relu"},
    {"TransposedConvByPhases", R"(
      input x: float32[n,32,h,3]
      const w: float32[32,16,3,3]
      const b: float32[16]
      y = ConvTranspose(x, w, b) {strides=[2,2], pads=[1,0,1,1], output_padding=[1,0]}
      output y)",
     "Transpose cpu.Conv cpu.Conv cpu.Conv cpu.Conv Concat Shape Concat Mul Concat Transpose Slice "
     "Transpose"},
    {"ManyOperands", kImage + "const c: float32[9]\na = Sum(x, c, x)\ny = Max(a, x, c)\noutput y",
     "Add Add Max Max"},
    {"Norm2", kImage + "const axes: int64[2] = [0,2]\ny = ReduceL2(x, axes) {keepdims=0}\noutput y",
     "Mul ReduceSum Sqrt"},
    {"LogSoftmax", kImage + "y = LogSoftmax(x) {axis=1}\noutput y",
     "ReduceMax Sub Exp ReduceSum Log Sub"},
    {"Fill", kImage + "s = Shape(x)\ny = ConstantOfShape(s) {value=float32[1] = [2]}\noutput y",
     "Shape Expand"},
    {"LpPool", kImage + "y = LpPool(x) {kernel_shape=[2,3], pads=[1,0,0,2]}\noutput y",
     "Mul Transpose cpu.AveragePool Mul Sqrt Transpose"},
    {"LpPoolOverTheEdge",
     kImage + "y = LpPool(x) {kernel_shape=[2,2], strides=[2,2], ceil_mode=1, p=1}\noutput y",
     "LpPool"},
};

class Fusions : public ::testing::TestWithParam<Pattern> {};

TEST_P(Fusions, AreFoundAndKeepTheAnswers) { check_pattern(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Each, Fusions, ::testing::ValuesIn(kPatterns),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace burnish::testing
