#include "formats/tensorflow/network.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/fuzzing.h"
#include "formats/tensorflow/rewrites.h"
#include "ir/elements.h"

namespace burnish::tensorflow {
namespace {

// Functions name an output by its role. These operators have several, apart by spaces.
constexpr std::pair<std::string_view, std::string_view> kRoles[] = {
    {"BlockLSTM", "i cs f o ci co h"},
    {"BlockLSTMV2", "i cs f o ci co h"},
    {"CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections"},
    {"DecodeWav", "audio sample_rate"},
    {"FusedBatchNorm", "y batch_mean batch_variance"},
    {"FusedBatchNormV2", "y batch_mean batch_variance"},
    {"FusedBatchNormV3", "y batch_mean batch_variance"},
    {"GRUBlockCell", "r u c h"},
    {"LSTMBlockCell", "i cs f o ci co h"},
    {"ListDiff", "out idx"},
    {"MaxPoolWithArgmax", "output argmax"},
    {"Merge", "output value_index"},
    {"NonMaxSuppressionV4", "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs"},
    {"Switch", "output_false output_true"},
    {"TensorArrayConcatV3", "value lengths"},
    {"TensorArrayV3", "handle flow"},
    {"TensorListConcatV2", "tensor lengths"},
    {"TensorListPopBack", "output_handle tensor"},
    {"TopK", "values indices"},
    {"TopKV2", "values indices"},
    {"Unique", "y idx"},
    {"UniqueWithCounts", "y idx count"},
};

std::vector<std::string_view> roles_of(std::string_view op) {
  const auto* entry = std::ranges::find_if(kRoles, [&](const auto& e) { return e.first == op; });
  std::vector<std::string_view> roles;
  for (std::string_view rest = entry == std::end(kRoles) ? "" : entry->second; !rest.empty();) {
    roles.push_back(rest.substr(0, rest.find(' ')));
    rest.remove_prefix(std::min(rest.size(), roles.back().size() + 1));
  }
  return roles;
}

// The position of the first output in that role. One that is not listed comes after the others.
int first_output(std::string_view op, std::string_view role) {
  const std::vector<std::string_view> roles = roles_of(op);
  return static_cast<int>(std::ranges::find(roles, role) - roles.begin());
}

void mark_stacked_lists(Network& network) {
  for (int index = 0; index < network.size(); ++index) {
    const Vertex& reader = network[index];
    const size_t list = reader.op == "TensorListStack" ? 0 : 2;
    if (reader.op != "TensorListStack" && reader.op != "TensorArrayGatherV3") continue;
    if (list >= reader.inputs.size()) continue;
    const Edge source = network.origin(reader.inputs[list]);
    network[source.vertex].stacked.insert(source.output);
  }
}

}  // namespace

std::vector<int> Routine::schedule() const {
  enum State : uint8_t { kNew, kOpen, kDone };
  const std::set<Edge> given(arguments.begin(), arguments.end());
  std::unordered_map<int, State> states;
  std::vector<int> order;
  // Each vertex is met twice: to push what it needs, and then to be listed.
  std::vector<std::pair<int, bool>> stack;
  const auto need = [&](std::span<const Edge> edges, std::span<const int> vertices) {
    for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
      if (!given.contains(*edge)) stack.emplace_back(edge->vertex, false);
    }
    for (const int vertex : vertices) stack.emplace_back(vertex, false);
  };
  for (need(results, effects); !stack.empty();) {
    const auto [index, is_ready] = stack.back();
    stack.pop_back();
    const Vertex& vertex = (*network)[index];
    State& state = states[index];
    if (is_ready) {
      state = kDone;
      order.push_back(index);
    } else if (state == kOpen) {
      fail("the node '{}' depends on itself; the graph is damaged, so save it again", vertex.name);
    } else if (state == kNew) {
      state = kOpen;
      stack.emplace_back(index, true);
      need(vertex.inputs, vertex.after);
    }
  }
  return order;
}

void Vertex::become(std::string_view new_op, std::vector<Edge> new_inputs) {
  op = new_op;
  inputs = std::move(new_inputs);
}

int Vertex::output_count() const {
  constexpr int64_t kMaxOutputs = work_limit(1 << 16);
  // What these give besides serves only training.
  const bool has_one = op == "Merge" || op.starts_with("FusedBatchNorm") ||
                       op.find("Concat") != std::string_view::npos;
  int64_t count = has_one ? 1 : std::ssize(roles_of(op));
  for (const char* number : {"num", "num_split", "num_partitions"}) {
    count = std::max(count, integer(number));
  }
  for (const char* types : {"T", "Tout"}) count = std::max(count, std::ssize(data_types(types)));
  if (count > kMaxOutputs) unsupported("nodes with over {} outputs", kMaxOutputs);
  return static_cast<int>(std::max<int64_t>(count, 1));
}

