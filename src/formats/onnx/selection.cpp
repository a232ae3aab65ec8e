#include "formats/onnx/selection.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"

namespace burnish::onnx {
namespace {

using Names = std::vector<std::string_view>;
using NameSet = std::unordered_set<std::string_view>;

// A node's inputs, and what its bodies take from the graph around them.
Names names_read(const NodeProto& node) {
  Names names = node.inputs;
  for (const GraphProto& body : node.bodies) {
    std::ranges::copy(free_names(body), std::back_inserter(names));
  }
  std::erase(names, "");
  return names;
}

Names without_repeats(Names names) {
  NameSet seen;
  std::erase_if(names, [&](std::string_view name) { return !seen.insert(name).second; });
  return names;
}

class Selector {
 public:
  explicit Selector(const GraphProto& graph) : graph_(graph), is_needed_(graph.nodes.size()) {
    for (const TensorProto& tensor : graph.initializers) define(tensor.name, kInitializer);
    for (const ValueInfoProto& input : graph.inputs) {
      // Old exporters list every initializer as an input too.
      if (producer(input.name) == kInitializer) continue;
      define(input.name, kInput);
      own_inputs_.push_back(input.name);
    }
    for (const NodeProto& node : graph.nodes) {
      for (const std::string_view name : node.outputs) {
        if (!name.empty()) define(name, static_cast<int>(reads_.size()));
      }
      reads_.push_back(names_read(node));
    }
  }

  Selection select(const ImportOptions& options) {
    Selection selection;
    selection.inputs = find_tensors(options.inputs, "input");
    selection.outputs = options.outputs.empty() ? own_outputs()  //
                                                : find_tensors(options.outputs, "output");
    selection.needed = mark_needed(selection.outputs, selection.inputs);
    for (const std::string_view name : own_inputs_) {
      if (!is_cut(options) || selection.needed.contains(name)) selection.inputs.push_back(name);
    }
    selection.inputs = without_repeats(std::move(selection.inputs));
    selection.steps = sorted_steps();
    return selection;
  }

  Selection select_as_body() {
    for (const std::string_view name : free_names(graph_)) define(name, kInput);
    Selection selection = {.inputs = own_inputs_};
    for (const ValueInfoProto& output : graph_.outputs) selection.outputs.push_back(output.name);
    selection.needed = mark_needed(selection.outputs, {});
    selection.steps = sorted_steps();
    return selection;
  }

 private:
  // What stands for a producer when there is no node.
  static constexpr int kUndefined = -1;
  static constexpr int kInput = -2;
  static constexpr int kInitializer = -3;

  void define(std::string_view name, int node) {
    if (name.empty()) fail("an input or an initializer has no name; export the model again");
    if (!producers_.emplace(name, node).second) {
      fail("the tensor '{}' is defined twice; give each a name of its own", name);
    }
  }

  int producer(std::string_view name) const {
    const auto found = producers_.find(name);
    return found == producers_.end() ? kUndefined : found->second;
  }

  Names own_outputs() const {
    Names names;
    for (const ValueInfoProto& output : graph_.outputs) {
      if (producer(output.name) == kUndefined) {
        fail("nothing computes the output '{}'; export the model again", output.name);
      }
      names.push_back(output.name);
    }
    if (names.empty()) fail("the model has no outputs; name the tensors to use as outputs");
    return without_repeats(std::move(names));
  }

  // A tensor by its name, all outputs of a node by the node's, or one of them as "node:1".
  Names find_tensors(const std::string& wanted) const {
    if (const auto found = producers_.find(wanted); found != producers_.end()) {
      return {found->first};
    }
    Names names;
    for (const NodeProto& node : graph_.nodes) {
      if (node.name.empty() || !wanted.starts_with(node.name)) continue;
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        const bool matches = wanted == node.name || wanted == cat("{}:{}", node.name, index);
        if (matches && !node.outputs[index].empty()) names.push_back(node.outputs[index]);
      }
    }
    // Models that came from TensorFlow keep its names, and its users add ":0" to any name.
    const auto found = producers_.find(wanted.ends_with(":0") ? wanted.substr(0, wanted.size() - 2)
                                                              : wanted + ":0");
    return names.empty() && found != producers_.end() ? Names{found->first} : names;
  }

