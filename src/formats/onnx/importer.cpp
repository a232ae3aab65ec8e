#include "formats/onnx/importer.h"

#include <algorithm>
#include <exception>
#include <unordered_map>

#include "base/error.h"
#include "formats/onnx/control.h"
#include "formats/onnx/declarations.h"
#include "formats/onnx/low_bits.h"
#include "formats/onnx/nodes.h"
#include "formats/onnx/selection.h"

namespace burnish::onnx {
namespace {

// Gathers nodes by what is unsupported about them, in the order in which they are met.
class Obstacles {
 public:
  void add(std::string line) { entries_.push_back({std::move(line)}); }

  void add(const std::string& what, const NodeProto& node) {
    const auto [position, is_new] = positions_.try_emplace(what, entries_.size());
    if (is_new) entries_.push_back({what, label_of(node)});
    ++entries_[position->second].nodes;
  }

  std::vector<std::string> lines() const {
    std::vector<std::string> lines;
    for (const auto& [what, first, nodes] : entries_) {
      lines.push_back(nodes == 0   ? what
                      : nodes == 1 ? cat("{} (1 node, '{}')", what, first)
                                   : cat("{} ({} nodes, first '{}')", what, nodes, first));
    }
    return lines;
  }

 private:
  struct Entry {
    std::string what;
    std::string_view first;
    int nodes = 0;
  };

  std::vector<Entry> entries_;
  std::unordered_map<std::string, size_t> positions_;
};

// Errors from shape rules start with the node's name, and those from the importer's steps do not.
std::string_view without_prefix(std::string_view message, std::string_view prefix) {
  return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
}

// Drops the nodes that no output depends on.
void prune(Graph& graph) {
  std::vector<int> uses = count_uses(graph);
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::any_of(node->outputs, [&](ValueId id) { return uses[id] > 0; })) {
      kept.push_back(std::move(*node));
      continue;
    }
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) --uses[id];
    }
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

// Tries every node in order. One that fails leaves its outputs without values, and those behind it
// are then only screened. A failure counts only if the outputs need the node.
class Importer {
 public:
  // Adds to `graph` the selected nodes of `proto`, which is the model's graph or one inside it.
  Importer(const ModelProto& model, TensorReader& tensors, const GraphProto& proto,
           Selection selection, Graph& graph)
      : model_(model),
        graph_proto_(proto),
        tensors_(tensors),
        selection_(std::move(selection)),
        input_types_(proto.inputs),
        inputs_(selection_.inputs.begin(), selection_.inputs.end()),
        graph_(graph) {
    for (const TensorProto& tensor : proto.initializers) initializers_[tensor.name] = &tensor;
  }

  ImportedModel run(bool is_cut) {
    check_opset();
    for (const ValueInfoProto& input : model_.graph.inputs) {
      if (!initializers_.contains(input.name)) declare_input(input);
    }
    for (const std::string_view name : selection_.inputs) {
      if (initializers_.contains(name)) cut_at_initializer(name);
    }
    for (const Selection::Step& step : selection_.steps) take(step);
    for (const std::string_view name : selection_.outputs) add_output(name);

    ImportedModel result;
    // The list is of more use than an error, which it may well explain.
    result.info.unsupported = obstacles_.lines();
    if (!result.info.unsupported.empty()) return result;
    if (!first_error_.empty()) throw Error(first_error_);
    result.graph = finish(is_cut);
    return result;
  }

 private:
  void check_opset() {
    const int64_t opset = model_.opset;
    if (opset >= kOldestOpset && opset <= kNewestOpset) return;
    const auto is_standard = [](const NodeProto& node) { return node.domain.empty(); };
    if (opset == 0 && std::ranges::none_of(model_.graph.nodes, is_standard)) return;
    if (opset == 0) fail("the model names no opset for its operators; export it again");
    obstacles_.add(
        cat("opset {} (convert the model to one from {} to {} with onnx.version_converter)", opset,
            kOldestOpset, kNewestOpset));
  }

  // Runs `step`, which is about the tensor `name`, and notes a failure if that is needed.
  template <class Step>
  void attempt(std::string_view role, std::string_view name, const Step& step) {
    try {
      step();
    } catch (const UnsupportedError& error) {
      if (selection_.needed.contains(name)) {
        obstacles_.add(cat("{} ({} '{}')", error.what(), role, name));
      }
    } catch (const Error& error) {
      if (selection_.needed.contains(name)) {
        note_error(cat("{} '{}': {}", role, name, error.what()));
      }
    }
  }

  void note_error(std::string message) {
    if (first_error_.empty()) first_error_ = std::move(message);
  }

  void declare_input(const ValueInfoProto& info) {
    attempt("input", info.name, [&] { bind_input(info.name, input_types_.declared(info)); });
  }

  void bind_input(std::string_view name, Type type) {
    values_[name] = graph_.add_value(std::string(name), std::move(type));
  }

