// If, Case and While. TF1's forms have been brought to TF2's by now: see rewrites.h.
#include <algorithm>
#include <utility>

#include "formats/tensorflow/converter.h"
#include "formats/tensorflow/lists.h"
#include "ops/bodies.h"
#include "ops/control.h"
#include "ops/infer.h"

namespace burnish::tensorflow {
namespace {

using enum Item::Kind;

// Settling types and pruning each go over a body several times, which multiplies where loops nest.
constexpr int kMaxLoopDepth = 8;

// A body under construction, which sees only what it is lent.
class Body {
 public:
  explicit Body(const Call& outer) : call(graph, outer.node, {}), outer_(outer.graph) {}

  // A value of the graph around. Constants share their elements, and others become inputs.
  Item lend(Item item) {
    note_use(item);
    item.watch = nullptr;
    if (item.kind == kFault) return item;
    const auto [entry, is_new] = lent_.try_emplace(item.id);
    if (is_new) {
      const Value& value = outer_[item.id];
      entry->second = value.constant ? graph.add_constant(value.name, *value.constant)
                                     : add_input(value.name, value.type);
      if (!value.constant) captured.push_back(item.id);
    }
    item.id = entry->second;
    return item;
  }

  // A name may have come here before, from another function or as another carried value.
  ValueId add_input(std::string_view name, Type type) {
    return graph.add_input(cat("{}.{}", name, graph.inputs.size()), std::move(type));
  }

  void give(ValueId id) { graph.outputs.push_back({cat("result_{}", graph.outputs.size()), id}); }

  Graph graph;
  Call call;
  std::vector<ValueId> captured;

 private:
  const Graph& outer_;
  std::map<ValueId, ValueId> lent_;
};

std::vector<ValueId> append_control(Call& call, Node node, size_t outputs) {
  node.origins = {call.origin};
  while (node.outputs.size() < outputs) {
    node.outputs.push_back(call.graph.add_value(cat("{}:{}", call.node.name, node.outputs.size())));
  }
  infer_node(call.graph, node);
  return call.graph.nodes.emplace_back(std::move(node)).outputs;
}

// As in Python, a number holds unless it is zero, and a larger tensor unless it is empty.
Expr truth_of(const Expr& x) {
  if (x.dtype() != DType::kBool && x.type().rank() > 0) return x("Size").cast(DType::kBool);
  return x.cast(DType::kBool);
}

using Branch = std::function<Items(const Items& arguments, Call& inside)>;

Branch branch_of(Converter& converter, const Routine* routine) {
  return [&converter, routine](const Items& arguments, Call& inside) {
    return converter.run(*routine, arguments, inside.graph);
  };
}

Items choose(Converter& converter, Call& call, const Expr& condition, const Items& arguments,
             const Branch& yes, const Branch& no) {
  if (const std::optional<size_t> taken = known_branch(condition.type())) {
    return (*taken == 0 ? yes : no)(arguments, call);
  }
  Body bodies[] = {Body(call), Body(call)};
  Items results[2];
  for (const int side : {0, 1}) {
    bodies[side].graph.add_input("condition", condition.type());
    Items lent;
    for (const Item& item : arguments) lent.push_back(bodies[side].lend(item));
    results[side] = (side == 0 ? yes : no)(lent, bodies[side].call);
  }
  if (results[0].size() != results[1].size()) fail("its branches differ in their results");

  Items outputs;
  for (size_t i = 0; i < results[0].size(); ++i) {
    const Items pair = {results[0][i], results[1][i]};
    if (const std::optional<Item> fault = converter.gather_faults(pair)) {
      outputs.push_back(*fault);
      continue;
    }
    if (pair[0].is_list() != pair[1].is_list()) fail("one branch gives a list, and one a tensor");
    const int fuller = pair[0].kind < pair[1].kind ? 1 : 0;
    const Item& model = outputs.emplace_back(pair[fuller]);
    const Type item = item_type(bodies[fuller].graph, model);
    for (const int side : {0, 1}) {
      bodies[side].give(promote(bodies[side].call, pair[side], model.kind, item).id);
    }
  }
  const size_t count = bodies[0].graph.outputs.size();
  if (count == 0) return outputs;
  Node node = {"If", bodies[0].captured};
  node.inputs.insert(node.inputs.begin(), condition);
  for (Body& body : bodies) node.bodies.push_back(std::move(body.graph));
  const std::vector<ValueId> ids = append_control(call, std::move(node), count);
  for (auto id = ids.begin(); Item & output : outputs) {
    if (output.kind != kFault) output.id = *id++;
  }
  return outputs;
}

// The first argument is the index. One that is out of range takes the last branch.
Items choose_among(Converter& converter, Call& call, std::span<const Routine* const> routines,
                   int first, const Items& arguments) {
  const Branch own = [&](const Items& lent, Call& inside) {
    return converter.run(*routines[first], {lent.begin() + 1, lent.end()}, inside.graph);
  };
  if (first + 1 == std::ssize(routines)) return own(arguments, call);
  const Branch others = [&](const Items& lent, Call& inside) {
    return choose_among(converter, inside, routines, first + 1, lent);
  };
  const Expr index = call.value(arguments[0].id);
  return choose(converter, call, index("Equal", {index.like(first)}), arguments, own, others);
}

class LoopMaker {
 public:
  LoopMaker(Converter& converter, Call& call)
      : converter_(converter), call_(call), finals_(call.inputs) {
    const std::vector<const Routine*> bodies = converter.bodies(call.node, {"cond", "body"});
    condition_ = bodies[0];
    step_ = bodies[1];
    const size_t count = call.inputs.size();
    if (step_->arguments.size() != count || step_->results.size() != count ||
        condition_->arguments.size() != count || condition_->results.size() != 1) {
      fail("its functions do not fit its {} inputs", count);
    }
    for (size_t i = 0; i < count; ++i) variables_.push_back(classify(i));
  }