  Names find_tensors(const std::vector<std::string>& wanted, std::string_view role) const {
    Names names;
    for (const std::string& name : wanted) {
      const Names found = find_tensors(name);
      if (found.empty()) {
        fail("the {} '{}' is no tensor or node of the model, whose own {}s are: {}", role, name,
             role, join(role == "input" ? own_inputs_ : own_outputs(), ", "));
      }
      names.insert(names.end(), found.begin(), found.end());
    }
    return without_repeats(std::move(names));
  }

  NameSet mark_needed(Names pending, const Names& inputs) {
    const NameSet given(inputs.begin(), inputs.end());
    NameSet needed(pending.begin(), pending.end());
    while (!pending.empty()) {
      const int node = given.contains(pending.back()) ? kInput : producer(pending.back());
      pending.pop_back();
      if (node < 0 || is_needed_[node]) continue;
      is_needed_[node] = true;
      for (const std::string_view name : reads_[node]) {
        if (producer(name) == kUndefined) {
          fail("{} '{}' reads '{}', which nothing defines; export the model again",
               graph_.nodes[node].op_type, label_of(graph_.nodes[node]), name);
        }
        if (needed.insert(name).second) pending.push_back(name);
      }
    }
    return needed;
  }

  // Depth first, on a stack of our own, since a chain may be a million nodes long.
  std::vector<Selection::Step> sorted_steps() const {
    enum State : uint8_t { kNew, kOpen, kDone };
    std::vector<State> states(reads_.size(), kNew);
    std::vector<size_t> visited_reads(reads_.size());
    std::vector<Selection::Step> steps;
    std::vector<int> stack;
    const auto open = [&](int node) {
      if (node < 0 || states[node] != kNew) return;
      states[node] = kOpen;
      stack.push_back(node);
    };
    for (int root = 0; root < std::ssize(reads_); ++root) {
      open(root);
      while (!stack.empty()) {
        const int node = stack.back();
        if (visited_reads[node] == reads_[node].size()) {
          states[node] = kDone;
          steps.push_back({&graph_.nodes[node], is_needed_[node]});
          stack.pop_back();
          continue;
        }
        const std::string_view name = reads_[node][visited_reads[node]++];
        const int source = producer(name);
        if (source >= 0 && states[source] == kOpen && is_needed_[node]) {
          fail("the graph has a cycle: '{}' depends on itself; export the model again", name);
        }
        open(source);
      }
    }
    return steps;
  }

  const GraphProto& graph_;
  Names own_inputs_;
  std::unordered_map<std::string_view, int> producers_;
  // For each node.
  std::vector<Names> reads_;
  std::vector<bool> is_needed_;
};

}  // namespace

Selection select_nodes(const GraphProto& graph, const ImportOptions& options) {
  return Selector(graph).select(options);
}

Selection select_body(const GraphProto& body) { return Selector(body).select_as_body(); }

Names free_names(const GraphProto& body) {
  NameSet local;
  Names read;
  for (const ValueInfoProto& input : body.inputs) local.insert(input.name);
  for (const TensorProto& tensor : body.initializers) local.insert(tensor.name);
  for (const NodeProto& node : body.nodes) {
    local.insert(node.outputs.begin(), node.outputs.end());
    std::ranges::copy(names_read(node), std::back_inserter(read));
  }
  for (const ValueInfoProto& output : body.outputs) read.push_back(output.name);
  std::erase_if(read, [&](std::string_view name) { return local.contains(name); });
  return without_repeats(std::move(read));
}

std::string_view label_of(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

}  // namespace burnish::onnx
