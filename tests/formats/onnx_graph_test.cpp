// What the importer makes of a model's nodes, names and declarations.
#include <gmock/gmock.h>

#include "base/format.h"
#include "formats/onnx.h"
#include "formats/onnx/operators.h"
#include "ir/text.h"
#include "ops/lowered.h"
#include "protos.h"
#include "support/errors.h"

namespace burnish::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

ImportedModel read(const std::string& graph, int64_t opset = 17, const ImportOptions& cut = {}) {
  return parse_onnx(model(graph, opset), nullptr, cut);
}

// The constants and nodes on one line. Values that an upgrade made are called t.
std::string nodes_of(const ImportedModel& imported) {
  require_supported(imported.info);
  Graph graph = imported.graph;
  for (Value& value : graph.values) {
    if (value.name.find('_') != std::string::npos) value.name = "t";
  }
  std::string text = to_text(graph, {.types = false});
  text.resize(text.find("\noutput "));
  text.erase(0, text.find('\n', text.rfind("input ")) + 1);
  std::ranges::replace(text, '\n', ';');
  return text;
}

std::string x_input() { return input("x", 1, {"n", "4", "6"}); }

TEST(OnnxGraph, RaisesOldOpsets) {
  const std::tuple<int, const char*, const char*> cases[] = {
      {9, "y = Slice(x) {starts=[1], ends=[3]}",
       "const y.starts: int64[1] = [1];const y.ends: int64[1] = [3];y = Slice(x, y.starts, "
       "y.ends)"},
      {10, "y = Clip(x) {min=0.0}",
       "const y.min: float32[] = [0];const y.max: float32[] = [3.4028235e+38];"
       "y = Clip(x, y.min, y.max)"},
      {11, "y = Clip(x, _, _)", "y = Clip(x)"},
      {10, "y = Pad(x) {pads=[0,0,1,0,0,2], value=2.0}",
       "const y.pads: int64[6] = [0,0,1,0,0,2];const y.value: float32[] = [2];"
       "y = Pad(x, y.pads, y.value)"},
      {17, "y = ReduceMean(x) {axes=[-1]}",
       "const y.axes: int64[1] = [-1];y = ReduceMean(x, y.axes)"},
      {11, "y = Squeeze(x) {axes=[]}", "y = Squeeze(x)"},
      {13, "y, z = Split(x) {axis=1}", "y, z = Split(x) {axis=1, num_outputs=2}"},
      {12, "y = Softmax(x) {axis=2}", "y = Softmax(x) {axis=2}"},
      {12, "y = Softmax(x)",
       "t = Flatten(x) {axis=1};t.1 = Softmax(t);t.2 = Shape(x);"
       "y = Reshape(t.1, t.2) {allowzero=1}"},
      {13, "y = Softmax(x)", "y = Softmax(x)"},
      {9, "y, mask = Dropout(x) {ratio=0.5}", "y = Dropout(x)"},
      {17, "y, i = MaxPool(x) {kernel_shape=[2]} z = Neg(i)", "y = MaxPool(x) {kernel_shape=[2]}"},
      {19, "s = Size(x) y = CastLike(x, s)", "s = Size(x);y = Cast(x) {to=7}"},
      {24, "y = Swish(x)", "y = Silu(x)"},
  };
  for (const auto& [opset, source, expected] : cases) {
    const std::string text = cat("input x: float32[n,4,6] {} output y", source);
    EXPECT_EQ(nodes_of(read(graph_of(text), opset)), expected) << source;
  }
}

TEST(OnnxGraph, TakesEveryStandardOperatorThatTheGraphHas) {
  for (const Op* op : all_ops()) {
    const bool is_ours = is_lowered(op->name) || op->name == "Silu" ||
                         op->name == "GroupedNonMaxSuppression" || op->name == "ScaledAttention" ||
                         op->name == "RoundToBytes";
    EXPECT_EQ(onnx::find_operator(op->name) == nullptr, is_ours) << op->name;
  }
}