  Items make() {
    const std::optional<Expr> count = trip_count();
    Item go = call_.scalar(DType::kBool, 1);
    if (!count) go = converter_.run(*condition_, call_.inputs, call_.graph)[0];
    if (go.kind == kFault) return {go};
    for (;;) {
      Body body(call_);
      const Items arguments = bind(body);
      const Items results = converter_.run(*step_, arguments, body.graph);
      const Item more = count ? Item(body.call.scalar(DType::kBool, 1))
                              : converter_.run(*condition_, results, body.graph)[0];
      if (more.kind == kFault) return {more};
      bool holds = true;
      for (size_t i = 0; i < results.size(); ++i) {
        holds &= settle(variables_[i], arguments[i], results[i], body);
      }
      if (!holds) continue;
      body.give(truth_of(body.call.value(more.id)));
      const Expr limit = count ? *count : call_.constant(Tensor::of<int64_t>({}, {INT64_MAX}));
      return finish({"Loop", {limit, truth_of(call_.value(go.id))}}, body, results);
    }
  }

 private:
  enum Role : uint8_t {
    // The same in every iteration, as is a list that stays blank, or a fault.
    kFixed,
    // Goes up by one.
    kCounter,
    kCarried,
    // A blank list, to which each iteration writes its own item.
    kCollected,
  };

  struct Variable {
    Role role = kFixed;
    Item initial;
    // Of a carried value: what is taken to hold in every iteration.
    Type type;
    bool is_stacked_later = false;
  };

  Variable classify(size_t index) {
    const Item& initial = call_.inputs[index];
    note_use(initial);
    const Network& network = *step_->network;
    const Edge argument = step_->arguments[index];
    const Edge result = network.origin(step_->results[index]);
    if (initial.kind == kFault || result == argument) return {kFixed, initial};
    if (initial.kind == kBlankList) {
      return {kCollected, initial, {}, call_.node.stacked.contains(static_cast<int>(index))};
    }
    Variable variable = carried(initial);
    const Vertex& sum = network[result.vertex];
    if ((sum.op == "Add" || sum.op == "AddV2") && sum.inputs.size() == 2 &&
        network.origin(sum.inputs[0]) == argument && network.constant(sum.inputs[1]) == Ints{1} &&
        variable.type.rank() == 0) {
      variable.role = kCounter;
    }
    return variable;
  }

