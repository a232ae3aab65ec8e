#include "ir/dim.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>
#include <utility>

#include "base/error.h"

namespace burnish {
namespace {

// Beyond these an expression proves nothing useful, and could grow exponentially.
constexpr size_t kMaxTerms = 8;
constexpr size_t kMaxFactors = 16;
constexpr size_t kMaxDerivedName = 256;

struct Symbol {
  // All stand for sizes but kLost, a sum or product that was given up on, and may be negative.
  enum Kind : uint8_t { kNamed, kUnknown, kLost, kDerived, kMinimum, kBroadcast };

  Kind kind = kNamed;
  // Unambiguous, unlike the label: a user's symbol may well be called "n+1".
  std::string key;
  std::string label;
  std::vector<Dim> operands;  // Of a minimum or a broadcast.

  friend bool operator==(const Symbol& a, const Symbol& b) { return a.key == b.key; }
  friend std::strong_ordering operator<=>(const Symbol& a, const Symbol& b) {
    return a.key <=> b.key;
  }
};

using Monomial = std::vector<Symbol>;  // Sorted. Empty for the constant term.
using Polynomial = std::map<Monomial, int64_t>;

std::string spell(const Polynomial& polynomial, std::string Symbol::*field) {
  std::string text;
  for (auto term = polynomial.rbegin(); term != polynomial.rend(); ++term) {
    const auto& [monomial, coefficient] = *term;
    std::vector<std::string> factors;
    for (const Symbol& symbol : monomial) factors.push_back(symbol.*field);
    if (!text.empty() && coefficient > 0) text += '+';
    if (factors.empty() || (coefficient != 1 && coefficient != -1)) {
      factors.insert(factors.begin(), std::to_string(coefficient));
    } else if (coefficient == -1) {
      text += '-';
    }
    text += join(factors, "*");
  }
  return text.empty() ? "0" : text;
}

// Whether b - a is at least `margin` for any sizes.
bool exceeds(const Dim& b, const Dim& a, int64_t margin) {
  return (b - a - margin).is_nonnegative();
}

}  // namespace

struct Dim::Terms {
  Polynomial polynomial;

  static Polynomial of(const Dim& dim) {
    if (dim.terms_) return dim.terms_->polynomial;
    return dim.value_ == 0 ? Polynomial() : Polynomial{{{}, dim.value_}};
  }

  static Dim make(Polynomial polynomial) {
    std::erase_if(polynomial, [](const auto& term) { return term.second == 0; });
    if (polynomial.empty()) return 0;
    if (polynomial.rbegin()->first.empty()) return polynomial.begin()->second;
    if (polynomial.size() > kMaxTerms) return lost();
    Dim dim;
    dim.terms_ = std::make_shared<Terms>(Terms{std::move(polynomial)});
    return dim;
  }

  static Dim make(Symbol symbol) { return make(Polynomial{{{std::move(symbol)}, 1}}); }

  static Dim fresh(Symbol::Kind kind) {
    static std::atomic<uint64_t> serial;
    return make(Symbol{kind, cat("?{}", serial++), "?"});
  }

  static Dim lost() { return fresh(Symbol::kLost); }

  static const Symbol* lone_symbol(const Dim& dim) {
    if (!dim.terms_ || dim.terms_->polynomial.size() != 1) return nullptr;
    const auto& [monomial, coefficient] = *dim.terms_->polynomial.begin();
    return monomial.size() == 1 && coefficient == 1 ? monomial.data() : nullptr;
  }

  static std::string key(const Dim& dim) { return spell(of(dim), &Symbol::key); }

  // A symbol for `function` of `operands`.
  static Dim derive(std::string_view function, Dims operands,
                    Symbol::Kind kind = Symbol::kDerived) {
    std::vector<std::string> keys;
    std::ranges::transform(operands, std::back_inserter(keys), key);
    Symbol symbol = {kind, cat("{}({})", function, join(keys, ",")),
                     cat("{}({})", function, join(operands, ","))};
    if (kind != Symbol::kDerived) symbol.operands = std::move(operands);
    return symbol.key.size() > kMaxDerivedName ? unknown() : make(std::move(symbol));
  }

  // Sorted and without repeats, for functions to which neither matters.
  static Dims as_set(Dims operands) {
    std::ranges::sort(operands, {}, key);
    operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
    return operands;
  }

  static Dims broadcast_operands(const Dim& dim) {
    const Symbol* symbol = lone_symbol(dim);
    return symbol && symbol->kind == Symbol::kBroadcast ? symbol->operands : Dims{dim};
  }

