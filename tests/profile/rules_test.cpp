// The rules on small graphs. Times are made up, so that no result depends on the clock.
#include "profile/rules.h"

#include <gmock/gmock.h>

#include <map>

#include "base/format.h"
#include "passes/pass.h"
#include "profile/advice.h"
#include "profile/totals.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Each node is named after its first output.
Graph named(const std::string& text) {
  Graph graph = typed_graph(text + " output y");
  for (Node& node : graph.nodes) node.origins = {{graph[node.outputs[0]].name, node.op}};
  return graph;
}

// Each finding's nodes, and its cost.
std::vector<std::string> outline(const Findings& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings) {
    std::string line;
    for (const NodeOrigin& node : finding.nodes) line += node.name + " ";
    lines.push_back(cat("{}{:g}", line, finding.cost_ms));
  }
  return lines;
}

class Rules : public ::testing::Test {
 protected:
  // Whatever moves data takes 1 ms.
  Listing list(const Graph& graph) {
    Listing listing = list_graph(graph, Random(0).inputs(graph), 1, code, progress);
    for (Listing::Operation& each : listing.operations) {
      each.ms = [ms = each.is_free() ? 0.0 : 1.0] { return ms; };
    }
    return listing;
  }

  std::vector<std::string> find(Findings (*rule)(const Listing&), const std::string& text) {
    return outline(rule(list(named(text))));
  }

  // Kernels take 1 ms unless `times` has their operator.
  Evidence run(const Graph& graph, const std::map<std::string, double>& times = {}) {
    profile = {.limits = {100, 10}};
    program = std::make_shared<const Program>(graph, Schedule(), 1);
    sites = measure_kernels(program, Random(0).inputs(graph), code, progress, profile);
    for (KernelProfile& kernel : profile.kernels) {
      kernel.ms = times.contains(kernel.op) ? times.at(kernel.op) : 1;
    }
    profile.run_ms = profile.kernel_ms();
    return {profile, sites, [] { return Timing{2, 1, true}; }};
  }

  SourceCode code;
  Progress progress{Options()};
  std::shared_ptr<const Program> program;
  Profile profile;
  std::vector<KernelSite> sites;
};

TEST_F(Rules, RepeatedTransposeNeedsOneTensorInOneOrder) {
  const auto two = [&](const char* shape, const char* second) {
    return find(repeated_transpose, cat("input x: float32[{}] a = Transpose(x) {{perm=[0,2,1]}} "
                                        "b = Transpose(x) {{perm=[{}]}} y = Add(a, b)",
                                        shape, second));
  };
  EXPECT_THAT(two("4,4,4", "0,2,1"), ElementsAre("a b a b 1"));
  EXPECT_THAT(two("4,4,4", "1,0,2"), IsEmpty());
  EXPECT_THAT(two("4,1,4", "0,2,1"), IsEmpty());
}

TEST_F(Rules, RepeatedTransposeIsLeftOnlyIfSeveralKernelsCarryItOut) {
  const std::string start = "input x: float32[4,4,4] t = Transpose(x) ";
  const Finding finding = {{{"t"}}};
  run(named(start + "a = Relu(t) y = Tanh(t) output a"));
  EXPECT_EQ(transposes_left(finding, profile), std::nullopt);
  run(named(start + "a = Add(t, t) y = Mul(t, t) output a"));
  EXPECT_EQ(transposes_left(finding, profile), 1);
}

TEST_F(Rules, UnusedValueGathersWhatOnlyItNeeds) {
  EXPECT_THAT(find(unused_value,
                   "input x: float32[8] a = Exp(x) b = Neg(a) c = Abs(b) d = Identity(c) "
                   "e = Identity(x) y = Relu(a)"),
              ElementsAre("c b 2"));
}

TEST_F(Rules, UnusedValueNamesTheOutermostLineThatCanGo) {
  Graph graph = named("input x: float32[8] a = Exp(x) b = Neg(x) y = Relu(x)");
  graph.nodes[0].origins[0].stack = "n.py(1): inner\nn.py(5): outer\nn.py(9): forward";
  graph.nodes[1].origins[0].stack = graph.nodes[2].origins[0].stack = "n.py(9): forward";
  const Findings findings = unused_value(list(graph));
  ASSERT_THAT(outline(findings), ElementsAre("a 1"));
  EXPECT_EQ(findings[0].where().line, 5);
}