  Variable carried(const Item& initial) const {
    Type type = call_.graph[initial.id].type;
    type.contents.reset();
    return {kCarried, initial, std::move(type)};
  }

  // Whether the condition can compute `edge` before the loop.
  bool is_fixed(Edge edge) const {
    Routine part = {condition_->network, {}, {edge}};
    for (size_t i = 0; i < variables_.size(); ++i) {
      if (variables_[i].role == kFixed) part.arguments.push_back(condition_->arguments[i]);
    }
    // A constant in a frame waits for the iteration to start, but does not depend on it.
    if (part.network->producer(edge, "Const")) return true;
    return std::ranges::none_of(part.schedule(), [&](int index) {
      const std::string_view op = (*part.network)[index].op;
      return op == kArgument || op.starts_with("Random") || op.starts_with("Stateful");
    });
  }

  // Known beforehand if the condition only holds counters against fixed limits.
  std::optional<Expr> trip_count() {
    constexpr int kMaxTerms = 16;
    const Network& network = *condition_->network;
    std::optional<Expr> count;
    std::vector<Edge> terms = condition_->results;
    for (int seen = 0; !terms.empty(); ++seen) {
      const Vertex& term = network[network.origin(terms.back()).vertex];
      terms.pop_back();
      if (seen == kMaxTerms) return std::nullopt;
      if (term.op == "LoopCond" || term.op == "LogicalAnd") {
        terms.insert(terms.end(), term.inputs.begin(), term.inputs.end());
        continue;
      }
      const std::optional<Expr> left = steps_allowed(term);
      if (!left) return std::nullopt;
      count = count ? (*count)("Min", {*left}) : *left;
    }
    return count ? std::optional((*count)("Max", {count->like(0)})) : std::nullopt;
  }

  std::optional<Expr> steps_allowed(const Vertex& term) {
    if (term.op != "Less" || term.inputs.size() != 2 || !is_fixed(term.inputs[1])) {
      return std::nullopt;
    }
    const std::vector<Edge>& arguments = condition_->arguments;
    const auto counter = std::ranges::find(arguments, condition_->network->origin(term.inputs[0]));
    if (counter == arguments.end()) return std::nullopt;
    const Variable& variable = variables_[counter - arguments.begin()];
    if (variable.role != kCounter) return std::nullopt;
    const Routine part = {condition_->network, arguments, {term.inputs[1]}};
    const Item limit = converter_.run(part, call_.inputs, call_.graph)[0];
    if (limit.kind != kTensor || call_.graph[limit.id].type.rank() != 0) return std::nullopt;
    return call_.value(limit.id).cast(DType::kInt64) -
           call_.value(variable.initial.id).cast(DType::kInt64);
  }

  Items bind(Body& body) {
    Graph& graph = body.graph;
    const Expr iteration = body.call.value(graph.add_input("iteration", {DType::kInt64, Dims()}));
    graph.add_input("go", {DType::kBool, Dims(), Dims{1}});
    Items arguments;
    for (const Variable& variable : variables_) {
      Item& argument = arguments.emplace_back(variable.initial);
      argument.watch = nullptr;
      if (variable.role != kCarried && variable.role != kCounter) continue;
      argument.id = body.add_input(call_.graph[argument.id].name, with_own_sizes(variable.type));
    }
    const Expr step = iteration.cast(DType::kInt32);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Variable& variable = variables_[i];
      if (variable.role == kCarried) continue;
      arguments[i] = body.lend(variable.initial);
      if (variable.role == kCollected) {
        arguments[i].watch = std::make_shared<ListWatch>(ListWatch{step});
      } else if (variable.role == kCounter) {
        const Expr start = body.call.value(arguments[i].id);
        const Expr done = start.dtype() == DType::kInt32 ? step : iteration.cast(start.dtype());
        arguments[i] = known_ints(start) == Ints{0} ? done : start + done;
      }
    }
    return arguments;
  }

