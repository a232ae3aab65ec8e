// Symbolic sizes against plain integers, and the 16-bit floats against their definition.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ir/dim.h"
#include "ir/elements.h"
#include "support/tensors.h"

namespace burnish {
namespace {

// An expression as a Dim, and its value for each of some choices of the symbols.
struct Expression {
  Dim dim;
  std::array<int64_t, 24> values;
};

// Nothing where the operation is not defined for some choice, or its result is no size.
using Value = std::optional<int64_t>;
Value if_size(int64_t value) { return value >= 0 ? Value(value) : std::nullopt; }

struct Operation {
  std::optional<Dim> (*symbolic)(const Dim&, const Dim&);
  Value (*plain)(int64_t, int64_t);
};

using D = const Dim&;
constexpr Operation kOperations[] = {
    {[](D a, D b) { return std::optional(a + b); }, [](auto a, auto b) { return Value(a + b); }},
    {[](D a, D b) { return std::optional(a - b); }, [](auto a, auto b) { return Value(a - b); }},
    {[](D a, D b) { return std::optional(a * b); }, [](auto a, auto b) { return Value(a * b); }},
    {[](D a, D b) { return std::optional(min(a, b)); },
     [](auto a, auto b) { return if_size(std::min(a, b)); }},
    {[](D a, D b) { return std::optional(max(a, b)); },
     [](auto a, auto b) { return if_size(std::max(a, b)); }},
    {[](D a, D b) { return std::optional(floor_div(a, b)); },
     [](auto a, auto b) { return a >= 0 && b > 0 ? Value(a / b) : std::nullopt; }},
    {[](D a, D b) { return broadcast(a, b); },
     [](auto a, auto b) { return a == b || b == 1 ? if_size(a)
                                 : a == 1         ? if_size(b)
                                                  : Value(); }},
};

std::optional<Expression> combine(const Operation& op, const Expression& a, const Expression& b) {
  Expression result = {};
  for (size_t i = 0; i < a.values.size(); ++i) {
    const Value value = op.plain(a.values[i], b.values[i]);
    if (!value || std::abs(*value) > 1000000) return std::nullopt;
    result.values[i] = *value;
  }
  result.dim = op.symbolic(a.dim, b.dim).value();
  return result;
}

std::vector<Expression> random_expressions(testing::Random& random, size_t count) {
  std::vector<Expression> pool;
  for (const int64_t number : {0, 1, 2, 3}) {
    pool.emplace_back(Expression{number, {}}).values.fill(number);
  }
  // "a+b" is a name, and must not be taken for the sum.
  for (const char* name : {"a", "b", "a+b"}) {
    pool.push_back({Dim::symbol(name), {}});
    for (int64_t& value : pool.back().values) value = random.between(0, 6);
  }
  while (pool.size() < count) {
    const Operation& op = kOperations[random.between(0, std::ssize(kOperations) - 1)];
    const Expression a = random.pick(pool);
    if (const auto result = combine(op, a, random.pick(pool))) pool.push_back(*result);
  }
  return pool;
}

// Whether all that Dim claims of `a` and `b` holds for every choice.
bool claims_hold(const Expression& a, const Expression& b) {
  const bool equal = a.dim == b.dim;
  const bool different = differ(a.dim, b.dim);
  const bool at_least = (a.dim - b.dim).is_nonnegative();
  const std::optional<Dim> quotient = exact_div(a.dim, b.dim);
  for (size_t i = 0; i < a.values.size(); ++i) {
    const int64_t x = a.values[i];
    const int64_t y = b.values[i];
    if (a.dim.is_constant() && a.dim.value() != x) return false;
    if ((equal && x != y) || (different && x == y) || (at_least && x < y)) return false;
    if (quotient && (y == 0 ? x != 0 : x % y != 0)) return false;
    if (quotient && quotient->is_constant() && quotient->value() * y != x) return false;
  }
  return true;
}

TEST(Dim, ClaimsOnlyWhatIntegersBearOut) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    testing::Random random(seed);
    const std::vector<Expression> pool = random_expressions(random, 45);
    for (const Expression& a : pool) {
      for (const Expression& b : pool) {
        ASSERT_TRUE(claims_hold(a, b)) << cat("seed {}: {} and {}", seed, a.dim, b.dim);
      }
    }
  }
}