  // Whether `dim` is min(size, limit) for a positive limit, and so is 1 whenever `size` is.
  static bool is_capped(const Dim& dim, const Dim& size) {
    const Symbol* symbol = lone_symbol(dim);
    if (!symbol || symbol->kind != Symbol::kMinimum) return false;
    const Dims& pair = symbol->operands;
    return (pair[0] == size && exceeds(pair[1], 0, 1)) ||
           (pair[1] == size && exceeds(pair[0], 0, 1));
  }
};

Dim Dim::symbol(std::string_view name) {
  return Terms::make(Symbol{Symbol::kNamed, cat("'{}'{}", name, name.size()), std::string(name)});
}

Dim Dim::unknown() { return Terms::fresh(Symbol::kUnknown); }

int64_t Dim::value() const {
  BURNISH_CHECK(is_constant());
  return value_;
}

std::optional<std::string> Dim::name() const {
  const Symbol* symbol = Terms::lone_symbol(*this);
  if (!symbol || symbol->kind != Symbol::kNamed) return std::nullopt;
  return symbol->label;
}

bool Dim::is_nonnegative() const {
  if (!terms_) return value_ >= 0;
  return std::ranges::all_of(terms_->polynomial, [](const auto& term) {
    const auto& [monomial, coefficient] = term;
    return coefficient > 0 && std::ranges::count(monomial, Symbol::kLost, &Symbol::kind) == 0;
  });
}

bool operator==(const Dim& a, const Dim& b) {
  if (!a.terms_ || !b.terms_) return a.terms_ == b.terms_ && a.value_ == b.value_;
  return a.terms_ == b.terms_ || a.terms_->polynomial == b.terms_->polynomial;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (int64_t sum = 0; a.is_constant() && b.is_constant()) {
    return __builtin_add_overflow(a.value_, b.value_, &sum) ? Dim::Terms::lost() : sum;
  }
  Polynomial sum = Dim::Terms::of(a);
  for (const auto& [monomial, coefficient] : Dim::Terms::of(b)) {
    int64_t& total = sum[monomial];
    if (__builtin_add_overflow(total, coefficient, &total)) return Dim::Terms::lost();
  }
  return Dim::Terms::make(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (int64_t result = 0; a.is_constant() && b.is_constant()) {
    return __builtin_mul_overflow(a.value_, b.value_, &result) ? Dim::Terms::lost() : result;
  }
  Polynomial result;
  for (const auto& [left, left_coefficient] : Dim::Terms::of(a)) {
    for (const auto& [right, right_coefficient] : Dim::Terms::of(b)) {
      Monomial monomial;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(monomial));
      int64_t& total = result[monomial];
      int64_t coefficient = 0;
      if (monomial.size() > kMaxFactors ||
          __builtin_mul_overflow(left_coefficient, right_coefficient, &coefficient) ||
          __builtin_add_overflow(total, coefficient, &total)) {
        return Dim::Terms::lost();
      }
    }
  }
  return Dim::Terms::make(std::move(result));
}

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  if (b == -1) return a * -1;
  if (a.is_constant() && b.is_constant()) {
    return a.value_ % b.value_ == 0 ? std::optional<Dim>(a.value_ / b.value_) : std::nullopt;
  }
  // Long division. Ordering monomials by degree first keeps the leading term of a product the
  // product of the leading terms.
  const auto leading = [](const Dim& dim) {
    const Polynomial terms = Dim::Terms::of(dim);
    return *std::max_element(terms.begin(), terms.end(), [](const auto& x, const auto& y) {
      return x.first.size() != y.first.size() ? x.first.size() < y.first.size() : x.first > y.first;
    });
  };
  const auto [divisor, scale] = leading(b);
  Dim quotient = 0;
  Dim rest = a;
  for (size_t step = 0; rest != 0; ++step) {
    const auto [monomial, coefficient] = leading(rest);
    const std::optional<Dim> factor = exact_div(Dim(coefficient), Dim(scale));
    if (step == kMaxTerms || !factor || !factor->is_constant() ||
        !std::includes(monomial.begin(), monomial.end(), divisor.begin(), divisor.end())) {
      return std::nullopt;
    }
    Monomial remaining;
    std::set_difference(monomial.begin(), monomial.end(), divisor.begin(), divisor.end(),
                        std::back_inserter(remaining));
    const Dim term = Dim::Terms::make(Polynomial{{remaining, factor->value_}});
    quotient = quotient + term;
    rest = rest - term * b;
  }
  return quotient;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) fail("a size is divided by zero");
  if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
  if (a.is_constant() && b.is_constant()) {
    return a.value_ / b.value_ - ((a.value_ < 0) != (b.value_ < 0) ? 1 : 0);
  }
  // (2n + 1) / 2 is n: only the constant term is left over.
  if (b.is_constant()) {
    const Dim constant = Dim::Terms::of(a)[{}];
    if (const auto quotient = exact_div(a - constant, b)) return *quotient + floor_div(constant, b);
  }
  return Dim::Terms::derive("div", {a, b});
}

Dim min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value_, b.value_);
  if (a == b || exceeds(b, a, 0)) return a;
  if (exceeds(a, b, 0)) return b;
  return Dim::Terms::derive("min", Dim::Terms::as_set({a, b}), Symbol::kMinimum);
}

Dim max(const Dim& a, const Dim& b) {
  const Dim least = min(a, b);
  if (least == a) return b;
  if (least == b) return a;
  return Dim::Terms::derive("max", Dim::Terms::as_set({a, b}));
}

std::optional<Dim> broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() && b.is_constant()) return std::nullopt;
  // The other is then 1 or the same, or the model fails when it is planned.
  if (a.is_constant()) return a;
  if (b.is_constant()) return b;
  // As when a table of positions, cut to a sentence's length, is added to the sentence.
  if (Dim::Terms::is_capped(b, a)) return a;
  if (Dim::Terms::is_capped(a, b)) return b;
  Dims operands = Dim::Terms::broadcast_operands(a);
  std::ranges::copy(Dim::Terms::broadcast_operands(b), std::back_inserter(operands));
  return Dim::Terms::derive("broadcast", Dim::Terms::as_set(operands), Symbol::kBroadcast);
}

std::string to_string(const Dim& dim) { return spell(Dim::Terms::of(dim), &Symbol::label); }

bool differ(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a != b;
  if (a == b) return false;
  return exceeds(a, b, 1) || exceeds(b, a, 1);
}

Dim product(const Dims& dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Dims to_dims(const std::vector<int64_t>& values) { return {values.begin(), values.end()}; }

std::optional<std::vector<int64_t>> to_constants(const Dims& dims) {
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) {
    if (!dim.is_constant()) return std::nullopt;
    values.push_back(dim.value());
  }
  return values;
}

}  // namespace burnish