  void cut_at_initializer(std::string_view name) {
    const TensorProto& tensor = *initializers_.extract(name).mapped();
    attempt("input", name, [&] {
      element_count(tensor.dims);  // Throws on impossible sizes.
      bind_input(name, {element_type(tensor.data_type), to_dims(tensor.dims)});
    });
  }

  // Makes a node's output an input. The point may be to leave unsupported nodes behind, and then
  // the file's word on the type is all there is.
  void cut_at(std::string_view name) {
    if (const ValueId id = find(name); id != kNoValue) {
      return bind_input(name, input_types_.detached(name, graph_[id].type));
    }
    for (const auto* infos : {&model_.graph.value_infos, &model_.graph.outputs}) {
      const auto info = std::ranges::find(*infos, name, &ValueInfoProto::name);
      if (info != infos->end()) return declare_input(*info);
    }
    fail(
        "the type of '{}' is unknown, so it cannot become an input; add the types to the model "
        "with onnx.shape_inference",
        name);
  }

  // kNoValue if what computes it was not imported. Initializers are read when first asked for.
  ValueId find(std::string_view name) {
    if (const auto value = values_.find(name); value != values_.end()) return value->second;
    const auto initializer = initializers_.find(name);
    if (initializer == initializers_.end()) return kNoValue;
    // Reading a bad one again for each of its users would take quadratic time.
    if (const auto failure = failures_.find(name); failure != failures_.end()) {
      std::rethrow_exception(failure->second);
    }
    try {
      Tensor value = tensors_.read(*initializer->second);
      return values_[name] = graph_.add_constant(std::string(name), std::move(value));
    } catch (const Error&) {
      failures_[name] = std::current_exception();
      throw;
    }
  }

  ValueId find_operand(std::string_view name, const NodeProto& reader) {
    const auto weight = initializers_.find(name);
    if (weight == initializers_.end() || !can_unpack(*weight->second, reader)) return find(name);
    if (const auto known = unpacked_.find(name); known != unpacked_.end()) return known->second;
    Tensor bytes = read_unpacked(*weight->second, tensors_);
    return unpacked_[name] = graph_.add_constant(std::string(name), std::move(bytes));
  }

  void take(const Selection::Step& step) {
    const NodeProto& proto = *step.node;
    const size_t nodes_before = graph_.nodes.size();
    if (!judge(proto, step.is_needed, [&] { convert(proto, step.is_needed); })) {
      graph_.nodes.resize(nodes_before);
    }
    if (step.is_needed && !is_known(proto)) screen_bodies(proto);
    for (const std::string_view name : proto.outputs) {
      if (inputs_.contains(name)) cut_at(name);
    }
  }

  // Whether `proto` is known and `step` succeeds for it. If not, and it is needed, notes why.
  template <class Step>
  bool judge(const NodeProto& proto, bool is_needed, const Step& step) {
    if (!is_known(proto)) {
      if (is_needed) obstacles_.add(qualified_op(proto), proto);
      return false;
    }
    const auto prefix = [&] { return cat("{} '{}': ", proto.op_type, label_of(proto)); };
    try {
      step();
      return true;
    } catch (const InternalError&) {
      throw;
    } catch (const UnsupportedError& error) {
      const std::string_view reason = without_prefix(error.what(), prefix());
      if (is_needed) obstacles_.add(cat("{}: {}", proto.op_type, reason), proto);
    } catch (const Error& error) {
      if (is_needed) note_error(cat("{}{}", prefix(), without_prefix(error.what(), prefix())));
    }
    return false;
  }

  void convert(const NodeProto& proto, bool is_needed) {
    if (is_constant(proto)) {
      Tensor value = constant_value(proto, tensors_);
      return bind(proto, {graph_.add_constant(std::string(proto.outputs[0]), std::move(value))});
    }
    PendingNode node = screen_node(proto, model_.opset, &selection_.needed, tensors_);
    bool complete = true;
    for (const std::string_view name : proto.inputs) {
      node.inputs.push_back(name.empty() ? kNoValue : find_operand(name, proto));
      node.fed.push_back(&graph_proto_ == &model_.graph && inputs_.contains(name));
      complete &= name.empty() || node.inputs.back() != kNoValue;
    }
    if (proto.bodies.empty()) {
      if (complete) bind(proto, append_screened(graph_, proto, std::move(node)));
      return;
    }
    // Screening lists all that is missing in the bodies, where reading them stops at the first.
    try {
      if (complete && convert_with_bodies(proto, std::move(node))) return;
    } catch (const UnsupportedError&) {
      if (!is_needed || screen_bodies(proto)) throw;
      return;
    }
    if (is_needed) screen_bodies(proto);
  }

