#include "formats/onnx/functions.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "formats/onnx/nodes.h"
#include "formats/onnx/selection.h"

namespace burnish::onnx {
namespace {

// A copy of a function's nodes, in the names and with the attributes of one call.
class Instance {
 public:
  Instance(const FunctionProto& function, const NodeProto& call, std::deque<std::string>& strings)
      : function_(function), call_(call), strings_(strings), number_(strings.size()) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      fail("'{}' has more inputs or outputs than the function {} that it calls", label_of(call),
           call.op_type);
    }
    names_[""] = "";
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      names_[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    }
  }

  std::vector<NodeProto> nodes() {
    std::vector<NodeProto> copies;
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      if (call_.outputs[i].empty()) continue;
      const auto [entry, is_new] = names_.try_emplace(function_.outputs[i], call_.outputs[i]);
      if (is_new) continue;
      copies.push_back(
          {.op_type = "Identity", .inputs = {entry->second}, .outputs = {call_.outputs[i]}});
    }
    std::vector<NodeProto> nodes = function_.nodes;
    for (NodeProto& node : nodes) adapt(node);
    nodes.insert(nodes.end(), copies.begin(), copies.end());
    return nodes;
  }

 private:
  void rename(std::string_view& name) {
    const auto [entry, is_new] = names_.try_emplace(name);
    if (is_new) {
      entry->second = strings_.emplace_back(cat("{}.{}/{}", call_.op_type, number_, name));
    }
    name = entry->second;
  }

  void adapt(NodeProto& node) {
    // Reports lead back to the node that the user can find in the model.
    if (!call_.name.empty()) node.name = call_.name;
    for (std::string_view& name : node.inputs) rename(name);
    for (std::string_view& name : node.outputs) rename(name);
    for (GraphProto& body : node.bodies) {
      for (ValueInfoProto& input : body.inputs) rename(input.name);
      for (ValueInfoProto& output : body.outputs) rename(output.name);
      for (TensorProto& tensor : body.initializers) rename(tensor.name);
      for (NodeProto& inner : body.nodes) adapt(inner);
    }
    for (AttributeProto& attribute : std::exchange(node.attributes, {})) {
      if (attribute.reference.empty()) {
        node.attributes.push_back(std::move(attribute));
      } else if (!borrow(call_, attribute, node)) {
        borrow(function_.defaults, attribute, node);
      }
    }
  }

  // Gives `node` the attribute of `lender` that `wanted` refers to, if there is one.
  static bool borrow(const NodeProto& lender, const AttributeProto& wanted, NodeProto& node) {
    const auto found =
        std::ranges::find(lender.attributes, wanted.reference, &AttributeProto::name);
    if (found == lender.attributes.end()) return false;
    AttributeProto& attribute = node.attributes.emplace_back(*found);
    attribute.name = wanted.name;
    if (found->body) {
      attribute.body = node.bodies.size();
      node.bodies.push_back(lender.bodies[*found->body]);
    }
    return true;
  }

  const FunctionProto& function_;
  const NodeProto& call_;
  std::deque<std::string>& strings_;
  size_t number_;  // No other instance that makes a name has the same.
  std::unordered_map<std::string_view, std::string_view> names_;
};

class Inliner {
 public:
  explicit Inliner(ModelProto& model) : model_(model) {}

  void expand(std::vector<NodeProto>& nodes, int depth) {
    for (NodeProto& node : std::exchange(nodes, {})) append(std::move(node), depth, nodes);
  }

 private:
  void append(NodeProto node, int depth, std::vector<NodeProto>& nodes) {
    if (depth > kMaxNesting) {
      unsupported("functions and subgraphs are nested more than {} deep", kMaxNesting);
    }
    if (!callers_.empty()) count(node);
    const FunctionProto* callee = called_by(node);
    if (!callee) {
      for (GraphProto& body : node.bodies) expand(body.nodes, depth + 1);
      nodes.push_back(std::move(node));
      return;
    }
    const FunctionProto& function = *callee;
    expect_room(least_nodes(function, depth));
    if (std::ranges::count(callers_, &function) > 0) {
      fail("the function {} calls itself, which ONNX does not allow", qualified_op(node));
    }
    if (model_.opset == 0) model_.opset = function.opset;
    callers_.push_back(&function);
    for (NodeProto& inner : Instance(function, node, model_.strings).nodes()) {
      append(std::move(inner), depth + 1, nodes);
    }
    callers_.pop_back();
  }

  const FunctionProto* called_by(const NodeProto& node) const {
    const auto found = model_.functions.find({node.domain, node.op_type, node.overload});
    return found == model_.functions.end() || is_known(node) ? nullptr : &found->second;
  }

  // What a call will count as at least, so that a vast one is refused before it is expanded.
  int64_t least_nodes(const FunctionProto& function, int depth) {
    const auto [entry, is_new] = least_nodes_.try_emplace(&function, 0);
    if (is_new) entry->second = least_nodes(function.nodes, depth + 1);
    return entry->second;
  }

  int64_t least_nodes(const std::vector<NodeProto>& nodes, int depth) {
    if (depth > kMaxNesting) return 0;
    int64_t total = std::ssize(nodes);
    for (const NodeProto& node : nodes) {
      if (const FunctionProto* callee = called_by(node)) {
        total += least_nodes(*callee, depth);
        continue;
      }
      for (const GraphProto& body : node.bodies) total += least_nodes(body.nodes, depth + 1);
    }
    return std::min(total, kMaxInlinedNodes + 1);
  }

  void expect_room(int64_t nodes) const {
    if (inlined_ + nodes <= kMaxInlinedNodes) return;
    unsupported("the model's functions expand to more than {} nodes", kMaxInlinedNodes);
  }

  // A node with long lists counts as several.
  void count(const NodeProto& node) {
    constexpr size_t kEntriesOfANode = 64;
    size_t entries = node.inputs.size() + node.outputs.size();
    for (const AttributeProto& attribute : node.attributes) {
      entries += 1 + attribute.ints.size() + attribute.floats.size();
    }
    inlined_ += static_cast<int64_t>(1 + entries / kEntriesOfANode);
    expect_room(0);
  }

  ModelProto& model_;
  std::vector<const FunctionProto*> callers_;
  std::map<const FunctionProto*, int64_t> least_nodes_;
  int64_t inlined_ = 0;
};

}  // namespace

void inline_functions(ModelProto& model) {
  if (!model.functions.empty()) Inliner(model).expand(model.graph.nodes, 0);
}

}  // namespace burnish::onnx
