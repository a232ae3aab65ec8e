#include "formats/tensorflow/gates.h"

#include <algorithm>
#include <utility>

#include "base/math.h"
#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/evaluate.h"

namespace burnish::tensorflow {
namespace {

using Pair = std::pair<ValueId, ValueId>;

// What an activation is applied to.
struct Sum {
  // Each value with the [features, width] matrix that it is multiplied by.
  std::vector<std::pair<ValueId, Tensor>> products;
  Tensor bias;
  // Elementwise products.
  std::vector<ValueId> others;
};

Tensor part_of(const Tensor& tensor, int64_t axis, Range range) {
  return evaluate(
      "Slice", {tensor, ints_tensor({range.begin}), ints_tensor({range.end}), ints_tensor({axis})});
}

// One after the other, under a first axis for the direction.
Tensor joined(const std::vector<Tensor>& parts) {
  const Tensor all = evaluate("Concat", parts, {{"axis", int64_t{0}}});
  Shape shape = all.shape();
  shape.insert(shape.begin(), 1);
  return all.reshaped(shape);
}

class Matcher {
 public:
  Matcher(const Formulas& body, ValueId old_hidden)
      : body_(body), hidden_(old_hidden), width_(width_of(old_hidden)) {}

  std::optional<Cell> match(ValueId next) {
    if (width_ < 1 || width_of(next) != width_) return std::nullopt;
    for (const auto kind : {&Matcher::lstm, &Matcher::gru, &Matcher::rnn}) {
      if (std::optional<Cell> cell = (this->*kind)(next)) return cell;
    }
    return std::nullopt;
  }

 private:
  // The operands of a node that commutes, in both orders.
  std::vector<Pair> operands(ValueId id, std::string_view op) const {
    const Node* node = body_.node(id, op);
    if (!node) return {};
    return {{node->inputs[0], node->inputs[1]}, {node->inputs[1], node->inputs[0]}};
  }

  // What `id` multiplies `factor` by.
  ValueId cofactor(ValueId id, ValueId factor) const {
    for (const auto& [a, b] : operands(id, "Mul")) {
      if (a == factor) return b;
    }
    return kNoValue;
  }

  // The columns of a matrix, or 0 if that is unknown.
  int64_t width_of(ValueId id) const {
    const Type& type = body_.graph[id].type;
    return type.rank() == 2 && type.shape->back().is_constant() ? type.shape->back().value() : 0;
  }

  Tensor zeros() const { return {body_.graph[hidden_].type.dtype, {width_}}; }

  // Follows some columns of `id` back to the matrix that they were cut from.
  ValueId uncut(ValueId id, Range& columns) const {
    const Node* node = body_.node(id);
    if (!node || (node->op != "Split" && node->op != "Slice") || width_of(node->inputs[0]) == 0) {
      return id;
    }
    int64_t start = 0;
    if (node->op == "Split") {
      if (normalize_axis(node->attributes.get<int64_t>("axis", 0), 2) != 1) return id;
      for (size_t i = 0; node->outputs[i] != id; ++i) start += width_of(node->outputs[i]);
    } else {
      std::vector<const Tensor*> lists = {nullptr};
      for (size_t i = 1; i < node->inputs.size(); ++i) {
        if (!lists.emplace_back(body_.graph.constant(node->inputs[i]))) return id;
      }
      const std::vector<SliceAxis> cuts = slice_axes({INT32_MAX, width_of(node->inputs[0])}, lists);
      if (cuts[0].count != INT32_MAX || cuts[0].step != 1 || cuts[1].step != 1) return id;
      start = cuts[1].start;
    }
    columns = {columns.begin + start, columns.end + start};
    return uncut(node->inputs[0], columns);
  }

