// Damaged TensorFlow graphs. What the importer computes is tested from Python.
#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/format.h"
#include "burnish/error.h"
#include "formats/tensorflow.h"
#include "formats/tensorflow/call.h"
#include "formats/tensorflow/text.h"

namespace burnish {
namespace {

struct Sketch {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;
  std::string attributes;
};

std::string attribute(std::string_view key, std::string_view value) {
  return cat("attr {{ key: '{}' value {{ {} }} }} ", key, value);
}

std::string sizes(const Ints& shape) {
  std::string text;
  for (const int64_t size : shape) text += cat("dim {{ size: {} }} ", size);
  return text;
}

Sketch integers(std::string name, const Ints& shape, const Ints& values) {
  return {std::move(name),
          "Const",
          {},
          attribute("value", cat("tensor {{ dtype: DT_INT32 tensor_shape {{ {} }} int_val: {} }}",
                                 sizes(shape), values))};
}

Sketch floats(std::string name, const Ints& shape) {
  return {
      std::move(name),
      "Const",
      {},
      attribute("value", cat("tensor {{ dtype: DT_FLOAT tensor_shape {{ {} }} float_val: 0.5 }}",
                             sizes(shape)))};
}

// A dilated convolution, a loop over a list that holds a recurrent cell, and a branch.
std::vector<Sketch> sample() {
  const std::string frame = attribute("frame_name", "s: 'loop'");
  std::vector<Sketch> nodes = {
      {"x", "Placeholder", {}, attribute("shape", cat("shape {{ {} }}", sizes({-1, 4, 4, 2})))},
      floats("w", {1, 1, 2, 2}),
      floats("cell", {4, 2}),
      floats("start", {4, 2}),
      integers("zero", {}, {0}),
      integers("one", {}, {1}),
      integers("two", {}, {2}),
      integers("block", {2}, {2, 2}),
      integers("pads", {2, 2}, {0}),
      {"batched", "SpaceToBatchND", {"x", "block", "pads"}},
      {"conv", "Conv2D", {"batched", "w"}, attribute("padding", "s: 'VALID'")},
      {"plane", "BatchToSpaceND", {"conv", "block", "pads"}},
      {"rows", "Mean", {"plane", "two"}},
      {"list", "TensorArrayV3", {"two"}},
      {"fixed", "Enter", {"rows"}, frame},
      {"less", "Less", {"i/merge", "two"}},
      {"go", "LoopCond", {"less"}},
      {"i/new", "Add", {"i/switch:1", "one"}},
      {"row", "Gather", {"fixed", "i/switch:1"}},
      {"both", "ConcatV2", {"row", "h/switch:1", "one"}},
      {"product", "MatMul", {"both", "cell"}},
      {"h/new", "Tanh", {"product"}},
      {"flow/new", "TensorArrayWriteV3", {"zero", "i/switch:1", "h/new", "flow/switch:1"}},
      {"all", "Range", {"zero", "two", "one"}},
      {"stack", "TensorArrayGatherV3", {"list", "all", "flow/exit"}},
      {"size", "Size", {"x"}},
      {"test", "Greater", {"size", "two"}},
      {"gate", "Switch", {"stack", "test"}},
      {"negated", "Neg", {"gate:1"}},
      {"y", "Merge", {"gate", "negated"}},
  };
  for (const auto& [name, initial] : {std::pair("i", "zero"), {"h", "start"}, {"flow", "list:1"}}) {
    const std::string own = cat("{}/", name);
    nodes.insert(nodes.end(), {{own + "enter", "Enter", {initial}, frame},
                               {own + "merge", "Merge", {own + "enter", own + "next"}},
                               {own + "switch", "Switch", {own + "merge", "go"}},
                               {own + "next", "NextIteration", {own + "new"}},
                               {own + "exit", "Exit", {own + "switch"}}});
  }
  return nodes;
}

std::string encode(const std::vector<Sketch>& nodes) {
  std::string text;
  for (const Sketch& node : nodes) {
    text += cat("node {{ name: '{}' op: '{}' {}", node.name, node.op, node.attributes);
    for (const std::string& input : node.inputs) text += cat("input: '{}' ", input);
    text += "}\n";
  }
  return tensorflow::to_binary_form(text);
}

// Anything but a clear refusal fails the test.
bool is_imported(const std::string& bytes) {
  try {
    return parse_tensorflow(bytes, nullptr, {.outputs = {"y"}}).info.unsupported.empty();
  } catch (const InternalError& error) {
    ADD_FAILURE() << error.what();
  } catch (const Error&) {
    return false;
  }
  return false;
}

TEST(TensorFlow, TheSampleIsRestructured) {
  const ImportedModel model = parse_tensorflow(encode(sample()), nullptr);
  std::map<std::string, int> counts;
  for (const Node& node : model.graph.nodes) ++counts[node.op];
  EXPECT_EQ(counts["RNN"], 1);
  EXPECT_EQ(counts["If"], 1);
  EXPECT_EQ(counts["Loop"], 0);
  EXPECT_EQ(to_string(model.graph[model.graph.outputs.at(0).value].type), "float32[2,4,2]");
}

TEST(TensorFlow, DamagedBytesAreImportedOrRefused) {
  const std::string whole = encode(sample());
  std::mt19937 random(1);
  int imported = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random() % (round % 2 == 0 ? 8 : 256));
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    imported += is_imported(bytes) ? 1 : 0;
  }
  EXPECT_GT(imported, 10);
}