Network::Network(std::vector<NodeDef> nodes, std::span<const std::string_view> arguments) {
  for (const std::string_view name : arguments) add({{name, kArgument}});
  for (NodeDef& node : nodes) add({std::move(node)});
  for (int index = 0; index < size(); ++index) {
    if (!by_name_.emplace(vertices_[index].name, index).second) {
      fail("two nodes are named '{}'; the graph is damaged, so save it again",
           vertices_[index].name);
    }
  }
  for (Vertex& vertex : vertices_) {
    for (const std::string_view source : vertex.sources) {
      const bool is_control = source.starts_with('^');
      const std::optional<Edge> edge = find(source.substr(is_control ? 1 : 0));
      // Tools that remove nodes often leave the control edges from them behind.
      if (edge && is_control) vertex.after.push_back(edge->vertex);
      if (is_control) continue;
      if (!edge) {
        fail("the node '{}' reads '{}', which is missing; the graph is damaged, so save it again",
             vertex.name, source);
      }
      vertex.inputs.push_back(*edge);
    }
  }
}

int Network::add(Vertex vertex) {
  vertices_.push_back(std::move(vertex));
  return size() - 1;
}

std::optional<Edge> Network::find(std::string_view name) const {
  const size_t first = name.find(':');
  const size_t last = name.rfind(':');
  const auto found = by_name_.find(name.substr(0, first));
  if (found == by_name_.end()) return std::nullopt;
  if (first == std::string_view::npos) return Edge{found->second};
  uint16_t index = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + last + 1, end, index);
  if (error != std::errc() || stop != end) return std::nullopt;
  if (first == last) return Edge{found->second, index};
  const std::string_view role = name.substr(first + 1, last - first - 1);
  return Edge{found->second, first_output(vertices_[found->second].op, role) + index};
}

Edge Network::origin(Edge edge) const {
  // The bound ends a walk around a cycle.
  for (int steps = 0; steps < size(); ++steps) {
    const Vertex& vertex = vertices_[edge.vertex];
    if (vertex.op != "Identity" || vertex.inputs.size() != 1) break;
    edge = vertex.inputs[0];
  }
  return edge;
}

const Vertex* Network::producer(Edge edge, std::string_view op) const {
  const Vertex& vertex = vertices_[origin(edge).vertex];
  return vertex.op == op ? &vertex : nullptr;
}

std::optional<Ints> Network::constant(Edge edge) const {
  constexpr int64_t kInt32 = 3;
  constexpr int64_t kInt64 = 9;
  constexpr int64_t kMaxElements = 64;
  const Vertex* source = producer(edge, "Const");
  if (!source) return std::nullopt;
  const std::string_view value = source->tensor("value");
  const int64_t type = find_integer(value, 1);
  const Shape shape = parse_shape(find_bytes(value, 2)).value_or(Shape());
  if ((type != kInt32 && type != kInt64) || element_count(shape) > kMaxElements) {
    return std::nullopt;
  }
  return to_ints(parse_tensor(value, nullptr));
}

Edge Network::cut(Edge edge) {
  const Edge argument = {add({{vertices_[edge.vertex].name, kArgument}})};
  for (Vertex& vertex : vertices_) {
    std::ranges::replace(vertex.inputs, edge, argument);
    std::erase(vertex.after, edge.vertex);
  }
  return argument;
}

void Network::restructure() {
  recover_loops(*this);
  recover_branches(*this);
  recover_dilations(*this);
  recover_spectra(*this);
  mark_stacked_lists(*this);
}

Library::Library(std::vector<FunctionDef> functions) {
  for (FunctionDef& function : functions) definitions_[function.name] = std::move(function);
}

const Routine& Library::operator[](std::string_view name) {
  if (const auto known = routines_.find(name); known != routines_.end()) return known->second;
  const auto found = definitions_.find(name);
  if (found == definitions_.end()) {
    fail("the function '{}' is missing; save the graph with its library", name);
  }
  const FunctionDef& function = found->second;
  Network& network = networks_.emplace_back(function.nodes, function.arguments);
  const auto find = [&](std::string_view tensor) {
    const std::optional<Edge> edge = network.find(tensor);
    if (!edge) fail("the function '{}' returns '{}', which it does not have", name, tensor);
    return *edge;
  };
  Routine routine = {&network};
  for (const std::string_view tensor : function.arguments)
    routine.arguments.push_back(find(tensor));
  for (const std::string_view tensor : function.results) routine.results.push_back(find(tensor));
  for (const std::string_view node : function.effects) routine.effects.push_back(find(node).vertex);
  network.restructure();
  return routines_[function.name] = std::move(routine);
}

const Routine* Library::callee(const Vertex& vertex) {
  if (has(vertex.op)) return &(*this)[vertex.op];
  if (vertex.op != "PartitionedCall" && vertex.op != "StatefulPartitionedCall") return nullptr;
  const std::vector<std::string_view> names = vertex.functions("f");
  if (names.empty()) fail("it names no function");
  return &(*this)[names[0]];
}

}  // namespace burnish::tensorflow