TEST(Dim, ProvesWhatShapeRulesNeed) {
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  EXPECT_TRUE((n + m) * (n - m) == n * n - m * m);
  EXPECT_TRUE(exact_div(n * m * 384, n * 12) == m * 32);
  EXPECT_FALSE(exact_div(n + 1, Dim(2)));
  EXPECT_TRUE(floor_div(n * 2 + 1, 2) == n);
  EXPECT_TRUE(floor_div(n + 1, 2) == floor_div(1 + n, 2));
  EXPECT_TRUE(min(n, n + m) == n);
  EXPECT_TRUE(differ(n, n + 1));
  EXPECT_TRUE(broadcast(*broadcast(n, m), n) == broadcast(m, n));
  EXPECT_TRUE(broadcast(min(n, 512), n) == n);
  EXPECT_FALSE(broadcast(min(n, m), n) == n);  // Not if n is 1 and m is 0.
  EXPECT_FALSE(broadcast(Dim(2), Dim(3)));
  EXPECT_FALSE(Dim::unknown() == Dim::unknown());
}

TEST(Dim, OverflowAndSprawlBecomeUnknown) {
  EXPECT_FALSE((Dim(std::numeric_limits<int64_t>::max()) + 1).is_constant());
  EXPECT_FALSE((Dim(int64_t{1} << 62) * 4).is_constant());
  Dim size = Dim::symbol("n");
  EXPECT_FALSE((size * INT64_MIN * 2).is_nonnegative());
  for (int i = 0; i < 200; ++i) size = floor_div(size * (size + 1) + 1, size + 2);
  EXPECT_LT(to_string(size).size(), 4096);
}

// The magnitude that `bits` stand for. The first pattern past the finite ones gives the next step.
template <int kFractionBits>
double magnitude_of(int bits) {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  const int exponent = bits >> kFractionBits;
  const int steps = (bits & ((1 << kFractionBits) - 1)) + (exponent > 0 ? 1 << kFractionBits : 0);
  return std::ldexp(steps, std::max(exponent, 1) - kBias - kFractionBits);
}

template <class Half, int kFractionBits>
void check_every_pattern() {
  constexpr int kInfinite = 0x7fff >> kFractionBits << kFractionBits;
  for (int pattern = 0; pattern < 65536; ++pattern) {
    Half half;
    half.bits = pattern;
    const auto value = static_cast<float>(half);
    const int bits = pattern & 0x7fff;
    if (bits > kInfinite) {
      ASSERT_TRUE(std::isnan(value) && std::isnan(static_cast<float>(Half(value)))) << pattern;
      continue;
    }
    const double sign = pattern == bits ? 1 : -1;
    ASSERT_EQ(value, sign * (bits == kInfinite ? INFINITY : magnitude_of<kFractionBits>(bits)));
    ASSERT_EQ(Half(value).bits, pattern);
    if (bits == kInfinite) continue;

    const auto tie = static_cast<float>(
        sign * (magnitude_of<kFractionBits>(bits) + magnitude_of<kFractionBits>(bits + 1)) / 2);
    ASSERT_EQ(Half(std::nextafter(tie, 0.0F)).bits, pattern);
    ASSERT_EQ(Half(tie).bits, pattern + pattern % 2);
    ASSERT_EQ(Half(std::nextafter(tie, tie * INFINITY)).bits, pattern + 1);
  }
}

TEST(Float16, ConvertsAndRoundsEveryPattern) { check_every_pattern<Float16, 10>(); }
TEST(BFloat16, ConvertsAndRoundsEveryPattern) { check_every_pattern<BFloat16, 7>(); }

TEST(Elements, CastsSaturate) {
  const Tensor floats = Tensor::of<float>({5}, {NAN, -1e30F, INFINITY, -1.9F, 127.5F});
  EXPECT_EQ(to_ints(converted(floats, DType::kInt8)), (Ints{0, -128, 127, -1, 127}));
  EXPECT_EQ(to_ints(floats), (Ints{0, INT64_MIN, INT64_MAX, -1, 127}));
}

TEST(Elements, RelativeErrorHidesNothing) {
  const auto error = [](float a, float b, float want_a, float want_b) {
    return relative_error(Tensor::of<float>({2}, {a, b}), Tensor::of<float>({2}, {want_a, want_b}));
  };
  EXPECT_DOUBLE_EQ(error(3, 5, 3, 4), 0.2);
  EXPECT_EQ(error(NAN, INFINITY, NAN, INFINITY), 0);
  EXPECT_EQ(error(NAN, 1, 1, 1), INFINITY);
  EXPECT_EQ(error(1, 0, 0, 0), INFINITY);
}

}  // namespace
}  // namespace burnish
