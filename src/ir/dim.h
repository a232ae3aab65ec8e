// Sizes that may be unknown until a model runs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

// An integer polynomial over symbols, such as `12*batch*length`. A symbol stands for a size, so it
// is never negative. What a polynomial cannot express (an inexact quotient, a minimum) becomes a
// symbol named after the expression, so that the same computation gives equal results.
//
// Dims are only compared, never evaluated: plans run the shape rules again on numbers.
class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}  // NOLINT(google-explicit-constructor)

  static Dim symbol(std::string_view name);
  // A new symbol, equal only to its copies. Arithmetic that overflows or sprawls gives one too.
  static Dim unknown();

  bool is_constant() const { return !terms_; }
  // Requires is_constant().
  int64_t value() const;
  // The name, if this is a lone symbol made by symbol().
  std::optional<std::string> name() const;
  // Whether this is at least zero for any sizes.
  bool is_nonnegative() const;

  // Equal for any sizes. Dims that compare unequal may still turn out the same.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // a / b, if that is a polynomial with integer coefficients.
  friend std::optional<Dim> exact_div(const Dim& a, const Dim& b);
  // For results that are sizes. Throws if `b` is the constant zero.
  friend Dim floor_div(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  // The size that `a` and `b` broadcast to, or nothing if they cannot.
  friend std::optional<Dim> broadcast(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

 private:
  struct Terms;

  int64_t value_ = 0;
  std::shared_ptr<const Terms> terms_;
};

using Dims = std::vector<Dim>;

// Whether `a` and `b` are unequal for any sizes.
bool differ(const Dim& a, const Dim& b);
Dim product(const Dims& dims);
Dims to_dims(const std::vector<int64_t>& values);
// The numbers, if every dim is constant.
std::optional<std::vector<int64_t>> to_constants(const Dims& dims);

}  // namespace burnish
