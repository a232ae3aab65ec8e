#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "base/format.h"
#include "ir/elements.h"
#include "ir/text.h"

namespace burnish {
namespace {

constexpr int64_t kMaxPrintedElements = 32;

bool is_name_part(unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; }

bool is_plain(std::string_view name) {
  return !name.empty() && name != "_" && name[0] != '.' && (name[0] < '0' || name[0] > '9') &&
         std::ranges::all_of(name, is_name_part);
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') result += '\\';
    result += std::iscntrl(byte) ? cat("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + '"';
}

std::string name_text(std::string_view name) {
  return is_plain(name) ? std::string(name) : in_quotes(name);
}

std::string dim_text(const Dim& dim) {
  if (const std::optional<std::string> name = dim.name()) return name_text(*name);
  // An expression is not quoted, so it must not hold anything that could end the type.
  const std::string text = to_string(dim);
  const auto is_safe = [](char c) {
    return is_name_part(c) || std::string_view("+-*(),?").find(c) != std::string_view::npos;
  };
  return std::ranges::all_of(text, is_safe) ? text : "?";
}

std::string type_text(const Type& type) {
  if (type.is_sequence()) return "sequence of " + type_text({type.dtype, type.shape});
  if (!type.shape) return to_string(type);
  std::vector<std::string> dims;
  for (const Dim& dim : *type.shape) dims.push_back(dim_text(dim));
  return cat("{}{}", type.dtype, dims);
}

std::string tensor_text(const Tensor& tensor) {
  std::string type = cat("{}{}", tensor.dtype(), tensor.shape());
  if (tensor.size() > kMaxPrintedElements) return type;
  const auto as = [&]<class T>(T) {
    const Tensor wide = converted(tensor, dtype_of<T>());
    return cat("{} = {}", type, wide.values<T>());
  };
  if (tensor.dtype() == DType::kFloat64) return as(double{});
  if (tensor.dtype() == DType::kUint64) return as(uint64_t{});
  return is_float(tensor.dtype()) ? as(float{}) : as(int64_t{});
}

std::string attribute_text(int64_t value) { return cat("{}", value); }
std::string attribute_text(const std::string& value) { return in_quotes(value); }
std::string attribute_text(const Ints& values) { return cat("{}", values); }
std::string attribute_text(const Tensor& tensor) { return tensor_text(tensor); }
std::string attribute_text(float value) {
  const std::string text = cat("{}", value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}
std::string attribute_text(const std::vector<float>& values) {
  if (values.empty()) return "floats[]";
  std::vector<std::string> texts(values.size());
  std::ranges::transform(values, texts.begin(), [](float value) { return attribute_text(value); });
  return cat("{}", texts);
}

class Printer {
 public:
  Printer(const Graph& graph, TextOptions options, bool is_body = false)
      : graph_(graph), options_(options), is_body_(is_body), labels_(graph.values.size()) {}

  std::string print() {
    for (const ValueId id : graph_.inputs) {
      const bool typed = options_.types || !is_body_;
      text_ += cat("input {}{}\n", label(id), typed ? ": " + type_text(graph_[id].type) : "");
    }
    // In the order of their first use, so that the text does not depend on how values are numbered.
    for (const Node& node : graph_.nodes) {
      for (const ValueId id : node.inputs) declare_constant(id);
    }
    for (const Output& output : graph_.outputs) declare_constant(output.value);
    for (const Node& node : graph_.nodes) print_node(node);
    for (const Output& output : graph_.outputs) {
      const std::string name = name_text(output.name);
      const std::string value = label(output.value);
      text_ += name == value ? cat("output {}\n", name) : cat("output {} = {}\n", name, value);
    }
    return std::move(text_);
  }

 private:
  // The value's name, with a number added if an earlier value has it.
  std::string label(ValueId id) {
    if (id == kNoValue) return "_";
    if (labels_[id].empty()) {
      const std::string stem = graph_[id].name.empty() ? "v" : graph_[id].name;
      std::string name = stem;
      while (!repeats_.try_emplace(name, 0).second) name = cat("{}.{}", stem, ++repeats_[stem]);
      labels_[id] = name_text(name);
    }
    return labels_[id];
  }

  std::string labels(const std::vector<ValueId>& ids) {
    std::vector<std::string> names(ids.size());
    std::ranges::transform(ids, names.begin(), [&](ValueId id) { return label(id); });
    return join(names, ", ");
  }

  void declare_constant(ValueId id) {
    const Tensor* tensor = graph_.constant(id);
    if (!tensor || !labels_[id].empty()) return;
    text_ += cat("const {}: {}\n", label(id), tensor_text(*tensor));
  }

  void print_node(const Node& node) {
    text_ += node.outputs.empty() ? "_" : labels(node.outputs);
    text_ += cat(" = {}({})", name_text(node.op), labels(node.inputs));
    if (!node.attributes.empty()) text_ += " " + to_text(node.attributes);

    std::vector<std::string> types;
    for (const ValueId id : node.outputs) {
      if (options_.types && id != kNoValue) types.push_back(type_text(graph_[id].type));
    }
    if (!types.empty()) text_ += ": " + join(types, ", ");

    std::vector<std::string> origins;
    for (const Origin& origin : node.origins) {
      if (options_.origins) origins.push_back(name_text(origin.op) + " " + in_quotes(origin.node));
    }
    if (!origins.empty()) text_ += "  # " + join(origins, ", ");
    text_ += '\n';
    for (const Graph& body : node.bodies) print_body(body);
  }

  void print_body(const Graph& body) {
    text_ += "body {\n";
    for (const char c : Printer(body, options_, /*is_body=*/true).print()) {
      if (text_.back() == '\n') text_ += "  ";
      text_ += c;
    }
    text_ += "}\n";
  }

  const Graph& graph_;
  TextOptions options_;
  bool is_body_;
  std::vector<std::string> labels_;
  // For each name in use, the last number added to it.
  std::unordered_map<std::string, int> repeats_;
  std::string text_;
};

}  // namespace

std::string to_text(const Attributes& attributes) {
  std::vector<std::string> entries;
  for (const auto& [name, attribute] : attributes) {
    const auto text = [](const auto& value) { return attribute_text(value); };
    entries.push_back(cat("{}={}", name_text(name), std::visit(text, attribute)));
  }
  return "{" + join(entries, ", ") + "}";
}

std::string to_text(const Graph& graph, TextOptions options) {
  return Printer(graph, options).print();
}

}  // namespace burnish
