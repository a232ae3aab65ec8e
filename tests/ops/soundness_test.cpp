// Random programs of shape arithmetic run on symbols and on numbers side by side. Whatever the
// rules claim about the symbols must hold for the numbers.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <string>

#include "base/error.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using Sizes = std::map<std::string, int64_t>;

// Computes a Dim from its printed form. Unknown symbols make it NaN.
class Calculator {
 public:
  Calculator(const Dim& dim, const Sizes& sizes) : text_(to_string(dim)), sizes_(sizes) {}

  double sum() {
    double total = 0;
    do {
      double term = take('-') ? -1 : 1;
      do {
        term *= factor();
      } while (take('*'));
      total += term;
    } while (take('+') || text_[at_] == '-');
    return total;
  }

 private:
  bool take(char c) { return text_[at_] == c && ++at_ > 0; }

  double factor() {
    const size_t end = std::min(text_.find_first_of("+-*(),", at_), text_.size());
    const std::string word = text_.substr(at_, end - at_);
    at_ = end;
    if (word == "?") return std::nan("");
    if (!take('('))
      return sizes_.contains(word) ? static_cast<double>(sizes_.at(word)) : std::stod(word);
    double value = sum();
    while (take(',')) value = call(word, value, sum());
    take(')');
    EXPECT_FALSE(value < 0) << "a symbol in " << text_ << " is negative";
    return value;
  }

  static double call(const std::string& function, double a, double b) {
    if (std::isnan(a + b)) return a + b;
    if (function == "div") return std::floor(a / b);
    if (function == "broadcast") return a == 1 ? b : a;
    return function == "min" ? std::min(a, b) : std::max(a, b);
  }

  std::string text_;
  const Sizes& sizes_;
  size_t at_ = 0;
};

class Program {
 public:
  explicit Program(uint64_t seed)
      : random_(seed), sizes_{{"n", random_.between(0, 7)}, {"m", random_.between(1, 7)}} {
    tensors_.push_back(
        graph_.add_input("x", {DType::kFloat32, Dims{Dim::symbol("n"), 2, Dim::symbol("m")}}));
    values_ = random_.inputs(graph_, sizes_);
    for (const int64_t axis : {0, 2}) {
      numbers_.push_back(add("Shape", tensors_, {{"start", axis}, {"end", axis + 1}}));
    }
  }

  // Adds a few nodes, unless they are wrong for these sizes.
  void grow() {
    try {
      if (random_.chance(0.6)) {
        numbers_.push_back(make_number());
      } else {
        tensors_.push_back(make_tensor());
      }
    } catch (const Invalid&) {
      return;
    }
  }

  int symbolic_claims() const { return symbolic_claims_; }

 private:
  struct Invalid {};

  ValueId make_number() {
    switch (random_.between(0, 6)) {
      case 0:
        return add("Gather", {add("Shape", {tensor()}), constant({random_.between(-1, 1)})});
      case 1:
        return add("Where", {condition(), number(), number()});
      case 2:
        return add("Neg", {number()});
      case 3:
        return add("ReduceProd", {list(2)});
      case 4:
        return add("Mod", {number(), number()}, {{"fmod", random_.between(0, 1)}});
      default:
        return add(pick({"Add", "Sub", "Mul", "Div", "Min", "Max"}), {number(), number()});
    }
  }

