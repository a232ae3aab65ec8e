// Replaces a Loop that only steps recurrent cells through a sequence, one feeding the next. They
// may stop at each sequence's own length, as those of dynamic_rnn do.
#include <algorithm>
#include <utility>

#include "formats/tensorflow/call.h"
#include "formats/tensorflow/finish.h"
#include "formats/tensorflow/gates.h"
#include "ir/elements.h"
#include "ir/walk.h"
#include "ops/bodies.h"
#include "ops/control.h"

namespace burnish::tensorflow {
namespace {

bool is_zero(const Formulas& formulas, ValueId id) {
  const Node* fill = formulas.node(id, "Expand");
  const Tensor* constant = formulas.graph.constant(fill ? fill->inputs[0] : id);
  return constant && std::ranges::count(to_doubles(*constant), 0) == constant->size();
}

class Fuser {
 public:
  // `before` has the graph around the loop as it was. New nodes go to `graph`.
  Fuser(Graph& graph, const Formulas& before, const Node& loop)
      : graph_(graph),
        before_(before),
        loop_(loop),
        body_(loop.bodies[0]),
        formulas_(body_),
        emit_(graph, loop),
        carried_(first_captured(loop) - kFirstCarriedInput),
        results_(loop.outputs.size(), kNoValue) {}

  // On failure, the nodes that it added are unread.
  bool run() {
    if (known_branch(graph_[loop_.inputs[1]].type) != 0 ||
        known_branch(body_[body_.outputs[0].value].type) != 0) {
      return false;
    }
    if (carried_ > 0) ended_ = end_test(next(0));
    for (size_t pass = 0; pass < std::min(carried_, kMaxCells); ++pass) {
      for (size_t state = 0; state < carried_; ++state) {
        if (results_[state] == kNoValue) add_cell(state);
      }
    }
    for (size_t index = 0; index < results_.size(); ++index) {
      if (results_[index] == kNoValue)
        results_[index] = index < carried_ ? last_item(index) : all_items(index);
      if (results_[index] == kNoValue) return false;
    }
    for (size_t index = 0; index < results_.size(); ++index) {
      graph_.nodes.push_back(
          {"Identity", {results_[index]}, {loop_.outputs[index]}, {}, loop_.origins});
    }
    return true;
  }

 private:
  static constexpr size_t kMaxCells = 16;

  ValueId previous(size_t state) const { return body_.inputs[kFirstCarriedInput + state]; }
  ValueId next(size_t index) const { return body_.outputs[kFirstCarriedOutput + index].value; }
  Expr value(ValueId id) { return {emit_, id}; }

  bool is_step(ValueId id) const {
    const Node* cast = formulas_.node(id, "Cast");
    return (cast ? cast->inputs[0] : id) == body_.inputs[0];
  }

  // A value that is the same in all iterations, outside the loop.
  ValueId outside(ValueId id) {
    if (const Tensor* constant = body_.constant(id)) return emit_.tensor("constant", *constant);
    const size_t place = std::ranges::find(body_.inputs, id) - body_.inputs.begin();
    return place >= first_captured(loop_) && place < body_.inputs.size() ? loop_.inputs[place]
                                                                         : kNoValue;
  }

  // The comparison in Where(step >= lengths, ..., ...), if `id` is one.
  const Node* end_test(ValueId id) const {
    const Node* choice = formulas_.node(id, "Where");
    const Node* column = choice ? formulas_.node(choice->inputs[0], "Unsqueeze") : nullptr;
    const Node* test = column ? formulas_.node(column->inputs[0], "GreaterOrEqual") : nullptr;
    const Tensor* axes = column ? body_.constant(column->inputs[1]) : nullptr;
    const bool fits = test && axes && to_ints(*axes) == Ints{1} && is_step(test->inputs[0]) &&
                      body_[test->inputs[1]].type.rank() == 1;
    return fits ? test : nullptr;
  }

  // What `id` is before and after a sequence's end. The latter is kNoValue if none has an end.
  std::pair<ValueId, ValueId> cases(ValueId id) const {
    if (!ended_) return {id, kNoValue};
    if (end_test(id) != ended_) return {kNoValue, kNoValue};
    return {formulas_.node(id)->inputs[2], formulas_.node(id)->inputs[1]};
  }

  ValueId updated(size_t state) const {
    const auto [during, after] = cases(next(state));
    return !ended_ || after == previous(state) ? during : kNoValue;
  }

  // Keras and TF1 reverse before or after they put the steps first. fuse_bidirectional needs after.
  Expr with_reversal_last(ValueId id) {
    const Node* transpose = before_.node(id, "Transpose");
    const Node* slice = transpose ? before_.node(transpose->inputs[0], "Slice") : nullptr;
    if (!slice || slice->inputs.size() != 5) return value(id);
    const Ints& order = transpose->attributes.get<Ints>("perm");
    const Ints lists[] = {{-1}, {INT64_MIN}, {order[0]}, {-1}};
    for (size_t i = 0; i < std::size(lists); ++i) {
      if (known_ints(value(slice->inputs[i + 1])) != lists[i]) return value(id);
    }
    return reversed(value(slice->inputs[0]).transpose(order), {0});
  }