  // False if the bodies read a value that was not imported.
  bool convert_with_bodies(const NodeProto& proto, PendingNode node) {
    Scope scope = {graph_, proto.bodies};
    for (const GraphProto& body : proto.bodies) {
      for (const std::string_view name : free_names(body)) {
        const ValueId id = find(name);
        if (id == kNoValue) return false;
        if (!graph_.constant(id)) scope.captured.push_back(id);
      }
    }
    std::ranges::sort(scope.captured);
    scope.captured.erase(std::unique(scope.captured.begin(), scope.captured.end()),
                         scope.captured.end());
    scope.read = [&](const GraphProto& source, Graph& body, const std::vector<ValueId>& arguments) {
      Importer inner(model_, tensors_, source, select_body(source), body);
      inner.values_ = lend(scope.captured, free_names(source), body);
      return inner.run_as_body(arguments);
    };
    node.scope = &scope;
    bind(proto, append_screened(graph_, proto, std::move(node)));
    return true;
  }

  // The values in `body` that stand for `names`. Constants share their elements.
  std::unordered_map<std::string_view, ValueId> lend(const std::vector<ValueId>& captured,
                                                     const std::vector<std::string_view>& names,
                                                     Graph& body) {
    std::unordered_map<ValueId, ValueId> inputs;
    for (const ValueId id : captured) inputs[id] = body.add_input(graph_[id].name, graph_[id].type);
    std::unordered_map<std::string_view, ValueId> lent;
    for (const std::string_view name : names) {
      const ValueId id = find(name);
      const Tensor* constant = graph_.constant(id);
      lent[name] = constant ? body.add_constant(std::string(name), *constant) : inputs.at(id);
    }
    return lent;
  }

  std::vector<ValueId> run_as_body(const std::vector<ValueId>& arguments) {
    if (arguments.size() != selection_.inputs.size()) {
      fail("a body has {} inputs, but must have {}", selection_.inputs.size(), arguments.size());
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      graph_[values_[selection_.inputs[i]] = arguments[i]].name = selection_.inputs[i];
    }
    for (const Selection::Step& step : selection_.steps) {
      if (step.is_needed) take(step);
    }
    if (const auto lines = obstacles_.lines(); !lines.empty()) unsupported("{}", lines[0]);
    if (!first_error_.empty()) throw Error(first_error_);
    std::vector<ValueId> outputs;
    outputs.reserve(selection_.outputs.size());
    for (const std::string_view name : selection_.outputs) {
      if (outputs.emplace_back(find(name)) == kNoValue) fail("nothing computes '{}'", name);
    }
    return outputs;
  }

  void bind(const NodeProto& proto, const std::vector<ValueId>& outputs) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (!proto.outputs[index].empty()) values_[proto.outputs[index]] = outputs[index];
    }
  }

  // Whether all their nodes pass.
  bool screen_bodies(const NodeProto& owner) {
    bool passed = true;
    for (const GraphProto& body : owner.bodies) {
      for (const NodeProto& proto : body.nodes) {
        passed &= judge(proto, true, [&] {
          if (is_constant(proto)) {
            constant_value(proto, tensors_);
          } else {
            screen_node(proto, model_.opset, nullptr, tensors_);
          }
        });
        passed &= screen_bodies(proto);
      }
    }
    return passed;
  }

  void add_output(std::string_view name) {
    attempt("output", name, [&] {
      const ValueId id = find(name);
      if (id != kNoValue && graph_[id].type.is_sequence()) unsupported("sequence values");
      graph_.outputs.push_back({std::string(name), id});
    });
  }

  Graph finish(bool is_cut) {
    // An input is without a value only if it is of an unsupported type, and nothing needs it.
    for (const std::string_view name : selection_.inputs) {
      if (const ValueId id = find(name); id != kNoValue) graph_.inputs.push_back(id);
    }
    for (const Output& output : graph_.outputs) {
      if (output.value == kNoValue) fail("the output '{}' depends on itself", output.name);
    }
    if (is_cut) prune(graph_);
    graph_.compact();
    check_structure(graph_);
    return std::move(graph_);
  }

  const ModelProto& model_;
  const GraphProto& graph_proto_;
  TensorReader& tensors_;
  Selection selection_;
  InputTypes input_types_;
  std::unordered_set<std::string_view> inputs_;
  std::unordered_map<std::string_view, const TensorProto*> initializers_;
  std::unordered_map<std::string_view, ValueId> values_;
  std::unordered_map<std::string_view, ValueId> unpacked_;
  std::unordered_map<std::string_view, std::exception_ptr> failures_;
  Graph& graph_;
  Obstacles obstacles_;
  std::string first_error_;
};

}  // namespace

ImportedModel import_graph(const ModelProto& model, TensorReader& tensors,
                           const ImportOptions& options) {
  Graph graph;
  return Importer(model, tensors, model.graph, select_nodes(model.graph, options), graph)
      .run(is_cut(options));
}

}  // namespace burnish::onnx
