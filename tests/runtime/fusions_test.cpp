// What lowering makes of each pattern and of its near misses, and that every option of every
// decision gives the reference's answer.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/format.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "runtime/session.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

struct Pattern {
  std::string name;
  std::string text;
  // The lowered operators, less views, when every fusion is taken.
  std::string fused;
};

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

const Pattern kPatterns[] = {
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
};

std::string operators_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (op_of(node).kind != OpKind::kView) names.push_back(node.op);
  }
  return join(names, " ");
}

class Fusions : public ::testing::TestWithParam<Pattern> {};

TEST_P(Fusions, AreFoundAndKeepTheAnswers) {
  Graph graph = parse_graph(GetParam().text);
  infer_types(graph);
  std::vector<Schedule> schedules = {{.machine = machine_key()}};
  for (const Program plain(graph, {}, 1); const Decision& decision : plain.decisions()) {
    for (const std::string_view option : decision.options) {
      schedules.emplace_back(schedules[0]).decisions[decision.key] = option;
    }
  }

  std::vector<std::string> lowerings;
  for (const Schedule& schedule : schedules) {
    Session session(std::make_shared<Program>(graph, schedule, 3));
    lowerings.push_back(operators_of(session.program().lowered()));
    for (const int64_t size : {1, 2, 3}) {
      const std::vector<Tensor> inputs = Random(size).inputs(graph, {{"n", size}, {"h", 5 * size}});
      const std::vector<Tensor> expected = evaluate_graph(graph, inputs);
      const std::span<const Tensor> outputs = session.run(inputs);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_LT(relative_error(outputs[i], expected[i]), 1e-6) << lowerings.back();
      }
    }
  }
  EXPECT_THAT(lowerings, ::testing::Contains(GetParam().fused));
}

INSTANTIATE_TEST_SUITE_P(Each, Fusions, ::testing::ValuesIn(kPatterns),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace burnish::testing