  // Whether the body, which made `result` of `argument`, bears out what was taken to hold. If not,
  // less is taken from now on.
  bool settle(Variable& variable, const Item& argument, const Item& result, Body& body) {
    if (variable.role == kFixed) return true;
    if (result.kind == kFault) {
      variable = {kFixed, result};
      return false;
    }
    if (result.is_list() != argument.is_list()) fail("a value is both a list and a tensor");
    if (variable.role == kCollected && result.kind == kBlankList) {
      variable.role = kFixed;
      return argument.watch->uses == 0;
    }
    if (variable.role == kCollected && variable.is_stacked_later && argument.watch->uses == 1 &&
        argument.watch->result == result.id) {
      return true;
    }
    if (result.kind > argument.kind) {
      variable =
          carried(promote(call_, variable.initial, result.kind, item_type(body.graph, result)));
      variable.type = common_type(variable.type, body.graph[result.id].type);
      return false;
    }
    const Type before = variable.type;
    variable.type = common_type(before, body.graph[next_value(variable, result, body)].type);
    return variable.type == before;
  }

  static ValueId next_value(const Variable& variable, const Item& result, Body& body) {
    return promote(body.call, result, variable.initial.kind, variable.type).id;
  }

  Items finish(Node node, Body& body, const Items& results) {
    std::vector<size_t> order;
    for (size_t i = 0; i < variables_.size(); ++i) {
      finals_[i] = variables_[i].initial;
      if (variables_[i].role != kCarried && variables_[i].role != kCounter) continue;
      node.inputs.push_back(variables_[i].initial.id);
      body.give(next_value(variables_[i], results[i], body));
      order.push_back(i);
    }
    node.attributes.set("carried", std::ssize(order));
    for (size_t i = 0; i < variables_.size(); ++i) {
      if (variables_[i].role != kCollected) continue;
      body.give(results[i].watch->item);
      order.push_back(i);
    }
    if (order.empty()) return finals_;
    node.inputs.insert(node.inputs.end(), body.captured.begin(), body.captured.end());
    if (loop_depth(body.graph) >= kMaxLoopDepth)
      unsupported("loops nested over {} deep", kMaxLoopDepth);
    node.bodies.push_back(std::move(body.graph));
    const std::vector<ValueId> ids = append_control(call_, std::move(node), order.size());
    for (size_t k = 0; k < order.size(); ++k) {
      Item& last = finals_[order[k]];
      last = variables_[order[k]].role == kCollected ? filled(call_, last, call_.value(ids[k]))
                                                     : refilled(last, last.kind, ids[k]);
    }
    return finals_;
  }

  Converter& converter_;
  Call& call_;
  const Routine* condition_ = nullptr;
  const Routine* step_ = nullptr;
  std::vector<Variable> variables_;
  Items finals_;
};

}  // namespace

Items convert_if(Converter& converter, Call& call) {
  const auto bodies = converter.bodies(call.node, {"then_branch", "else_branch"});
  if (!call.inputs.empty() && call.inputs[0].kind == kFault) return {call.inputs[0]};
  const Expr condition = truth_of(call[0]);
  return choose(converter, call, condition, {call.inputs.begin() + 1, call.inputs.end()},
                branch_of(converter, bodies[0]), branch_of(converter, bodies[1]));
}

Items convert_case(Converter& converter, Call& call) {
  const auto bodies = converter.bodies(call.node, {"branches"});
  if (!call.inputs.empty() && call.inputs[0].kind == kFault) return {call.inputs[0]};
  if (bodies.size() > kMaxNesting / 2) unsupported("more than {} branches", kMaxNesting / 2);
  if (call[0].type().rank() > 0) fail("the index is not a scalar");
  return choose_among(converter, call, bodies, 0, call.inputs);
}

Items convert_while(Converter& converter, Call& call) { return LoopMaker(converter, call).make(); }

}  // namespace burnish::tensorflow