TEST(OnnxGraph, ListsAllThatIsUnsupportedAtOnce) {
  const std::string body = node("Inner", {"captured"}, {"r"}) + output("r");
  const ImportedModel imported =
      read(graph_of(R"(input x: float32[1,1,4]
                  a = Mystery(x)  b = Mystery(a)  c = Silu(b)
                  d = BatchNormalization(c, x, x, x, x) {spatial=0}
                  e = Relu(d) {leak=0.5}
                  f = Cast(e) {to=17}
                  g = Relu(f)
                  unneeded = Unneeded(x)
                  output g)") +
           input("words", 8, {"1"}) + input("unread", 8, {"1"}) +
           node("Relu", {"words"}, {"captured"}, field(7, "com.example")) +
           node("If", {"x"}, {"h"}, attribute("then_branch", field(6, body))) + output("h"));
  EXPECT_THAT(imported.info.unsupported,
              ElementsAre("string elements (input 'words')", "Mystery (2 nodes, first 'a')",
                          "Silu (1 node, 'c')", "BatchNormalization: spatial=0 (1 node, 'd')",
                          "Relu: the attribute 'leak' (1 node, 'e')",
                          "Cast: float8e4m3fn elements (1 node, 'f')",
                          "com.example.Relu (1 node, 'captured')", "Inner (1 node, 'r')"));
  EXPECT_EQ(imported.info.operators.at("Inner"), 1);
  EXPECT_THAT(error_of([&] { require_supported(imported.info); }), HasSubstr("\n  Mystery (2"));
}

TEST(OnnxGraph, RefusesOpsetsThatItHasNotCompared) {
  const std::string graph = graph_of("input x: float32[1] y = Relu(x) output y");
  for (const int64_t opset : {onnx::kOldestOpset - 1, onnx::kNewestOpset + 1}) {
    EXPECT_THAT(read(graph, opset).info.unsupported,
                ElementsAre(HasSubstr(cat("opset {}", opset))));
  }
}

TEST(OnnxGraph, SortsNodesAndForgivesThoseThatNothingNeeds) {
  const std::string graph = node("Neg", {"a"}, {"y"}) + node("Relu", {"x"}, {"a"}) +
                            node("Abs", {"x"}, {"dead"}) + node("Mystery", {"x"}, {"m"}) +
                            node("Abs", {"m"}, {"n"}) + node("Abs", {"nowhere"}, {"o"}) +
                            node("Abs", {"loop"}, {"loop"}) + node("Add", {"x"}, {"p"});
  EXPECT_EQ(nodes_of(read(graph + x_input() + output("y") + output("y"))),
            "a = Relu(x);y = Neg(a);dead = Abs(x)");
}

TEST(OnnxGraph, TakesALongChainBackwards) {
  constexpr int kLength = 50000;
  std::string graph = input("0", 1, {"1"}) + output(cat("{}", kLength));
  for (int i = kLength; i > 0; --i) graph += node("Relu", {cat("{}", i - 1)}, {cat("{}", i)});
  EXPECT_EQ(read(graph).graph.nodes.size(), kLength);
}

TEST(OnnxGraph, ExplainsInvalidGraphs) {
  const std::string y = output("y");
  const std::string axis = attribute("axis", field(3, 1));
  const std::pair<std::string, const char*> cases[] = {
      {node("Relu", {"x"}, {"y"}), "has no outputs"},
      {y, "nothing computes the output 'y'"},
      {node("Relu", {"z"}, {"y"}) + y, "Relu 'y' reads 'z', which nothing defines"},
      {node("Relu", {"z"}, {"y"}) + node("Relu", {"y"}, {"z"}) + y, "cycle"},
      {node("Relu", {"x"}, {"y"}) + node("Abs", {"x"}, {"y"}) + y, "'y' is defined twice"},
      {node("Relu", {"x"}, {"x"}) + output("x"), "'x' is defined twice"},
      {node("Add", {"x"}, {"y"}) + y, "Add 'y': expected at least 2 inputs"},
      {node("Flatten", {"x"}, {"y"}, axis + axis) + y,
       "Flatten 'y': the attribute 'axis' is given"},
      {node("Constant", {}, {"y"}) + y, "Constant 'y': it must have one value"},
      {input("y", 1, {"4294967296", "4294967296"}) + y, "too many elements"},
      {field(11, field(1, "y")) + y, "input 'y': it has no type"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { read(x_input() + entry.first); }), HasSubstr(entry.second));
  }
}