TEST(TensorFlow, MiswiredGraphsAreImportedOrRefused) {
  std::mt19937 random(2);
  const auto any = [&](auto& items) -> auto& { return items[random() % items.size()]; };
  int imported = 0;
  for (int round = 0; round < 800; ++round) {
    std::vector<Sketch> nodes = sample();
    for (int change = round % 2; change < 2; ++change) {
      Sketch& node = any(nodes);
      const auto kind = random() % 5;
      if (kind == 0) node.op = any(nodes).op;
      if (kind == 1) node.inputs.resize(random() % 4, any(nodes).name);
      if (kind == 2) node.inputs.push_back("^" + any(nodes).name);
      if (kind > 2 && !node.inputs.empty())
        any(node.inputs) = cat("{}:{}", any(nodes).name, kind - 3);
    }
    imported += is_imported(encode(nodes)) ? 1 : 0;
  }
  EXPECT_GT(imported, 40);
}

TEST(TensorFlow, ThePageListsEveryOperator) {
  const auto path = std::filesystem::path(OPERATORS_PAGE).replace_filename("tensorflow.md");
  const std::string page(MappedFile::open(path)->bytes());
  for (const tensorflow::Operator* entry : tensorflow::all_operators()) {
    const std::string_view name = entry->name.substr(0, entry->name.find('+'));
    EXPECT_NE(page.find(cat("`{}`", name)), std::string::npos) << name;
  }
}

TEST(TensorFlow, EveryOperatorChecksItsInputs) {
  const std::vector<Sketch> operands = {sample()[0],
                                        {"unranked", "Placeholder"},
                                        floats("scalar", {}),
                                        floats("vector", {2}),
                                        floats("matrix", {2, 2}),
                                        floats("filter", {1, 1, 2, 2}),
                                        floats("empty", {0, 2}),
                                        integers("zero", {}, {0}),
                                        integers("minus", {}, {-1}),
                                        integers("pair", {2}, {2, -1}),
                                        integers("pads", {2, 2}, {1}),
                                        integers("none", {0}, {}),
                                        {"list", "EmptyTensorList", {"minus"}}};
  std::mt19937 random(3);
  int imported = 0;
  for (const tensorflow::Operator* entry : tensorflow::all_operators()) {
    for (int round = 0; round < 24; ++round) {
      std::vector<Sketch> nodes = operands;
      Sketch& node = nodes.emplace_back(Sketch{"y", std::string(entry->name)});
      node.inputs.resize(round < 16 ? round % 4 : random() % 10);
      for (std::string& input : node.inputs) input = operands[random() % operands.size()].name;
      imported += is_imported(encode(nodes)) ? 1 : 0;
    }
  }
  EXPECT_GT(imported, 300);
}

}  // namespace
}  // namespace burnish