  // Some columns of a constant that is the same for all rows.
  std::optional<Tensor> row_of(ValueId id, Range columns) const {
    const Tensor* constant = body_.graph.constant(id);
    if (!constant) return std::nullopt;
    if (constant->size() == 1) return evaluate("Add", {zeros(), constant->reshaped({})});
    if (constant->size() != constant->shape().back()) return std::nullopt;
    return part_of(constant->reshaped({constant->size()}), 0, columns);
  }

  bool add_product(const Node& product, Range columns, Sum& sum) const {
    const Tensor* weights = body_.graph.constant(product.inputs[1]);
    if (!weights || weights->rank() != 2) return false;
    const Node* both = body_.node(product.inputs[0], "Concat");
    const bool is_joined = both && both->inputs.size() == 2 && width_of(both->inputs[1]) > 0 &&
                           normalize_axis(both->attributes.get<int64_t>("axis"), 2) == 1;
    const Tensor own = part_of(*weights, 1, columns);
    const int64_t rows = own.shape()[0];
    const int64_t first = is_joined ? rows - width_of(both->inputs[1]) : rows;
    sum.products.emplace_back(is_joined ? both->inputs[0] : product.inputs[0],
                              part_of(own, 0, {0, first}));
    if (is_joined) sum.products.emplace_back(both->inputs[1], part_of(own, 0, {first, rows}));
    return true;
  }

  std::optional<Sum> sum_of(ValueId whole, Range wanted) const {
    constexpr int kMaxTerms = 32;
    Sum sum = {.bias = zeros()};
    std::vector<std::pair<ValueId, Range>> open = {{whole, wanted}};
    for (int terms = 0; !open.empty(); ++terms) {
      auto [id, columns] = open.back();
      open.pop_back();
      if (const std::optional<Tensor> row = row_of(id, columns)) {
        sum.bias = evaluate("Add", {sum.bias, *row});
        continue;
      }
      if (terms >= kMaxTerms || width_of(id) < columns.end) return std::nullopt;
      id = uncut(id, columns);
      if (const Node* add = body_.node(id, "Add")) {
        for (const ValueId term : add->inputs) open.emplace_back(term, columns);
      } else if (const Node* product = body_.node(id, "MatMul")) {
        if (!add_product(*product, columns, sum)) return std::nullopt;
      } else if (body_.node(id, "Mul") && width_of(id) == width_) {
        sum.others.push_back(id);
      } else {
        return std::nullopt;
      }
    }
    return sum;
  }

  std::optional<Sum> gate(ValueId id, std::string_view activation) const {
    if (id == kNoValue || width_of(id) != width_) return std::nullopt;
    Range columns = {0, width_};
    const Node* node = body_.node(uncut(id, columns), activation);
    return node ? sum_of(node->inputs[0], columns) : std::nullopt;
  }

  // Each gate must be a product with one input, one with the hidden state, and a bias.
  std::optional<Cell> assemble(Cell cell, const std::vector<Sum>& gates,
                               const Tensor& last_bias) const {
    std::vector<Tensor> w;
    std::vector<Tensor> r;
    std::vector<Tensor> biases;
    for (const Sum& sum : gates) {
      if (sum.products.size() != 2 || !sum.others.empty()) return std::nullopt;
      const size_t own = sum.products[0].first == hidden_ ? 0 : 1;
      if (cell.x == kNoValue) cell.x = sum.products[1 - own].first;
      if (sum.products[own].first != hidden_ || sum.products[1 - own].first != cell.x) {
        return std::nullopt;
      }
      w.push_back(evaluate("Transpose", {sum.products[1 - own].second}));
      r.push_back(evaluate("Transpose", {sum.products[own].second}));
      biases.push_back(sum.bias);
    }
    biases.resize(2 * gates.size() - 1, zeros());
    biases.push_back(last_bias);
    cell.w = joined(w);
    cell.r = joined(r);
    cell.bias = joined(biases);
    return cell;
  }