TEST(OnnxGraph, SharesOnlyTheDimensionNamesThatMeanSomething) {
  const Graph graph =
      read(input("a", 1, {"batch", "?", "None", "-1", "", "unk__1", "unk__2", "0"}) +
           input("b", 1, {"batch", "?", "side", "side", "a_dim1", "unk__1"}) + output("a"))
          .graph;
  EXPECT_EQ(to_string(graph[graph.inputs[0]].type),
            "float32[batch,a_dim1_,a_dim2,a_dim3,a_dim4,a_dim5,unk__2,0]");
  EXPECT_EQ(to_string(graph[graph.inputs[1]].type),
            "float32[batch,b_dim1,b_dim2,b_dim3,a_dim1,b_dim5]");
}

TEST(OnnxGraph, DescribesTheSource) {
  const ImportedModel imported =
      read(graph_of("input x: float32[n,3] const w: float32[3] y = Add(x, w) output y") +
           input("w", 1, {"3"}));
  const SourceInfo& info = imported.info;
  EXPECT_EQ(cat("{} {} {} {}", info.format, info.producer, info.opset, info.weight_bytes),
            "onnx maker 1.0 17 12");
  // An initializer that is listed as an input is a constant.
  ASSERT_EQ(info.inputs.size(), 1);
  EXPECT_EQ(info.inputs[0].type, "float32[n,3]");
  EXPECT_EQ(imported.graph.inputs.size(), 1);
}

TEST(OnnxGraph, KeepsOrigins) {
  const auto property = [](const char* key, const char* value) {
    return field(9, field(1, key) + field(2, value));
  };
  const std::string legacy = field(3, "/body/body.1/act/Softmax") + field(6, "net.py(3)");
  const std::string dynamo = field(3, "node_relu") +
                             property("namespace", ": Net/a: A/a.b: ReLU/relu: aten.relu.default") +
                             property("pkg.torch.onnx.stack_trace", "net.py:4");
  const Graph graph = read(x_input() + node("Softmax", {"x"}, {"a"}, legacy) +
                               node("Relu", {"a"}, {"y"}, dynamo) + output("y"),
                           11)
                          .graph;
  ASSERT_EQ(graph.nodes.size(), 5);
  const Origin softmax = {"/body/body.1/act/Softmax", "Softmax", "body.1.act", "net.py(3)"};
  for (int i = 0; i < 4; ++i) EXPECT_THAT(graph.nodes[i].origins, ElementsAre(softmax));
  EXPECT_THAT(graph.nodes[4].origins, ElementsAre(Origin{"node_relu", "Relu", "a.b", "net.py:4"}));
}

TEST(OnnxGraph, CutsAtTensorsAndNodes) {
  const std::string graph = x_input() + input("side", 1, {"1"}) +
                            node("Flatten", {"x"}, {"a"}, field(3, "flat")) +
                            node("Add", {"a", "side"}, {"b"}, field(3, "add")) +
                            node("Mystery", {"b"}, {"c"}) + node("Neg", {"c"}, {"y"}) + output("y");
  const auto cut = [&](const ImportOptions& options, const std::string& more = "") {
    const ImportedModel imported = read(graph + more, 17, options);
    require_supported(imported.info);
    return to_text(imported.graph, {.types = false});
  };
  EXPECT_EQ(cut({{}, {"flat"}}), "input x: float32[n,4,6]\na = Flatten(x)\noutput a\n");
  EXPECT_EQ(cut({{"a"}, {"add:0"}}),
            "input a: float32[n,24]\ninput side: float32[1]\nb = Add(a, side)\noutput b\n");
  // Behind an unsupported node, the type has to come from value_info.
  EXPECT_THAT(error_of([&] { cut({{"c"}, {}}); }), HasSubstr("the type of 'c' is unknown"));
  const std::string value_info = varint(13 << 3 | 2) + input("c", 1, {"2"}).substr(1);
  EXPECT_EQ(cut({{"c"}, {}}, value_info), "input c: float32[2]\ny = Neg(c)\noutput y\n");
  EXPECT_THAT(error_of([&] { cut({{"z"}, {}}); }), HasSubstr("own inputs are: x, side"));
}

}  // namespace
}  // namespace burnish::testing
