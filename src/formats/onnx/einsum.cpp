// Einsum, planned into transposes, sums and matrix products, two operands at a time.
#include <algorithm>
#include <cctype>
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "ops/axes.h"

namespace burnish::onnx {
namespace {

// One character for each axis. Those that an ellipsis stands for count down to the last as
// '0', '/', '.' and so on, which are no letters.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels only(Labels labels, Predicate keeps) {
  std::erase_if(labels, [&](char label) { return !keeps(label); });
  return labels;
}

Labels ellipsis(int count) {
  Labels labels;
  while (count-- > 0) labels += static_cast<char>('0' - count);
  return labels;
}

struct Term {
  Expr value;
  Labels labels;

  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }

  Ints axes(const Labels& some) const {
    Ints result;
    for (const char label : some) result.push_back(axis(label));
    return result;
  }

  Expr sizes(const Labels& some) const { return value.shape().gather(value.ints(axes(some))); }
  Expr count(const Labels& some) const {
    return some.empty() ? value.ints({1}) : sizes(some).reduce("ReduceProd", {});
  }

  // With its axes in this order, and one of size 1 for each label that it lacks.
  Expr arranged(const Labels& order) const {
    Ints missing;
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      if (!has(labels, order[i])) missing.push_back(i);
    }
    const Labels own = only(order, [&](char label) { return has(labels, label); });
    return value.transpose(axes(own)).unsqueeze(missing);
  }

  void sum_all_but(const Labels& wanted) {
    const Labels summed = only(labels, [&](char label) { return !has(wanted, label); });
    if (summed.empty()) return;
    value = value.reduce("ReduceSum", axes(summed), false);
    labels = only(labels, [&](char label) { return has(wanted, label); });
  }
};

// `text` with its ellipsis spelled out as `hidden` axes.
Labels read_labels(std::string text, int hidden) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  if (!std::ranges::all_of(text, [](unsigned char c) { return c < 128 && std::isalpha(c); })) {
    fail("the equation may hold only letters and one ellipsis in each term");
  }
  return dots == std::string::npos ? text : text.insert(dots, ellipsis(hidden));
}

std::vector<Term> read_terms(const std::string& text, size_t inputs, Emitter& emit) {
  if (std::ranges::count(text, ',') + 1 != inputs) {
    fail("the equation does not have a term for each of the {} inputs", inputs);
  }
  std::vector<Term> terms;
  for (size_t begin = 0; terms.size() < inputs;) {
    const std::string part = text.substr(begin, text.find(',', begin) - begin);
    const Expr value = emit.input(terms.size()).widened();
    const Labels labels = read_labels(part, value.rank() - static_cast<int>(part.size()) + 3);
    if (std::ssize(labels) != value.rank()) fail("'{}' does not fit rank {}", part, value.rank());
    terms.push_back({value, labels});
    begin += part.size() + 1;
  }
  return terms;
}

Labels all_labels(std::span<const Term> terms) {
  Labels labels;
  for (const Term& term : terms) labels += term.labels;
  return labels;
}

// Without an arrow, the result has the ellipsis, and then the letters that occur once, in order.
Labels read_result(const std::string& equation, const std::vector<Term>& terms) {
  Labels all = all_labels(terms);
  std::ranges::sort(all);
  const int hidden = all.empty() || all[0] > '0' ? 0 : '0' - all[0] + 1;
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) {
    return ellipsis(hidden) + only(all, [&](char label) {
             return label > '0' && all.find(label) == all.rfind(label);
           });
  }
  Labels result = read_labels(equation.substr(arrow + 2), hidden);
  for (const char label : result) {
    if (!has(all, label) || result.find(label) != result.rfind(label)) {
      fail("the result's '{}' must occur there once, and in an input", label);
    }
  }
  return result;
}

// A letter that a term repeats walks along a diagonal.
void take_diagonals(Term& term) {
  for (const char label : Labels(term.labels)) {
    while (term.labels.find(label) != term.labels.rfind(label)) {
      const int64_t first = term.axis(label);
      const auto last = static_cast<int64_t>(term.labels.rfind(label));
      Ints order = all_axes(term.value.rank());
      std::erase_if(order, [&](int64_t axis) { return axis == first || axis == last; });
      order.insert(order.end(), {first, last});
      const Expr x = term.value.transpose(order);
      const Expr size = x.size(-1);
      const Expr flat = x.reshape(concat({x.shape(0, -2), size * size}));
      term.value = flat.gather(size.range() * (size + 1), -1);
      term.labels.erase(last, 1).erase(first, 1).push_back(label);
    }
  }
}

// An axis of size 1 broadcasts against a longer one, as if the term did not have it.
void drop_broadcast_axes(Term& term, const Labels& longer) {
  const auto stays = [&](char label) {
    return !has(longer, label) || term.value.dim(term.axis(label)) != 1;
  };
  const Labels dropped = only(term.labels, [&](char label) { return !stays(label); });
  term = {term.value.squeeze(term.axes(dropped)), only(term.labels, stays)};
}

Term contract(Term a, Term b, const Labels& wanted) {
  a.sum_all_but(wanted + b.labels);
  b.sum_all_but(wanted + a.labels);
  const Labels shared = only(a.labels, [&](char label) { return has(b.labels, label); });
  const Labels batch = only(shared, [&](char label) { return has(wanted, label); });
  const Labels depth = only(shared, [&](char label) { return !has(wanted, label); });
  const Labels rows = only(a.labels, [&](char label) { return !has(shared, label); });
  const Labels columns = only(b.labels, [&](char label) { return !has(shared, label); });
  const Labels labels = batch + rows + columns;
  if (depth.empty()) return {a.arranged(labels) * b.arranged(labels), labels};

  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    const Expr x = term.arranged(batch + down + across);
    if (down.size() == 1 && across.size() == 1) return x;
    return x.reshape(concat({term.sizes(batch), term.count(down), term.count(across)}));
  };
  const Expr product = matrices(a, rows, depth)("MatMul", {matrices(b, depth, columns)});
  if (rows.size() == 1 && columns.size() == 1) return {product, labels};
  return {product.reshape(concat({product.shape(0, -2), a.sizes(rows), b.sizes(columns)})), labels};
}

void expand_einsum(PendingNode& node, Emitter& emit) {
  // Planning takes quadratic time in them, and NumPy stops here too.
  constexpr size_t kMaxOperands = 64;
  if (node.inputs.size() > kMaxOperands) unsupported("more than {} inputs", kMaxOperands);
  std::string equation = node.attributes.get<std::string>("equation");
  std::erase(equation, ' ');
  std::vector<Term> terms =
      read_terms(equation.substr(0, equation.find("->")), node.inputs.size(), emit);
  const Labels result = read_result(equation, terms);

  Labels longer;
  for (Term& term : terms) {
    take_diagonals(term);
    longer += only(term.labels, [&](char label) { return term.value.dim(term.axis(label)) != 1; });
  }
  for (Term& term : terms) drop_broadcast_axes(term, longer);

  Term total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    total = contract(total, terms[i], result + all_labels(std::span(terms).subspan(i + 1)));
  }
  total.sum_all_but(result);
  node.results = {total.arranged(result).cast(emit.input(0).dtype())};
}

constexpr Operator kEinsumOperators[] = {{"Einsum", "equation", expand_einsum}};

}  // namespace

std::span<const Operator> einsum_operators() { return kEinsumOperators; }

}  // namespace burnish::onnx
