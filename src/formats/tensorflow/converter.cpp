#include "formats/tensorflow/converter.h"

#include <algorithm>
#include <utility>

#include "base/fuzzing.h"
#include "base/text.h"
#include "ir/elements.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "ops/random.h"

namespace burnish::tensorflow {
namespace {

// Calls and loops multiply the nodes of a file, and loops are converted again until their types
// hold. A node counts once for each output, since a few bytes can ask for thousands.
constexpr int64_t kMaxSteps = work_limit(2'000'000);
constexpr int64_t kSmallTensor = 1024;

int64_t steps_for(const Vertex& vertex) {
  try {
    return vertex.op == kArgument ? 0 : vertex.output_count();
  } catch (const Error&) {
    return 1;  // Converting it reports that, if it matters.
  }
}

// Their outputs are their inputs.
constexpr std::string_view kCopies[] = {"DeepCopy",
                                        "EnsureShape",
                                        "GuaranteeConst",
                                        "Identity",
                                        "IdentityN",
                                        "LoopCond",
                                        "NoOp",
                                        "Snapshot",
                                        "ReadVariableOp",
                                        "RefIdentity",
                                        "PlaceholderWithDefault"};

// Those of them that have an output pass their first input on.
constexpr std::string_view kDebugging[] = {
    "Assert",        "CheckNumerics",   "CheckNumericsV2", "DebugGradientIdentity",
    "DebugIdentity", "DebugIdentityV2", "PreventGradient", "Print",
    "PrintV2",       "StopGradient"};

bool is_debugging(std::string_view op) {
  return is_among(op, kDebugging) || op.find("Summary") != std::string_view::npos;
}

using ControlConverter = Items (*)(Converter&, Call&);

ControlConverter find_control(std::string_view op) {
  if (op.starts_with("Stateless")) op.remove_prefix(std::string_view("Stateless").size());
  if (op == "If") return convert_if;
  if (op == "Case") return convert_case;
  return op == "While" ? convert_while : nullptr;
}

bool is_cheap_to_fold(const Graph& graph, const Node& node) {
  const Op& op = op_of(node);
  // Weights that arrive in 8 bits stay so.
  if (op.sizes_from_data || node.op == "DequantizeLinear" || is_random(node)) return false;
  int64_t given = 0;
  for (const ValueId id : node.inputs) {
    if (id != kNoValue && !graph.constant(id)) return false;
    if (id != kNoValue) given += graph.constant(id)->size();
  }
  int64_t made = 0;
  for (const ValueId id : node.outputs) {
    const std::optional<Shape> shape = graph[id].type.static_shape();
    if (!shape) return false;
    made += element_count(*shape);
  }
  if (given <= kSmallTensor && made <= kSmallTensor) return true;
  const bool is_plain = op.kind != OpKind::kOther || node.op == "QuantizeLinear";
  return is_plain && made <= given && node.op != "Cast";
}

// Empty if the node has to stay.
std::vector<Tensor> known_outputs(const Graph& graph, const Node& node) {
  if (node.outputs.size() == 1) {
    if (auto known = tensor_from_contents(graph[node.outputs[0]].type)) return {std::move(*known)};
  }
  if (!is_cheap_to_fold(graph, node)) return {};
  std::vector<const Tensor*> inputs(node.inputs.size());
  std::ranges::transform(node.inputs, inputs.begin(),
                         [&](ValueId id) { return graph.constant(id); });
  try {
    return evaluate_node(node, inputs);
  } catch (const Error&) {
    return {};  // It may lie in a branch that is never taken.
  }
}

// TensorFlow often records ranks that do not follow from the graph alone.
void adopt_recorded_ranks(Call& call, Items& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].kind != Item::kTensor || call.graph[outputs[i].id].type.shape) continue;
    const std::vector<PartialShape> shapes = call.node.shapes("_output_shapes");
    if (i >= shapes.size() || !shapes[i]) continue;
    outputs[i] = with_rank(call.value(outputs[i].id), static_cast<int>(shapes[i]->size()));
  }
}

