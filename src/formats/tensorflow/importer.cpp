#include "formats/tensorflow/importer.h"

#include <algorithm>
#include <utility>

#include "formats/shapes/names.h"
#include "formats/tensorflow/finish.h"
#include "ir/walk.h"
#include "ops/infer.h"

namespace burnish::tensorflow {
namespace {

// Up to this version of the format, a placeholder's empty shape means an unknown one.
constexpr int64_t kLastVersionWithoutScalars = 21;

bool is_placeholder(const Vertex& vertex) {
  return vertex.op == "Placeholder" || vertex.op == "PlaceholderV2";
}

std::map<std::string, int> count_operators(const GraphDef& graph) {
  std::map<std::string, int> counts;
  for (const NodeDef& node : graph.nodes) ++counts[std::string(node.op)];
  for (const FunctionDef& function : graph.functions) {
    for (const NodeDef& node : function.nodes) ++counts[std::string(node.op)];
  }
  return counts;
}

template <class T>
std::optional<T> element_of(const std::vector<T>& list, size_t index) {
  return index < list.size() ? std::optional(list[index]) : std::nullopt;
}

// What the node that makes a tensor says of its element type, or else one that reads it.
int64_t stated_data_type(const Network& network, Edge edge) {
  constexpr int64_t kFloat = 1;
  constexpr int64_t kInt32 = 3;
  const Vertex& vertex = network[edge.vertex];
  if (vertex.op == "DecodeWav") return edge.output == 0 ? kFloat : kInt32;
  for (const char* attribute : {"dtype", "output_types", "component_types", "Tout", "DstT"}) {
    if (const auto type = element_of(vertex.data_types(attribute), edge.output)) return *type;
  }
  for (int index = 0; index < network.size(); ++index) {
    const Vertex& reader = network[index];
    if (reader.inputs.empty() || reader.inputs[0] != edge) continue;
    for (const char* attribute : {"SrcT", "Tparams", "T"}) {
      if (const auto type = element_of(reader.data_types(attribute), 0)) return *type;
    }
  }
  return element_of(vertex.data_types("T"), 0).value_or(kFloat);
}

std::string type_text(const Port& port) {
  if (!port.shape) return element_type_name(port.data_type) + "[...]";
  std::vector<std::string> sizes;
  for (const int64_t size : *port.shape) sizes.push_back(size < 0 ? "?" : cat("{}", size));
  return cat("{}{}", element_type_name(port.data_type), sizes);
}

std::vector<std::string> describe_faults(const std::vector<const Fault*>& faults) {
  std::vector<std::string> kinds;
  std::map<std::string, std::vector<const Vertex*>> nodes;
  for (const Fault* fault : faults) {
    if (fault->is_error) continue;
    const std::string_view op = fault->vertex->op == kArgument ? "Placeholder" : fault->vertex->op;
    const std::string kind = fault->what.empty() ? std::string(op) : cat("{}: {}", op, fault->what);
    std::vector<const Vertex*>& alike = nodes[kind];
    if (alike.empty()) kinds.push_back(kind);
    if (std::ranges::count(alike, fault->vertex) == 0) alike.push_back(fault->vertex);
  }
  for (std::string& kind : kinds) {
    const std::vector<const Vertex*>& alike = nodes[kind];
    kind += alike.size() == 1 ? cat(" (1 node, '{}')", alike[0]->name)
                              : cat(" ({} nodes, first '{}')", alike.size(), alike[0]->name);
  }
  return kinds;
}

ImportStep stripping_step(const std::set<const Vertex*>& stripped) {
  std::map<std::string_view, int> counts;
  for (const Vertex* vertex : stripped) ++counts[vertex->op];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [op, count] : counts) parts.push_back(cat("{} {}", count, op));
  return {"strip_debug_nodes", "removes assertions, checks, prints and summaries",
          static_cast<int>(stripped.size()), join(parts, ", ")};
}

int64_t count_weight_bytes(const Graph& graph) {
  std::map<const void*, int64_t> sizes;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Value& value : part.values) {
      if (value.constant)
        sizes[value.constant->data()] = static_cast<int64_t>(value.constant->byte_size());
    }
  });
  int64_t total = 0;
  for (const auto& entry : sizes) total += entry.second;
  return total;
}

