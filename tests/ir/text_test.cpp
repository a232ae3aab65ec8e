#include "ir/text.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using testing::error_of;

constexpr std::string_view kEveryForm = R"(input input: float32[batch,3,?,"a b"]
input "x/0": bool[...]
const w: float32[4,3,3,3]
const limits: float32[5] = [-inf,nan,-0,1e-45,0.1]
const big: uint64[1] = [18446744073709551615]
const least: int64[] = [-9223372036854775808]
const half: float16[2] = [0.5,65504]
output, _, "_" = Op(input, _, w, limits) {a=1, b=1.0, c="\"\\\x0a", d=[], e=[-1,2]}: int8[], int8[0]
y = cpu.Op(big, least, half) {f=[1.0,2.5], g=floats[], h=-inf, t=int32[2] = [1,2]}: float64[n]
output output
output "other name" = y
output z = "x/0"
)";

TEST(Text, ReadsBackWhatItPrints) { EXPECT_EQ(to_text(parse_graph(kEveryForm)), kEveryForm); }

TEST(Text, GivesAttributesTheirKinds) {
  const Attributes expected = {
      {"a", int64_t{1}}, {"b", 1.0F}, {"c", "\"\\\n"}, {"d", Ints{}}, {"e", Ints{-1, 2}}};
  EXPECT_TRUE(parse_graph(kEveryForm).nodes[0].attributes == expected);
}

TEST(Text, KeepsEveryBitOfFloatsAndNames) {
  testing::Random random(1);
  for (int round = 0; round < 200; ++round) {
    const float scale = std::ldexp(1.0F, static_cast<int>(random.between(-140, 120)));
    const Tensor values = random.floats({8}, -scale, scale);
    std::string name(random.between(1, 4), ' ');
    for (char& c : name) c = static_cast<char>(random.between(0, 255));
    Graph graph;
    graph.outputs = {{name, graph.add_constant(name, values)}};
    const Graph copy = parse_graph(to_text(graph));
    ASSERT_EQ(copy.outputs[0].name, name);
    ASSERT_TRUE(identical(*copy.constant(copy.outputs[0].value), values)) << to_text(graph);
  }
}

TEST(Text, TellsValuesOfOneNameApart) {
  Graph graph = parse_graph("input x: int8[] a = F(x) b = F(a) c = F(b) d = F(c) output d");
  for (const ValueId id : {1, 3}) graph[id].name = "x";
  graph[2].name = "x.1";
  graph[4].name = "";
  graph.nodes[0].origins = {{"first\n", "G"}};
  EXPECT_EQ(to_text(graph, {.types = false, .origins = true}),
            "input x: int8[]\nx.1 = F(x)  # G \"first\\x0a\"\nx.1.1 = F(x.1)\nx.2 = F(x.1.1)\n"
            "v = F(x.2)\noutput d = v\n");
}

TEST(Text, ReadsExpressionsAsUnknownSizes) {
  const Graph graph = parse_graph("y = F(): float32[div(n+1,2), 2*n, n, 4]  # A comment");
  EXPECT_EQ(to_string(graph[0].type), "float32[?,?,n,4]");
}

TEST(Text, SeedsConstantsByName) {
  const Graph a = parse_graph("const v: float32[500] const w: float32[500] const i: int64[500]");
  EXPECT_TRUE(identical(*a.constant(1), *parse_graph("const w: float32[500]").constant(0)));
  EXPECT_FALSE(identical(*a.constant(0), *a.constant(1)));
  const auto [low, high] = std::ranges::minmax(to_doubles(*a.constant(0)));
  EXPECT_TRUE(low >= -1 && low < -0.9 && high > 0.9 && high < 1);
  const auto [least, most] = std::ranges::minmax(to_ints(*a.constant(2)));
  EXPECT_TRUE(least == 0 && most == 1);
}

TEST(Text, ErrorsGiveThePlace) {
  const std::pair<const char*, const char*> cases[] = {
      {"input x: float[1]", "line 1, column 10: 'float' is not an element type"},
      {"input x: int8[1]\ny = F(x, z)", "line 2, column 10: 'z' is used before it is defined"},
      {"y = F(y)", "line 1, column 7: 'y' is used before it is defined"},
      {"y = F()\n\n y = F()", "line 3, column 2: 'y' is defined twice"},
      {"y = F() output y output y", "line 1, column 25: two outputs are named 'y'"},
      {"y = F(", "line 1, column 7: expected a name"},
      {"y = F() {a=1 b=2}", "line 1, column 14: expected '}'"},
      {"y = F() {a=one}", "line 1, column 12: 'one' is not a valid float32"},
      {"y = F() {a=\"x}", "line 1, column 12: the string does not end"},
      {"const c: int8[n]", "line 1, column 16: a constant's sizes must be numbers"},
      {"const c: int8[2] = [1]", "line 1, column 22: 1 elements do not fill the shape [2]"},
      {"input x: int8[-1]", "line 1, column 15: a size cannot be negative"},
  };
  for (const auto& entry : cases) {
    EXPECT_EQ(error_of([&] { parse_graph(entry.first); }), entry.second);
  }
}

TEST(Text, CutTextIsAnErrorOrASoundGraph) {
  for (size_t size = 0; size < kEveryForm.size(); ++size) {
    Graph graph;
    const std::string error = error_of([&] { graph = parse_graph(kEveryForm.substr(0, size)); });
    EXPECT_TRUE(error == "no error" || error.starts_with("line ")) << error;
    EXPECT_NO_THROW(check_structure(graph));
  }
}

}  // namespace
}  // namespace burnish