// Errors from shape rules start with the node's name, and others do not.
std::string reason_of(const Error& error, const Origin& origin) {
  const std::string_view message = error.what();
  const size_t name = message.find(cat(" '{}': ", origin.node));
  return std::string(
      name == std::string_view::npos ? message : message.substr(name + origin.node.size() + 5));
}

}  // namespace

bool is_assignment(std::string_view op) {
  constexpr std::string_view kPrefixes[] = {"Apply",
                                            "Assign",
                                            "CountUpTo",
                                            "ResourceApply",
                                            "ResourceCountUp",
                                            "ResourceScatter",
                                            "ResourceSparseApply",
                                            "ResourceStridedSliceAssign",
                                            "Rng",
                                            "Scatter",
                                            "SparseApply",
                                            "StridedSliceAssign"};
  return op != "ScatterNd" && std::ranges::any_of(kPrefixes, [&](std::string_view start) {
           return op.starts_with(start);
         });
}

bool is_variable(std::string_view op) {
  return op == "Variable" || op == "VariableV2" || op == "VarHandleOp";
}

void fold_constants(Graph& graph, size_t first) {
  size_t kept = first;
  for (size_t index = first; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    if (kept < index && node.bodies.empty()) infer_node(graph, node);
    std::vector<Tensor> values = known_outputs(graph, node);
    for (size_t i = 0; i < values.size(); ++i) {
      graph[node.outputs[i]].type = type_of(values[i]);
      graph[node.outputs[i]].constant = std::move(values[i]);
    }
    if (values.empty() && kept++ < index) graph.nodes[kept - 1] = std::move(node);
  }
  graph.nodes.resize(kept);
}

Items Converter::run(const Routine& routine, const Items& arguments, Graph& graph) {
  if (arguments.size() != routine.arguments.size()) {
    fail("a function takes {} values, but is given {}", routine.arguments.size(), arguments.size());
  }
  if (open_.size() > kMaxNesting) unsupported("calls and loops nested over {} deep", kMaxNesting);
  std::map<Edge, Item> items;
  for (size_t i = 0; i < arguments.size(); ++i) items[routine.arguments[i]] = arguments[i];
  // A vertex that failed has one fault for all its outputs.
  std::unordered_map<int, Item> failures;
  const auto look_up = [&](const std::vector<Edge>& edges) {
    Items found;
    for (const Edge edge : edges) {
      const auto item = items.find(edge);
      const auto failure = failures.find(edge.vertex);
      found.push_back(item != items.end()         ? item->second
                      : failure != failures.end() ? failure->second
                                                  : add_fault({cat("its output {}", edge.output),
                                                               &(*routine.network)[edge.vertex]}));
    }
    return found;
  };
  const std::vector<int> schedule = routine.schedule();
  for (const int index : schedule) steps_ += steps_for((*routine.network)[index]);
  if (steps_ > kMaxSteps) unsupported("graphs that expand to over {} nodes", kMaxSteps);
  for (const int index : schedule) {
    const Vertex& vertex = (*routine.network)[index];
    if (vertex.op == kArgument && items.contains({index})) continue;
    Call call(graph, vertex, look_up(vertex.inputs));
    const Items outputs = convert(call);
    if (outputs.size() == 1 && outputs[0].kind == Item::kFault) failures[index] = outputs[0];
    for (int output = 0; const Item& item : outputs) items.try_emplace({index, output++}, item);
  }
  return look_up(routine.results);
}