  // All that `id` is, step by step.
  std::optional<Expr> series_of(ValueId id) {
    if (const auto known = series_.find(id); known != series_.end()) return value(known->second);
    const Node* read = formulas_.node(id, "Gather");
    if (!read || read->attributes.get<int64_t>("axis", 0) != 0 || !is_step(read->inputs[1])) {
      return std::nullopt;
    }
    const ValueId source = outside(read->inputs[0]);
    if (source == kNoValue || graph_[source].type.rank() != 3) return std::nullopt;
    const Expr all = graph_.constant(source) ? value(source) : with_reversal_last(source);
    const Expr count = value(loop_.inputs[0]);
    return count.type().contents == Dims{all.dim(0)} ? all : all.gather(count.range());
  }

  void add_cell(size_t hidden) {
    const ValueId new_hidden = updated(hidden);
    if (new_hidden == kNoValue) return;
    const std::optional<Cell> cell = match_cell(formulas_, previous(hidden), new_hidden);
    const std::optional<Expr> x = cell ? series_of(cell->x) : std::nullopt;
    if (!x) return;
    std::vector<size_t> states = {hidden};
    if (cell->old_cell != kNoValue) {
      size_t state = 0;
      while (state < carried_ && previous(state) != cell->old_cell) ++state;
      if (state == carried_ || updated(state) != cell->new_cell) return;
      states.push_back(state);
    }
    std::vector<ValueId> inputs = {*x, emit_.tensor("w", cell->w), emit_.tensor("r", cell->r),
                                   emit_.tensor("bias", cell->bias), kNoValue};
    if (ended_) {
      const ValueId given = outside(ended_->inputs[1]);
      if (given == kNoValue) return;
      const Expr lengths = value(given).cast(DType::kInt64);
      inputs.back() = lengths("Max", {lengths.like(0)})("Min", {x->size(0)}).cast(DType::kInt32);
    }
    const ValueId lengths = inputs.back();
    const Expr shape = concat({x->ints({1}), x->size(1), x->ints({cell->r.shape()[2]})});
    for (const size_t state : states) {
      const ValueId initial = loop_.inputs[kFirstCarriedInput + state];
      inputs.push_back(is_zero(before_, initial) ? kNoValue : value(initial)("Expand", {shape}));
    }

    const std::vector<ValueId> outputs =
        emit_.several(cell->op, inputs, 1 + states.size(), cell->attributes);
    series_[new_hidden] = value(outputs[0]).squeeze({1});
    lasts_[new_hidden] = outputs[1];
    for (size_t i = 0; i < states.size(); ++i) {
      const Expr last = value(outputs[1 + i]).squeeze({0});
      results_[states[i]] = last;
      if (!ended_) continue;
      // The operator forgets the state of an empty sequence.
      const Expr is_empty = value(lengths)("Equal", {value(lengths).like(0)}).unsqueeze({1});
      results_[states[i]] =
          where(is_empty, value(loop_.inputs[kFirstCarriedInput + states[i]]), last);
    }
  }

  // Where only the last result is wanted, Keras writes each over the one item of a list.
  ValueId last_item(size_t index) const {
    const Node* list = formulas_.node(next(index), "Unsqueeze");
    const Tensor* axes = list ? body_.constant(list->inputs[1]) : nullptr;
    if (ended_ || !axes || to_ints(*axes) != Ints{0}) return kNoValue;
    const auto found = lasts_.find(list->inputs[0]);
    return found == lasts_.end() ? kNoValue : found->second;
  }

  ValueId all_items(size_t index) {
    const auto [during, after] = cases(next(index));
    const auto found = series_.find(during);
    if (found == series_.end()) return kNoValue;
    if (!ended_ || is_zero(formulas_, after)) return found->second;
    const ValueId filler = body_.constant(after) ? kNoValue : outside(after);
    return filler != kNoValue && is_zero(before_, filler) ? found->second : kNoValue;
  }

  Graph& graph_;
  const Formulas& before_;
  const Node& loop_;
  const Graph& body_;
  const Formulas formulas_;
  Emitter emit_;
  size_t carried_;
  const Node* ended_ = nullptr;
  // For the body's new hidden states: those of all steps, and that of the last.
  std::map<ValueId, ValueId> series_;
  std::map<ValueId, ValueId> lasts_;
  // What stands for each of the loop's outputs.
  std::vector<ValueId> results_;
};

}  // namespace

int fuse_recurrent_loops(Graph& graph) {
  int fused = 0;
  for_each_graph(graph, [&](Graph& part) {
    if (std::ranges::count(part.nodes, "Loop", &Node::op) == 0) return;
    const Graph old = part;
    const Formulas before(old);
    part.nodes.clear();
    for (const Node& node : old.nodes) {
      const bool is_fused = node.op == "Loop" && Fuser(part, before, node).run();
      fused += is_fused ? 1 : 0;
      if (!is_fused) part.nodes.push_back(node);
    }
  });
  return fused;
}

}  // namespace burnish::tensorflow
