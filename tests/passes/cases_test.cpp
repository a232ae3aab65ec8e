// Runs the examples in cases/NAME.txt through the pass of that name. A file opens with the inputs
// and constants that its cases share, and each case reads
//
//   == title
//   the nodes before, with y as the output unless others are declared
//   -->
//   the nodes after, led by any new integer constants
//
// A case without an arrow is a near miss, which the pass must leave alone. One whose title starts
// with "failing" cannot be evaluated.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "base/format.h"
#include "check.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

struct Case {
  std::string title;
  std::string before;
  std::optional<std::string> after;
};

std::vector<Case> read_cases(std::string_view pass) {
  std::ifstream file(cat("{}/{}.txt", CASES, pass));
  std::string shared;
  std::vector<Case> cases;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("== ")) {
      cases.push_back({line.substr(3), shared});
    } else if (line == "-->") {
      cases.back().after = "";
    } else if (cases.empty()) {
      shared += line + '\n';
    } else if (!line.empty()) {
      (cases.back().after ? *cases.back().after : cases.back().before) += line + '\n';
    }
  }
  return cases;
}

Graph case_graph(const std::string& text) {
  return typed_graph(text.find("\noutput ") == std::string::npos ? text + "output y" : text);
}

// Float constants are left to the comparison of results.
std::string outline(const Graph& graph, const std::string& original) {
  std::istringstream lines(to_text(graph, {.types = false}));
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    const bool declares = line.starts_with("input ") || line.starts_with("const ");
    const bool is_new = original.find(line) == std::string::npos;
    if (declares ? is_new && line.find(": int") != std::string::npos : line != "output y") {
      kept += line + '\n';
    }
  }
  return kept;
}

void check_case(const Pass& pass, const Case& example) {
  const Graph before = case_graph(example.before);
  Graph after = before;
  const int rewrites = run_checked(pass, after);
  if (example.after) {
    EXPECT_EQ(outline(after, to_text(before)), *example.after);
  } else {
    EXPECT_EQ(rewrites, 0) << to_text(after);
  }
  EXPECT_EQ(pass.run(after), 0) << "one run was not enough";

  if (example.title.starts_with("failing")) return;
  for (const int64_t batch : {0, 1, 3}) {
    const std::vector<Tensor> inputs = Random(batch).inputs(before, {{"batch", batch}});
    expect_results(after, inputs, evaluate_graph(before, inputs));
  }
}

class PassCases : public ::testing::TestWithParam<size_t> {};

TEST_P(PassCases, RewriteAsWritten) {
  const Pass& pass = all_passes()[GetParam()];
  const std::vector<Case> cases = read_cases(pass.name);
  ASSERT_FALSE(cases.empty());
  for (const Case& example : cases) {
    SCOPED_TRACE(example.title);
    EXPECT_NO_THROW(check_case(pass, example));
  }
}

INSTANTIATE_TEST_SUITE_P(All, PassCases, ::testing::Range(size_t{0}, all_passes().size()),
                         [](const auto& test) { return cat("{}", all_passes()[test.param].name); });

void run_all(Graph& graph) {
  for (const Pass& pass : all_passes()) pass.run(graph);
}

TEST(Passes, GiveEachNodeTheOriginsOfAllThatItReplaces) {
  Graph graph = case_graph(R"(
    input x: float32[1,2,3,3]
    const w: float32[2,2,1,1]
    const gamma: float32[2,1,1]
    c = Conv(x, w)
    m = Mul(c, gamma)
    s = Sigmoid(m)
    p = Mul(m, s)
    y = Identity(p)
  )");
  for (Node& node : graph.nodes) node.origins = {{graph[node.outputs[0]].name, node.op}};
  run_all(graph);

  std::vector<std::string> origins;
  for (const Node& node : graph.nodes) {
    origins.push_back(node.op + ":");
    for (const Origin& origin : node.origins) origins.back() += origin.node;
  }
  EXPECT_EQ(origins, (std::vector<std::string>{"Conv:cm", "Silu:spy"}));
}

TEST(Passes, LeaveLongComputationsToTheKernels) {
  Graph graph = case_graph("const w: float32[1200,1200]\ny = MatMul(w, w)\n");
  run_all(graph);
  EXPECT_EQ(graph.nodes.size(), 1);
}

TEST(Passes, LeaveSharedWeightsUnwritten) {
  const Graph original = case_graph(R"(
    input x: float32[1,2]
    const w: float32[2,2] = [1,2,3,4]
    const gamma: float32[2] = [5,6]
    m = MatMul(x, w)
    y = Mul(m, gamma)
  )");
  const std::string text = to_text(original);
  Graph copy = original;
  run_all(copy);
  EXPECT_EQ(copy.nodes.size(), 1);
  EXPECT_EQ(to_text(original), text);
}

// Recursion on depth would overflow the stack here, and quadratic work would take many minutes.
TEST(Passes, HandleAHundredThousandNodesInAChain) {
  constexpr int kLinks = 20'000;
  Graph graph;
  ValueId x = graph.add_input("x", {DType::kFloat32, Dims{2, 3}});
  for (int link = 0; link < kLinks; ++link) {
    x = append_node(graph, "Transpose", {append_node(graph, "Identity", {x})});
    x = append_node(graph, "Mul", {x, append_node(graph, "Sigmoid", {x})});
    x = append_node(graph, "Transpose", {x});
  }
  Graph only_shape = graph;
  only_shape.outputs = {{"y", append_node(only_shape, "Shape", {x})}};
  graph.outputs = {{"y", x}};

  run_all(graph);
  EXPECT_EQ(graph.nodes.size(), kLinks);
  run_all(only_shape);
  EXPECT_EQ(only_shape.nodes.size(), 0);
}

}  // namespace
}  // namespace burnish::testing