Items Converter::convert(Call& call) {
  const size_t first_node = call.graph.nodes.size();
  const size_t first_value = call.graph.values.size();
  Fault fault = {.vertex = &call.node};
  open_.push_back(&call.node);
  try {
    Items outputs = convert_known(call);
    adopt_recorded_ranks(call, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].kind != Item::kTensor || outputs[i].id < first_value) continue;
      call.graph[outputs[i].id].name = i == 0 ? call.origin.node : cat("{}:{}", call.node.name, i);
    }
    open_.pop_back();
    return outputs;
  } catch (const InternalError&) {
    throw;
  } catch (const UnsupportedError& error) {
    if (steps_ > kMaxSteps) throw;
    fault.what = reason_of(error, call.origin);
  } catch (const Error& error) {
    fault.what = reason_of(error, call.origin);
    fault.is_error = true;
  }
  open_.pop_back();
  call.graph.nodes.resize(first_node);
  return {add_fault(std::move(fault))};
}

Items Converter::convert_known(Call& call) {
  const Vertex& vertex = call.node;
  if (std::ranges::count(open_, &vertex) > 1) unsupported("recursion");
  if (is_debugging(vertex.op)) stripped_.insert(&vertex);
  if (is_among(vertex.op, kCopies) || is_among(vertex.op, kDebugging)) return call.inputs;
  if (vertex.op == "Const") return {call.constant(parse_tensor(vertex.tensor("value"), owner_))};
  if (is_variable(vertex.op)) return {call.constant(variables_(vertex))};
  if (is_assignment(vertex.op)) return refuse_assignment(call);
  if (const ControlConverter control = find_control(vertex.op)) return control(*this, call);
  if (const Routine* function = library_.callee(vertex)) {
    return run(*function, call.inputs, call.graph);
  }
  const std::optional<Item> cause = gather_faults(call.inputs);
  const Operator* entry = find_operator(vertex.op);
  if (!entry) {
    return {add_fault(
        {.vertex = &vertex, .causes = cause ? std::vector{cause->id} : std::vector<int>()})};
  }
  if (cause) return {*cause};
  const size_t first = call.graph.nodes.size();
  Items outputs = entry->convert(call);
  fold_constants(call.graph, first);
  return outputs;
}

Items Converter::refuse_assignment(const Call& call) {
  const bool is_named = !call.inputs.empty() && call.inputs[0].kind == Item::kTensor;
  const std::string name = is_named ? cat(" '{}'", call.graph[call.inputs[0].id].name) : "";
  const Item fault = add_fault(
      {cat("the model keeps state in its variable{}; make that an input and an output", name),
       &call.node});
  assignments_[&call.node] = fault.id;
  return {fault};
}

std::vector<const Routine*> Converter::bodies(const Vertex& vertex,
                                              std::initializer_list<std::string_view> attributes) {
  std::vector<const Routine*> routines;
  routines.reserve(vertex.bodies.size());
  for (const Routine& body : vertex.bodies) routines.push_back(&body);
  for (const std::string_view attribute : attributes) {
    for (const std::string_view name : vertex.functions(attribute)) {
      routines.push_back(&library_[name]);
    }
  }
  if (routines.size() < attributes.size()) fail("it names too few functions");
  return routines;
}

Item Converter::add_fault(Fault fault) {
  faults_.push_back(std::move(fault));
  return {Item::kFault, static_cast<int>(faults_.size()) - 1};
}

std::optional<Item> Converter::gather_faults(const Items& items) {
  std::vector<int> causes;
  for (const Item& item : items) {
    if (item.kind == Item::kFault) causes.push_back(item.id);
  }
  if (causes.empty()) return std::nullopt;
  return causes.size() == 1 ? Item(Item::kFault, causes[0]) : add_fault({.causes = causes});
}

std::vector<const Fault*> Converter::faults_behind(const Items& items) const {
  std::vector<bool> counts(faults_.size());
  for (const Item& item : items) {
    if (item.kind == Item::kFault) counts[item.id] = true;
  }
  for (const auto& entry : assignments_) counts[entry.second] = true;
  // Causes come first, so one sweep finds all.
  std::vector<const Fault*> found;
  for (size_t index = faults_.size(); index-- > 0;) {
    if (!counts[index]) continue;
    for (const int cause : faults_[index].causes) counts[cause] = true;
    if (faults_[index].vertex) found.push_back(&faults_[index]);
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace burnish::tensorflow
