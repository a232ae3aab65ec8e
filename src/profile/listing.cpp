#include "profile/listing.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "ir/walk.h"
#include "ops/axes.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "profile/alone.h"

namespace burnish {
namespace {

// In the order of Role, as the exporter spells them.
constexpr std::string_view kRoleNames[] = {"other",  "view",   "transpose", "rearrange", "convert",
                                           "concat", "repeat", "pointwise", "select"};

void append(Listing& listing, Listing::Operation operation) {
  const int index = static_cast<int>(listing.operations.size());
  for (const int input : operation.inputs) listing.values.at(input).readers.push_back(index);
  for (const int output : operation.outputs) listing.values.at(output).producer = index;
  listing.operations.push_back(std::move(operation));
}

bool stretches(const Type& from, const Type& to) {
  const auto broadcasts = [](const Dim& own, const Dim& size) { return own == 1 || own == size; };
  return from.shape && to.shape && std::ranges::equal(*from.shape, *to.shape, broadcasts);
}

Role role_of(const Graph& graph, const Node& node) {
  if (!node.has_input(0) || node.outputs.size() != 1 || node.outputs[0] == kNoValue) {
    return Role::kOther;
  }
  const Type& input = graph[node.inputs[0]].type;
  const Type& output = graph[node.outputs[0]].type;
  const OpKind kind = op_of(node).kind;
  if (node.op == "Transpose" && input.shape) {
    Ints moved = transpose_perm(node.attributes, input.rank());
    std::erase_if(moved, [&](int64_t axis) { return (*input.shape)[axis] == 1; });
    return std::ranges::is_sorted(moved) ? Role::kView : Role::kTranspose;
  }
  if (node.op == "Cast") return input.dtype == output.dtype ? Role::kView : Role::kConvert;
  if (node.op == "Concat") return Role::kConcat;
  if (node.op == "Where") return Role::kSelect;
  if (node.op == "Expand" || (node.op == "Tile" && stretches(input, output))) {
    const auto size = [](const Type& type) { return type.shape ? product(*type.shape) : Dim(-1); };
    return size(input) == size(output) ? Role::kView : Role::kRepeat;
  }
  if (kind == OpKind::kView) return Role::kView;
  const auto is_single = [&](ValueId id) {
    return id == kNoValue || (graph[id].type.shape && product(*graph[id].type.shape) == 1);
  };
  const bool is_unary = std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_single);
  return kind == OpKind::kElementwise && is_unary ? Role::kPointwise : Role::kOther;
}

// What is worked out from shapes and weights alone costs a run nothing.
std::vector<bool> find_varying(const Graph& graph) {
  std::vector<bool> varies(graph.values.size());
  for (const ValueId id : graph.inputs) varies[id] = true;
  for (const Node& node : graph.nodes) {
    const bool any =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id >= 0 && varies[id]; });
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) varies[id] = any && op_of(node).kind != OpKind::kShapeQuery;
    }
  }
  return varies;
}

using Clock = std::function<double(const Graph&, const Node&)>;

void add_graph(Listing& listing, const Graph& graph, const Clock& clock, SourceCode& code) {
  const int first = static_cast<int>(listing.values.size());
  for (const Value& value : graph.values) {
    listing.values.push_back({std::string(to_string(value.type.dtype)), value.type.static_shape()});
  }
  for (const Output& output : graph.outputs) listing.values[first + output.value].is_kept = true;
  const auto numbered = [&](std::vector<ValueId> ids) {
    std::erase(ids, kNoValue);
    for (ValueId& id : ids) id += first;
    return ids;
  };

  const std::vector<bool> varies = find_varying(graph);
  const auto free = [] { return 0.0; };
  for (const Node& node : graph.nodes) {
    Listing::Operation operation = {role_of(graph, node), numbered(node.inputs),
                                    numbered(node.outputs), code.resolve(graph, node)};
    operation.ms = free;
    if (!operation.outputs.empty() && varies[operation.outputs[0] - first]) {
      operation.ms = [clock, &graph, &node] { return clock(graph, node); };
    }
    if (operation.role == Role::kTranspose) {
      // As in PyTorch: a view, and then the copy.
      const int view = static_cast<int>(listing.values.size());
      listing.values.push_back(
          {listing.values[operation.outputs[0]].dtype, listing.values[operation.outputs[0]].shape});
      const Ints perm = transpose_perm(node.attributes, graph[node.inputs[0]].type.rank());
      append(
          listing,
          {Role::kTranspose, operation.inputs, {view}, operation.origins, cat("{}", perm), free});
      operation.role = Role::kRearrange;
      operation.inputs = {view};
    }
    append(listing, std::move(operation));
  }
}

}  // namespace

const Listing::Operation* Listing::producer(int value) const {
  const int index = values[value].producer;
  return index < 0 ? nullptr : &operations[index];
}

int Listing::behind_views(int value) const {
  while (producer(value) && producer(value)->role == Role::kView)
    value = producer(value)->inputs[0];
  return value;
}

std::string Listing::describe(int value) const {
  const Value& own = values[value];
  return own.shape ? cat("{}{}", own.dtype, *own.shape) : own.dtype + " tensor";
}

Listing list_eager_run(const Observation& run, SourceCode& code) {
  for (const auto& [path, text] : run.sources) code.provide(path, text);
  Listing listing;
  for (const Observation::Value& value : run.values) {
    listing.values.push_back({value.dtype, value.shape, value.is_kept});
  }
  // A watched call takes a little longer, and together they cannot take more than the run.
  double total = 0;
  for (const Observation::Operation& seen : run.operations) total += seen.seconds;
  const double scale = total > run.seconds ? run.seconds / total : 1;
  for (const Observation::Operation& seen : run.operations) {
    const auto role = std::ranges::find(kRoleNames, seen.role) - std::begin(kRoleNames);
    BURNISH_CHECK(role < std::ssize(kRoleNames));
    append(listing, {static_cast<Role>(role),
                     seen.inputs,
                     seen.outputs,
                     {code.resolve(seen.origin)},
                     seen.order,
                     [ms = seen.seconds * scale * 1e3] { return ms; }});
  }
  return listing;
}

Listing list_graph(const Graph& graph, const Tensors& sample, int threads, SourceCode& code,
                   Progress& progress) {
  const auto sized = std::make_shared<Graph>(graph);
  for (size_t i = 0; i < sample.size(); ++i) (*sized)[graph.inputs[i]].type = type_of(sample[i]);
  try {
    infer_types(*sized);
  } catch (const Error&) {
    *sized = graph;  // A node that no output needs may not suit these sizes.
  }
  const auto timer = std::make_shared<NodeTimer>(threads);
  const Clock clock = [sized, timer, &progress](const Graph& part, const Node& node) {
    progress.advance();
    return timer->ms(part, node);
  };
  Listing listing;
  for_each_graph(std::as_const(*sized),
                 [&](const Graph& part) { add_graph(listing, part, clock, code); });
  return listing;
}

}  // namespace burnish