  // h = o * tanh(c), where c = f * old + i * candidate.
  std::optional<Cell> lstm(ValueId next) const {
    for (const auto& [o, squashed] : operands(next, "Mul")) {
      const Node* tanh = body_.node(squashed, "Tanh");
      const ValueId state = tanh ? tanh->inputs[0] : kNoValue;
      for (const auto& [kept, added] : operands(state, "Add")) {
        for (const auto& [f, old] : operands(kept, "Mul")) {
          for (const auto& [i, candidate] : operands(added, "Mul")) {
            if (body_.node(old) || old == hidden_) continue;
            auto cell =
                lstm_of({.op = "LSTM", .old_cell = old, .new_cell = state}, {i, o, f, candidate});
            if (cell) return cell;
          }
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Cell> lstm_of(Cell cell, const std::vector<ValueId>& values) const {
    std::vector<Sum> gates;
    for (const ValueId id : values) {
      std::optional<Sum> sum = gate(id, gates.size() < 3 ? "Sigmoid" : "Tanh");
      if (!sum) return std::nullopt;
      gates.push_back(std::move(*sum));
    }
    return assemble(std::move(cell), gates, zeros());
  }

  // h = z * old + (1 - z) * candidate.
  std::optional<Cell> gru(ValueId next) const {
    for (const auto& [kept, added] : operands(next, "Add")) {
      const ValueId z = cofactor(kept, hidden_);
      for (const auto& [rest, candidate] : operands(added, "Mul")) {
        const Node* difference = body_.node(rest, "Sub");
        const Tensor* one = difference ? body_.graph.constant(difference->inputs[0]) : nullptr;
        if (!one || to_doubles(*one) != std::vector{1.0} || difference->inputs[1] != z) continue;
        const std::optional<Sum> update = gate(z, "Sigmoid");
        const std::optional<Sum> sum = gate(candidate, "Tanh");
        if (update && sum)
          return sum->others.empty() ? gru_resetting_first(*update, *sum)
                                     : gru_resetting_last(*update, *sum);
      }
    }
    return std::nullopt;
  }

  // The candidate has the term (r * old) R.
  std::optional<Cell> gru_resetting_first(const Sum& update, Sum candidate) const {
    for (auto& product : candidate.products) {
      const std::optional<Sum> reset = gate(cofactor(product.first, hidden_), "Sigmoid");
      if (!reset) continue;
      if (std::ranges::count(candidate.products, hidden_, &std::pair<ValueId, Tensor>::first) > 0)
        break;
      product.first = hidden_;
      return assemble({"GRU"}, {update, *reset, candidate}, zeros());
    }
    return std::nullopt;
  }

  // The candidate has the term r * (old R + b).
  std::optional<Cell> gru_resetting_last(const Sum& update, Sum candidate) const {
    for (const auto& [r, past] : operands(candidate.others.back(), "Mul")) {
      const std::optional<Sum> reset = gate(r, "Sigmoid");
      const std::optional<Sum> inner = sum_of(past, {0, width_});
      if (!reset || !inner || !inner->others.empty() || inner->products.size() != 1 ||
          inner->products[0].first != hidden_) {
        continue;
      }
      candidate.others.pop_back();
      candidate.products.push_back(inner->products[0]);
      return assemble({"GRU", {{"linear_before_reset", int64_t{1}}}}, {update, *reset, candidate},
                      inner->bias);
    }
    return std::nullopt;
  }

  std::optional<Cell> rnn(ValueId next) const {
    const std::optional<Sum> sum = gate(next, "Tanh");
    return sum ? assemble({"RNN"}, {*sum}, zeros()) : std::nullopt;
  }

  const Formulas& body_;
  ValueId hidden_;
  int64_t width_;
};

}  // namespace

std::optional<Cell> match_cell(const Formulas& body, ValueId old_hidden, ValueId new_hidden) {
  return Matcher(body, old_hidden).match(new_hidden);
}

}  // namespace burnish::tensorflow
