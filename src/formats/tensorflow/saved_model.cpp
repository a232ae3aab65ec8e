#include "formats/tensorflow/saved_model.h"

#include <algorithm>
#include <utility>

#include "formats/tensorflow/checkpoint.h"
#include "formats/tensorflow/importer.h"
#include "formats/wire.h"

namespace burnish::tensorflow {
namespace {

using Entries = std::map<std::string_view, std::string_view>;

Entries find_map(std::string_view message, uint32_t number) {
  Entries entries;
  for (const std::string_view entry : find_all(message, number)) {
    entries[find_text(entry, 1)] = find_bytes(entry, 2);
  }
  return entries;
}

std::string_view choose_meta_graph(std::string_view message, const std::vector<std::string>& tags) {
  const std::vector<std::string_view> graphs = find_all(message, 2);
  if (graphs.empty()) fail("it holds no graph; save the model again");
  if (graphs.size() == 1 && tags.empty()) return graphs[0];
  std::set<std::string_view> wanted(tags.begin(), tags.end());
  if (wanted.empty()) wanted = {"serve"};
  std::vector<std::string> offers;
  for (const std::string_view graph : graphs) {
    const std::vector<std::string_view> own = find_all(find_bytes(graph, 1), 4);
    if (std::set(own.begin(), own.end()) == wanted) return graph;
    if (std::ranges::all_of(own, is_utf8)) offers.push_back(cat("{}", own));
  }
  fail("no graph has the tags {}; choose {}", wanted, join(offers, " or "));
}

// Empty if the model has none, and none is asked for.
std::string_view choose_signature(std::string_view meta_graph, const std::string& name) {
  constexpr std::string_view kDefault = "serving_default";
  Entries signatures = find_map(meta_graph, 5);
  std::erase_if(signatures,
                [](const auto& entry) { return entry.first.starts_with("__saved_model"); });
  std::vector<std::string> names;
  for (const auto& entry : signatures) names.push_back(cat("'{}'", entry.first));
  const auto found = signatures.find(name.empty() ? kDefault : name);
  if (found != signatures.end()) return found->second;
  if (name.empty() && signatures.size() <= 1)
    return signatures.empty() ? "" : signatures.begin()->second;
  fail("it has no signature '{}'; {}", name.empty() ? kDefault : name,
       names.empty() ? "save it with one" : cat("choose one of {}", join(names, ", ")));
}

std::vector<Port> signature_ports(const Network& network, std::string_view signature,
                                  uint32_t number, std::string_view role) {
  std::vector<Port> ports;
  for (const auto& [key, info] : find_map(signature, number)) {
    const std::string_view tensor = find_text(info, 1);
    if (tensor.empty()) unsupported("the {} '{}' is a sparse or ragged tensor", role, key);
    const std::vector<std::string_view> shapes = find_all(info, 3);
    ports.push_back({std::string(key), find_port(network, tensor, role).edge, find_integer(info, 2),
                     shapes.empty() ? std::nullopt : parse_shape(shapes[0])});
  }
  return ports;
}

// The signature's ports that are named, and other tensors by their own names.
std::vector<Port> chosen_ports(const Network& network, const std::vector<Port>& declared,
                               const std::vector<std::string>& names, std::string_view role) {
  std::vector<Port> ports;
  for (const std::string& name : names) {
    const auto port = std::ranges::find(declared, name, &Port::name);
    if (port == declared.end() && !network.find(name) && !declared.empty()) {
      std::vector<std::string> keys;
      for (const Port& other : declared) keys.push_back(cat("'{}'", other.name));
      fail("there is no {} '{}'; the signature has {}", role, name, join(keys, ", "));
    }
    ports.push_back(port != declared.end() ? *port : find_port(network, name, role));
  }
  return ports;
}

Interface interface_of(const Network& network, std::string_view signature,
                       const ImportOptions& options) {
  const std::vector<Port> inputs = signature_ports(network, signature, 1, "input");
  Interface interface = {chosen_ports(network, inputs, options.inputs, "input"),
                         signature_ports(network, signature, 2, "output")};
  if (!options.outputs.empty()) {
    interface.outputs = chosen_ports(network, interface.outputs, options.outputs, "output");
  }
  if (interface.outputs.empty()) {
    fail(
        "it has no signature; name its outputs, or save it with one: "
        "tf.saved_model.save(model, folder, signatures=function)");
  }
  for (Port port : inputs) {
    if (std::ranges::count(interface.inputs, port.edge, &Port::edge) > 0) continue;
    port.may_go = !options.inputs.empty() || !options.outputs.empty();
    interface.inputs.push_back(std::move(port));
  }
  return interface;
}

// Learns each variable's key in the checkpoint from the nodes that restore it.
class Saver {
 public:
  Saver(Model& model, std::string_view restore) : library_(model.library) {
    const std::optional<Edge> start = model.network.find(restore);
    if (start) follow({&model.network, {}, {}, {start->vertex}}, {});
  }