  ValueId condition() {
    if (random_.chance(0.1)) return add("Not", {add("Cast", {number()}, {{"to", int64_t{9}}})});
    if (random_.chance(0.1)) return add(pick({"And", "Or", "Xor"}), {condition(), condition()});
    return add(pick({"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}),
               {number(), number()});
  }

  ValueId make_tensor() {
    const ValueId x = tensor();
    const int64_t axis = random_.between(-1, 1);
    switch (random_.between(0, 10)) {
      case 0:
        return add("Slice", {x, bound(), bound(), constant({axis}),
                             constant({random_.pick<int64_t>({1, 1, 2, -1})})});
      case 1: {
        // Without allowzero, the shape of an empty tensor is knowingly approximate.
        const int64_t allow_zero = values_[x].size() == 0 || random_.chance(0.3) ? 1 : 0;
        return add("Reshape", {x, list(random_.between(2, 3))}, {{"allowzero", allow_zero}});
      }
      case 2:
        return add("Cast", {add("Range", {number(), number(), number()})}, {{"to", int64_t{1}}});
      case 3:
        return add("Pad", {x, list(2), constant(Tensor(DType::kFloat32, {})), constant({axis})});
      case 4:
        return add(pick({"Expand", "Tile"}), {x, list(values_[x].rank())});
      case 5:
        return add("ConstantOfShape", {list(3)});
      case 6:
        return add("MaxPool", {x},
                   {{"kernel_shape", Ints{random_.between(1, 3)}},
                    {"strides", Ints{random_.between(1, 3)}},
                    {"pads", Ints{random_.between(0, 1), random_.between(0, 1)}},
                    {"ceil_mode", random_.between(0, 1)}});
      case 7:
        return add("TopK", {x, number()}, {{"axis", axis}});
      case 8: {
        std::vector<ValueId> inputs = {add("Unsqueeze", {x, constant({-1})})};
        if (random_.chance(0.5)) inputs.push_back(number());
        return add("DFT", inputs,
                   {{"inverse", random_.between(0, 1)}, {"onesided", random_.between(0, 1)}});
      }
      default:
        return add(pick({"Add", "Concat", "MatMul"}), {x, tensor()}, {{"axis", axis}});
    }
  }

  std::string pick(const std::vector<std::string>& ops) { return random_.pick(ops); }
  ValueId tensor() { return random_.pick(tensors_); }
  ValueId number() {
    return random_.chance(0.35) ? constant({random_.between(-2, 4)}) : random_.pick(numbers_);
  }
  ValueId bound() {
    constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
    return random_.chance(0.25) ? constant({random_.chance(0.7) ? kEnd : -kEnd}) : number();
  }
  ValueId list(int64_t length) {
    std::vector<ValueId> parts = {constant(Ints())};
    while (length-- > 0) parts.push_back(number());
    return add("Concat", parts, {{"axis", int64_t{0}}});
  }
  ValueId constant(std::initializer_list<int64_t> numbers) { return constant(Ints(numbers)); }
  ValueId constant(const Ints& numbers) { return constant(ints_tensor(numbers)); }
  ValueId constant(const Tensor& value) {
    values_.push_back(value);
    return graph_.add_constant("c", value);
  }

  ValueId add(const std::string& op, const std::vector<ValueId>& inputs,
              const Attributes& attributes = {}) {
    std::vector<Tensor> operands;
    operands.reserve(inputs.size());
    for (const ValueId id : inputs) operands.push_back(values_[id]);
    Tensor result;
    try {
      result = evaluate(op, operands, attributes);
    } catch (const Error&) {
      throw Invalid();
    }
    const auto is_large = [](double x) { return std::abs(x) > 30; };
    if (result.size() > 500 || std::ranges::any_of(to_doubles(result), is_large)) throw Invalid();
    values_.push_back(result);
    const ValueId output = append_node(graph_, op, inputs, attributes);
    check(graph_[output].type.shape, result.shape());
    check(graph_[output].type.contents, to_ints(result));
    return output;
  }

  void check(const std::optional<Dims>& claims, const Ints& facts) {
    if (!claims) return;
    ASSERT_EQ(claims->size(), facts.size()) << to_text(graph_);
    for (size_t i = 0; i < facts.size(); ++i) {
      const double claim = Calculator((*claims)[i], sizes_).sum();
      if (std::isnan(claim)) continue;
      symbolic_claims_ += (*claims)[i].is_constant() ? 0 : 1;
      ASSERT_EQ(claim, facts[i]) << cat("{} with n={}, m={}, after\n{}", *claims, sizes_["n"],
                                        sizes_["m"], to_text(graph_));
    }
  }

  testing::Random random_;
  Sizes sizes_;
  Graph graph_;
  std::vector<Tensor> values_;    // By ValueId.
  std::vector<ValueId> numbers_;  // int64 vectors of one element.
  std::vector<ValueId> tensors_;
  int symbolic_claims_ = 0;
};

TEST(ShapeRules, AgreeWithEvaluation) {
  constexpr int kPrograms = 1000;
  int claims = 0;
  for (int seed = 0; seed < kPrograms && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Program program(seed);
    for (int step = 0; step < 25 && !HasFailure(); ++step) program.grow();
    claims += program.symbolic_claims();
  }
  // Rules that never claimed anything would be sound too.
  EXPECT_GT(claims, 10 * kPrograms);
}

}  // namespace
}  // namespace burnish