// Adds to `inputs` the placeholders that `routine` needs besides them, in the order of the file.
void add_placeholders(Routine& routine, std::vector<Port>& inputs) {
  std::vector<int> needed = routine.schedule();
  std::ranges::sort(needed);
  for (const int index : needed) {
    const Vertex& vertex = (*routine.network)[index];
    if (!is_placeholder(vertex)) continue;
    inputs.push_back({.name = cat("{}:0", vertex.name), .edge = {index}, .may_go = true});
    routine.arguments.push_back({index});
  }
}

class Importer {
 public:
  Importer(Model& model, Interface interface, const VariableReader& variables)
      : model_(model),
        network_(model.network),
        inputs_(std::move(interface.inputs)),
        outputs_(std::move(interface.outputs)),
        variables_(variables),
        converter_(model.library, model.owner, variables) {}

  ImportedModel run(const std::vector<InputShapes>& shapes) {
    Routine main = cut_out();
    network_.restructure();
    add_placeholders(main, inputs_);
    for (Port& port : inputs_) declare(port);
    take_ranks(shapes);
    Items arguments;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      arguments.push_back(bind(inputs_[i], network_[main.arguments[i].vertex], converter_, graph_));
    }
    const Items results = converter_.run(main, arguments, graph_);
    const std::vector<const Fault*> faults = converter_.faults_behind(results);