  std::optional<std::string_view> key_of(const Vertex& variable) const {
    const auto found = keys_.find(name_of(variable));
    return found == keys_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  // Handles with one shared name are one variable.
  static std::string_view name_of(const Vertex& variable) {
    const std::string_view shared = variable.text("shared_name");
    const bool is_anonymous = shared.empty() || shared == "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    return is_anonymous ? variable.name : shared;
  }

  // `given` has the variable that each argument is, or null.
  void follow(const Routine& routine, const std::vector<const Vertex*>& given) {
    if (!followed_.insert(routine.network).second) return;
    const Network& network = *routine.network;
    const auto variable_at = [&](Edge edge) {
      const Edge source = network.origin(edge);
      if (is_variable(network[source.vertex].op)) return &network[source.vertex];
      const size_t place = std::ranges::find(routine.arguments, source) - routine.arguments.begin();
      return place < given.size() && place < routine.arguments.size() ? given[place] : nullptr;
    };
    for (const int index : routine.schedule()) {
      const Vertex& vertex = network[index];
      std::vector<const Vertex*> variables(vertex.inputs.size());
      std::ranges::transform(vertex.inputs, variables.begin(), variable_at);
      if (const Routine* function = library_.callee(vertex)) follow(*function, variables);
      if (vertex.op.starts_with("Assign") && variables.size() == 2 && variables[0]) {
        note(*variables[0], network, network.origin(vertex.inputs[1]));
      }
    }
  }

  void note(const Vertex& variable, const Network& network, Edge value) {
    const Vertex& restore = network[value.vertex];
    if (restore.op != "RestoreV2" || restore.inputs.size() != 3) return;
    const Vertex* list = network.producer(restore.inputs[1], "Const");
    if (!list) return;
    std::vector<std::string_view>& keys = lists_[list];
    if (keys.empty()) keys = parse_strings(list->tensor("value"));
    if (value.output < std::ssize(keys) && is_utf8(keys[value.output])) {
      keys_[name_of(variable)] = keys[value.output];
    }
  }

  Library& library_;
  std::set<const Network*> followed_;
  std::map<const Vertex*, std::vector<std::string_view>> lists_;
  std::map<std::string_view, std::string_view> keys_;
};

void check_fit(const Vertex& variable, const Tensor& value) {
  const std::vector<PartialShape> shapes = variable.shapes("shape");
  const auto fits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  // Old variables have an empty shape where theirs is unknown.
  const bool is_open = shapes.empty() || !shapes[0] || shapes[0]->empty();
  if (variable.dtype("dtype") != value.dtype() ||
      !(is_open || std::ranges::equal(*shapes[0], value.shape(), fits))) {
    fail("the checkpoint has {}{} for it; the variables are those of another model", value.dtype(),
         value.shape());
  }
}

}  // namespace

ImportedModel import_saved_model(std::string_view message, std::shared_ptr<const void> owner,
                                 const std::string& folder, const ImportOptions& options) {
  const std::string_view meta_graph = choose_meta_graph(message, options.tags);
  Model model(parse_graph_def(find_bytes(meta_graph, 2)), std::move(owner));
  const Interface interface =
      interface_of(model.network, choose_signature(meta_graph, options.signature), options);
  const Saver saver(model, find_text(find_bytes(meta_graph, 3), 3));
  // A model may have no variables, or need none of them.
  std::optional<Checkpoint> checkpoint;
  const auto read = [&](const Vertex& variable) {
    const std::optional<std::string_view> key = saver.key_of(variable);
    if (!key) unsupported("a variable that the checkpoint does not restore");
    if (!checkpoint) checkpoint.emplace(folder + "/variables/variables");
    Tensor value = checkpoint->read(*key);
    check_fit(variable, value);
    return value;
  };
  ImportedModel result = model.import(interface, options, read);
  result.info.format = "saved_model";
  const std::string_view version = find_text(find_bytes(meta_graph, 1), 5);
  result.info.producer = version.empty() ? "tensorflow" : cat("tensorflow {}", version);
  if (checkpoint) {
    result.info.files = checkpoint->files();
    result.info.file_bytes = checkpoint->file_bytes();
  }
  return result;
}

}  // namespace burnish::tensorflow