std::string four_casts(const std::string& type, const std::string& last_type) {
  return cat(
      "input p: {} input q: {} a = Cast(p) {{to=1}} b = Cast(p) {{to=1}} c = Cast(p) {{to=1}} "
      "d = Cast(q) {{to=1}} y = Concat(a, b, c, d) {{axis=0}}",
      type, last_type);
}

TEST_F(Rules, ManySmallCopiesAreOfOneTypeAndSmall) {
  EXPECT_THAT(find(many_small_copies, four_casts("uint8[4]", "uint8[4]")),
              ElementsAre("a b c d y 4"));
  EXPECT_THAT(find(many_small_copies, four_casts("uint8[4]", "int32[4]")), IsEmpty());
  EXPECT_THAT(find(many_small_copies, four_casts("uint8[70000]", "uint8[4]")), IsEmpty());
  EXPECT_THAT(find(many_small_copies, four_casts("uint8[4]", "uint8[4]") + " output b"), IsEmpty());
}

std::string masked(int width, const char* more = "") {
  return cat(
      "input x: float32[3,4] input m: bool[3,{}] const r: int64[2] = [1,{}] a = Tile(m, r) "
      "b = Not(a) y = Where(b, x, x) {}",
      width, 4 / width, more);
}

TEST_F(Rules, ExpandedSelectIsOfABroadcastThatOnlyMasks) {
  EXPECT_THAT(find(expanded_select, masked(1)), ElementsAre("a b y 2"));
  EXPECT_THAT(find(expanded_select, masked(2)), IsEmpty());
  EXPECT_THAT(find(expanded_select, masked(4)), IsEmpty());
  EXPECT_THAT(find(expanded_select, masked(1, "output a")), IsEmpty());
}

TEST_F(Rules, LayoutConversionBlamesWhatNeedsThePlainOrder) {
  const std::string start = "input x: float32[1,8,4,4] const w: float32[8,8,1,1] a = Conv(x, w) ";
  const Graph forced = named(start + "b = Trilu(a) y = Conv(b, w)");
  const Findings inside = layout_conversion(run(forced));
  ASSERT_EQ(inside.size(), 1);
  EXPECT_EQ(inside[0].nodes[0].name, "b");
  EXPECT_EQ(inside[0].cost_ms, 4);
  EXPECT_THAT(inside[0].message, AllOf(HasSubstr("--layout plain"), HasSubstr("is faster")));
  EXPECT_THAT(layout_conversion(run(forced, {{"Conv", 20}})), IsEmpty());

  const std::string turned = "b = Transpose(a) {perm=[0,1,3,2]} c = Relu(b) y = Conv(c, w)";
  EXPECT_EQ(layout_conversion(run(named(start + turned))).at(0).nodes[0].name, "b");
  EXPECT_THAT(layout_conversion(run(named(start + "y = Relu(a)"))).at(0).message,
              HasSubstr("inputs and outputs"));
}

TEST_F(Rules, CpuFallbackCountsItsCopiesAndKnowsWhenFloat32Helps) {
  const Graph doubles = named(
      "input x: float32[4,8] a = Cast(x) {to=11} b = Softmax(a) c = Cast(b) {to=1} y = Relu(c)");
  const Findings findings = cpu_fallback(run(doubles));
  ASSERT_THAT(outline(findings), ElementsAre("b a c 3"));
  EXPECT_THAT(findings[0].message, AllOf(HasSubstr("2 copies"), HasSubstr("In float32")));
  EXPECT_THAT(cpu_fallback(run(doubles, {{"Relu", 100}})), IsEmpty());
  EXPECT_THAT(cpu_fallback(run(named("input x: float64[4,2,2] y = Det(x)"))).at(0).message,
              HasSubstr("formula"));
}

