// A registered operator on its way through import, passes, the offline file and export.
#include "burnish/custom_operator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "base/format.h"
#include "burnish/burnish.h"
#include "formats/onnx_writer.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/infer.h"
#include "support/folder.h"

namespace burnish {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Gives x * factor, and the number of elements. The attribute `fault` makes it misbehave.
CustomOperator scale(std::string name) {
  const auto has_fault = [](const CustomNode& node, std::string_view fault) {
    return node.has("fault") && node.get_string("fault") == fault;
  };
  const auto infer = [=](const CustomNode& node, std::span<const TensorInfo> inputs) {
    std::vector<TensorInfo> outputs = {inputs[0], {"", DType::kInt64, std::vector<Dimension>()}};
    if (has_fault(node, "open")) outputs[0].shape = {{Dimension()}};
    if (has_fault(node, "negative")) outputs[0].shape = {{Dimension{-2}}};
    if (has_fault(node, "count")) outputs.pop_back();
    return outputs;
  };
  const auto run = [=](const CustomNode& node, std::span<const Tensor> in, std::span<Tensor> out) {
    std::vector<double> values = to_doubles(in[0]);
    CustomNode::parallel_for(in[0].size(), [&](int64_t i) {
      if (has_fault(node, "throw")) throw std::out_of_range("no such table");
      values[i] *= node.get_float("factor");
    });
    convert(Tensor::of(in[0].shape(), values), out[0]);
    out[1].values<int64_t>()[0] = in[0].size();
    if (has_fault(node, "replace")) out[0] = in[0];
  };
  return {std::move(name), infer, run};
}

class Custom : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { register_operator(scale("test.Scale")); }

  std::string path(std::string_view name) const { return folder_.path(name); }

  // The path of an ONNX model around one such node.
  std::string source(std::string_view dtype, std::string_view more_attributes = "") const {
    Graph graph = parse_graph(cat(R"(
      input x: {}[n]
      r = Relu(x)
      s, count = Identity(r) {{factor=3.0{}}}
      y = Neg(s)
      output y
      output count)",
                                  dtype, more_attributes));
    graph.nodes[1].op = "test.Scale";
    for (Value& value : graph.values) value.type = graph[graph.inputs[0]].type;
    write_onnx(graph, path("source.onnx"));
    return path("source.onnx");
  }

  static std::vector<double> answer(const Model& model) {
    Context context(model);
    const std::span<const Tensor> outputs = context.run({Tensor::of<float>({3}, {1, -1, 2})});
    EXPECT_THAT(to_ints(outputs[1]), ElementsAre(3));
    return to_doubles(outputs[0]);
  }

 private:
  testing::TemporaryFolder folder_;
};

TEST_F(Custom, SurvivesOptimizationTheFileAndExport) {
  Options options;
  options.budget = 0;
  options.bank = path("bank");
  for (const std::string_view dtype : {"float32", "float16"}) {
    optimize(source(dtype), options).model.save(path("m.burnish"));
    const Model model = Model::load(path("m.burnish"));
    EXPECT_EQ(to_string(model.outputs()[0]), cat("y: {}[n]", dtype));
    EXPECT_THAT(answer(model), ElementsAre(-3, 0, -6));
    export_onnx(model, path("again.onnx"));
    EXPECT_THAT(answer(convert(path("again.onnx"), options)), ElementsAre(-3, 0, -6));
  }
}

TEST_F(Custom, NamesTheNodeThatMisbehaves) {
  const std::pair<std::string_view, std::string_view> faults[] = {{"open", "left output 0 open"},
                                                                  {"negative", "the size -2"},
                                                                  {"count", "its rule gave 1"},
                                                                  {"throw", "no such table"},
                                                                  {"replace", "must write into"}};
  Options options;
  options.bank = path("bank");
  for (const auto& [fault, message] : faults) {
    const std::string file = source("float32", cat(R"(, fault="{}")", fault));
    EXPECT_THAT([&] { answer(convert(file, options)); },
                ThrowsMessage<Error>(AllOf(HasSubstr("Scale '"), HasSubstr(message))));
  }
}

TEST_F(Custom, NeedsAFreeNameAndBothFunctions) {
  for (const char* name : {"test.Scale", "Conv", "cpu.Anything", ""}) {
    EXPECT_THROW(register_operator(scale(name)), Error) << name;
  }
  EXPECT_THROW(register_operator({"test.Hollow"}), Error);
}

}  // namespace
}  // namespace burnish