    ImportedModel model;
    // The list is of more use than an error, which it may well explain.
    model.info.unsupported = describe_faults(faults);
    if (model.info.unsupported.empty()) {
      if (!faults.empty()) {
        fail("{} '{}': {}", faults[0]->vertex->op, faults[0]->vertex->name, faults[0]->what);
      }
      model.notes.steps = {stripping_step(converter_.stripped())};
      finish(arguments, results, model.notes);
    }
    list_ports(results, model.info);
    model.info.weight_bytes = count_weight_bytes(graph_);
    if (model.info.unsupported.empty()) model.graph = std::move(graph_);
    return model;
  }

 private:
  Routine cut_out() {
    Routine main = {&network_};
    for (const Port& port : outputs_) main.results.push_back(port.edge);
    for (Port& port : inputs_) {
      if (port.data_type == 0) port.data_type = stated_data_type(network_, port.edge);
      main.arguments.push_back(network_.cut(port.edge));
      std::ranges::replace(main.results, port.edge, main.arguments.back());
    }
    return main;
  }

  // Completes the type of an input from its node, or from what would have computed it.
  void declare(Port& port) {
    const Vertex& vertex = network_[port.edge.vertex];
    if (port.data_type == 0) port.data_type = stated_data_type(network_, port.edge);
    if (port.shape) return;
    if (vertex.op.starts_with("Placeholder")) {
      port.shape = element_of(vertex.shapes("shape"), 0).value_or(std::nullopt);
      if (port.shape == Shape() && model_.version <= kLastVersionWithoutScalars) port.shape.reset();
      return;
    }
    for (const char* attribute : {"output_shapes", "_output_shapes"}) {
      port.shape = element_of(vertex.shapes(attribute), port.edge.output).value_or(port.shape);
    }
    infer(port);
  }

  void infer(Port& port) {
    Routine before = {&network_, {}, {port.edge}};
    std::vector<Port> sources;
    add_placeholders(before, sources);
    Converter converter(model_.library, model_.owner, variables_);
    Graph graph;
    Items arguments;
    for (Port& source : sources) {
      declare(source);
      arguments.push_back(bind(source, network_[source.edge.vertex], converter, graph));
    }
    const Item item = converter.run(before, arguments, graph)[0];
    if (item.is_list()) fail("'{}' is a list, so it cannot become an input", port.name);
    if (item.kind == Item::kFault) return;
    const Type& type = graph[item.id].type;
    port.data_type = data_type_of(type.dtype);
    if (!type.shape) return;
    port.shape.emplace();
    for (const Dim& size : *type.shape)
      port.shape->push_back(size.is_constant() ? size.value() : -1);
  }

  // An input of unknown rank takes that of the user's data, as most operators need one.
  void take_ranks(const std::vector<InputShapes>& stated) {
    Graph names;
    for (const Port& port : inputs_) names.add_input(port.name, {});
    std::vector<size_t> places;
    try {
      places = find_inputs(names, stated);
    } catch (const Error&) {
      return;  // The pipeline reports that, with the inputs that remain.
    }
    for (size_t i = 0; i < places.size(); ++i) {
      const std::vector<Shape>& shapes = stated[i].shapes;
      const auto differs = [&](const Shape& shape) { return shape.size() != shapes[0].size(); };
      PartialShape& shape = inputs_[places[i]].shape;
      if (shape || shapes.empty() || std::ranges::any_of(shapes, differs)) continue;
      shape = Shape(shapes[0].size(), -1);
    }
  }

  static Item bind(const Port& port, const Vertex& vertex, Converter& converter, Graph& graph) {
    Type type;
    try {
      type.dtype = element_type(port.data_type);
    } catch (const UnsupportedError& error) {
      return converter.add_fault({error.what(), &vertex});
    }
    if (port.shape) {
      Shape least;
      for (const int64_t size : *port.shape) least.push_back(size < 0 ? 1 : size);
      element_count(least);  // Throws if no memory could hold the input.
      Dims& dims = type.shape.emplace();
      const std::string_view name = port.name.ends_with(":0") ? vertex.name : port.name;
      for (const int64_t size : *port.shape) {
        dims.push_back(size < 0 ? Dim::symbol(cat("{}_dim{}", name, dims.size())) : size);
      }
    }
    return {Item::kTensor, graph.add_input(port.name, std::move(type))};
  }

  void finish(const Items& arguments, const Items& results, ImportNotes& notes) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].is_list()) unsupported("the output '{}' is a list", outputs_[i].name);
      graph_.outputs.push_back({outputs_[i].name, results[i].id});
    }
    prune(graph_);
    const std::vector<int> uses = count_uses(graph_);
    std::vector<Port> kept;
    graph_.inputs.clear();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (arguments[i].kind != Item::kTensor || (inputs_[i].may_go && uses[arguments[i].id] == 0))
        continue;
      graph_.inputs.push_back(arguments[i].id);
      kept.push_back(inputs_[i]);
    }
    inputs_ = std::move(kept);
    notes.steps.push_back({"fuse_recurrent_loops",
                           "recognises LSTMs, GRUs and RNNs written as loops",
                           fuse_recurrent_loops(graph_)});
    keep_channels_first(graph_);
    prune(graph_);
    graph_.compact();
    check_structure(graph_);
    infer_types(graph_);
  }

  void list_ports(const Items& results, SourceInfo& info) const {
    for (const Port& port : inputs_) info.inputs.push_back({port.name, type_text(port)});
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const ValueId id = graph_.outputs.empty() ? results[i].id : graph_.outputs[i].value;
      const bool is_typed = results[i].kind == Item::kTensor;
      info.outputs.push_back({outputs_[i].name, is_typed ? to_string(graph_[id].type) : "?"});
    }
  }

  Model& model_;
  Network& network_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  const VariableReader& variables_;
  Converter converter_;
  Graph graph_;
};

}  // namespace

Model::Model(GraphDef definition, std::shared_ptr<const void> owner)
    : operators(count_operators(definition)),
      version(definition.producer),
      owner(std::move(owner)),
      network(std::move(definition.nodes)),
      library(std::move(definition.functions)) {}

ImportedModel Model::import(Interface interface, const ImportOptions& options,
                            const VariableReader& variables) {
  ImportedModel model = Importer(*this, std::move(interface), variables).run(options.shapes);
  model.info.operators = operators;
  return model;
}

}  // namespace burnish::tensorflow