TEST_F(Rules, SlowOperatorIsDominantSlowAndOfAnExtremeShape) {
  const auto softmax = [&](const char* shape, double ms, double other_ms) {
    const Graph graph = named(cat("input x: float32[{}] a = Softmax(x) y = Exp(a)", shape));
    Findings findings = slow_operator(run(graph, {{"Softmax", ms}, {"Exp", other_ms}}));
    std::erase_if(findings, [](const Finding& finding) { return finding.nodes[0].name != "a"; });
    return findings;
  };
  EXPECT_THAT(softmax("30000,3", 5, 1).at(0).message, HasSubstr("30000 rows of only 3"));
  EXPECT_THAT(softmax("300,300", 5, 1), IsEmpty());
  EXPECT_THAT(softmax("30000,3", 5, 50), IsEmpty());
  EXPECT_THAT(softmax("30000,3", 0.1, 0.01), IsEmpty());
}

TEST_F(Rules, SlowOperatorGivesOneFindingForOneRepair) {
  Graph graph = named("input x: float32[30000,3] a = Softmax(x) y = Exp(a)");
  const auto findings = [&](const char* second_line) {
    graph.nodes[0].origins[0].stack = "n.py(1): forward";
    graph.nodes[1].origins[0].stack = second_line;
    return outline(slow_operator(run(graph, {{"Softmax", 5}, {"Exp", 4}})));
  };
  EXPECT_THAT(findings("n.py(1): forward"), ElementsAre("a y 9"));
  EXPECT_THAT(findings("n.py(2): forward"), ElementsAre("a 5", "y 4"));
}

TEST_F(Rules, SlowOperatorNamesEachKindOfShape) {
  const std::pair<const char*, const char*> cases[] = {
      {"input x: float32[300,3,3] y = MatMul(x, x)", "300 separate products"},
      {"input x: float32[4,1,32,32] const w: float32[1,1,3,3] y = Conv(x, w)", "1 output channel"},
      {"input x: float32[1,8,16,16] y = MaxPool(x) {kernel_shape=[9,9]}", "81 elements"},
      {"input x: float32[70000] const k: int64[1] = [9] y, i = TopK(x, k)", "single row"}};
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(slow_operator(run(named(text), {{"Transpose", 0}})).at(0).message,
                HasSubstr(words));
  }
  const Graph one_axis = named("input x: float32[1,8,90,4] y = MaxPool(x) {kernel_shape=[81,1]}");
  EXPECT_THAT(slow_operator(run(one_axis, {{"Transpose", 0}})), IsEmpty());
}

TEST_F(Rules, AdviceIsRankedAndSaysWhatThePassesFixed) {
  const Graph graph = named(masked(1, "dead = Exp(x)"));
  for (const bool broadcasts : {true, false}) {
    Graph simplified = graph;
    for (const Pass& pass : all_passes()) {
      if (broadcasts || pass.name != "broadcast_masks") pass.run(simplified);
    }
    const std::vector<Advice> advice = advise({{}, list(graph), list(simplified)}, run(simplified));
    ASSERT_EQ(advice.size(), 2);
    EXPECT_EQ(advice[0].rule, "expanded_select");
    EXPECT_EQ(advice[0].is_fixed, broadcasts);
    EXPECT_EQ(advice[1].rule, "unused_value");
    EXPECT_THAT(advice[1].message, HasSubstr("Burnish already"));
  }
}

TEST_F(Rules, AKernelsTimeGoesToTheLineOfItsMainWork) {
  Graph graph = named("input x: float32[4,8] const w: float32[8,8] a = MatMul(x, w) y = Relu(a)");
  graph.nodes[0].origins = {
      {"bias", "Add", "b", "n.py(1): f"},
      {"a", "MatMul", "dense", "n.py(2): <listcomp>\nn.py(2): f\nn.py(7): g"}};
  run(graph, {{"Dense", 3}});
  add_totals(profile);
  ASSERT_EQ(profile.kernels.size(), 1);
  EXPECT_EQ(profile.kernels[0].origins.size(), 3);
  EXPECT_EQ(profile.kernels[0].flops, 2 * 4 * 8 * 8);
  EXPECT_EQ(profile.kernels[0].bytes, 4 * (4 * 8 + 8 * 8 + 4 * 8));
  EXPECT_EQ(profile.modules.at(0).name, "dense");
  std::vector<std::string> lines;
  for (const LineTotal& total : profile.lines) {
    lines.push_back(cat("{} {:g} {:g}", total.where.line, total.ms, total.with_calls_ms));
  }
  EXPECT_THAT(lines, ElementsAre("2 3 3", "7 0 3"));
}

}  // namespace
}  // namespace burnish::testing
