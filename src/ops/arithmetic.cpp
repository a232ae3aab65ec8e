// Arithmetic on two or more broadcast tensors. Integers wrap around.
#include <cmath>

#include "ops/binary.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

struct Add {
  template <class T>
  static T apply(T a, T b) {
    return plus(a, b);
  }
  static std::optional<Dim> follow(const Dim& a, const Dim& b) { return exact_sum(a, b); }
};

struct Sub {
  template <class T>
  static T apply(T a, T b) {
    return minus(a, b);
  }
  static std::optional<Dim> follow(const Dim& a, const Dim& b) { return exact_difference(a, b); }
};

struct Mul {
  template <class T>
  static T apply(T a, T b) {
    return times(a, b);
  }
  static std::optional<Dim> follow(const Dim& a, const Dim& b) { return exact_product(a, b); }
};

// Integers truncate towards zero.
struct Div {
  template <class T>
  static T apply(T a, T b) {
    if (std::is_integral_v<T> && b == 0) fail("an integer is divided by zero");
    // The lowest integer's quotient would trap.
    if (std::is_same_v<T, int64_t> && b == static_cast<T>(-1)) return minus<T>(0, a);
    return a / b;
  }
  static std::optional<Dim> follow(const Dim& a, const Dim& b) {
    return a.is_nonnegative() && b.is_nonnegative() ? floor_div(a, b) : exact_div(a, b);
  }
};

// With the sign of the dividend, as in C.
struct TruncatedMod {
  template <class T>
  static T apply(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return minus(a, times(Div::apply(a, b), b));
    } else {
      return std::fmod(a, b);
    }
  }
  // Wherever a quotient follows, truncating and flooring agree.
  static std::optional<Dim> follow(const Dim& a, const Dim& b) {
    const std::optional<Dim> quotient = Div::follow(a, b);
    const std::optional<Dim> whole = quotient ? exact_product(*quotient, b) : std::nullopt;
    return whole ? exact_difference(a, *whole) : std::nullopt;
  }
};

// With the sign of the divisor, as in Python.
struct FlooredMod : TruncatedMod {
  template <class T>
  static T apply(T a, T b) {
    const T rest = TruncatedMod::apply(a, b);
    return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
  }
  // By a positive number it is never negative, so a new symbol can stand for it.
  static std::optional<Dim> follow(const Dim& a, const Dim& b) {
    const std::optional<Dim> rest = TruncatedMod::follow(a, b);
    return rest || !(b - 1).is_nonnegative() ? rest : Dim::unknown();
  }
};

struct Pow : Opaque {
  template <class T>
  static T apply(T base, T exponent) {
    if constexpr (std::is_integral_v<T>) {
      T power = 1;
      // A negative power is that of the truncated reciprocal: 1, -1 or 0, so only parity counts.
      if (std::cmp_less(exponent, 0)) base = Div::apply<T>(1, base);
      for (uint64_t bits = exponent; bits != 0; bits >>= 1, base = times(base, base)) {
        if (bits & 1) power = times(power, base);
      }
      return power;
    } else {
      return std::pow(base, exponent);
    }
  }
};

// A new symbol may stand for a minimum or a maximum only if that is never negative.
struct Min {
  template <class T>
  static T apply(T a, T b) {
    return least(a, b);
  }
  static std::optional<Dim> follow(const Dim& a, const Dim& b) {
    const Dim result = min(a, b);
    const bool sound = result == a || result == b || (a.is_nonnegative() && b.is_nonnegative());
    return sound ? std::optional(result) : std::nullopt;
  }
};

struct Max {
  template <class T>
  static T apply(T a, T b) {
    return greatest(a, b);
  }
  static std::optional<Dim> follow(const Dim& a, const Dim& b) {
    const Dim result = max(a, b);
    const bool sound = result == a || result == b || a.is_nonnegative() || b.is_nonnegative();
    return sound ? std::optional(result) : std::nullopt;
  }
};

struct PRelu : Opaque {
  template <class T>
  static T apply(T x, T slope) {
    return x < T{} ? times(x, slope) : x;
  }
};

template <class F>
void infer_arithmetic(const Inference& in) {
  infer_binary(in, common_dtype(in, Accepts::kNumbers), kBinary<F>);
}

const BinaryFunction& mod_function(const Attributes& attributes) {
  return read_flag(attributes, "fmod") ? kBinary<TruncatedMod> : kBinary<FlooredMod>;
}

void infer_mod(const Inference& in) {
  infer_binary(in, common_dtype(in, Accepts::kNumbers), mod_function(in.attributes()));
}

void evaluate_mod(const Evaluation& run) { evaluate_binary(run, mod_function(run.attributes())); }

void infer_pow(const Inference& in) {
  if (!is_float(in[0].dtype)) expect_dtype(in, 0, Accepts::kIndices);
  expect_dtype(in, 1, Accepts::kNumbers);
  infer_binary(in, in[0].dtype, kBinary<Pow>);
}

void infer_prelu(const Inference& in) {
  if (in[0].shape) expect_broadcasts_to(in, 1, *in[0].shape);
  in.outputs[0] = {common_dtype(in, Accepts::kNumbers), in[0].shape};
}

template <class F>
constexpr Op arithmetic(std::string_view name, Arity inputs = {2, 2}) {
  return {name, inputs, {}, OpKind::kElementwise, 0, infer_arithmetic<F>, evaluate_with<F>};
}

constexpr Op kArithmeticOps[] = {
    arithmetic<Add>("Add"),
    arithmetic<Sub>("Sub"),
    arithmetic<Mul>("Mul"),
    arithmetic<Div>("Div"),
    arithmetic<Add>("Sum", {1, kVariadic}),
    arithmetic<Min>("Min", {1, kVariadic}),
    arithmetic<Max>("Max", {1, kVariadic}),
    {"Mod", {2, 2}, {}, OpKind::kElementwise, 0, infer_mod, evaluate_mod},
    {"Pow", {2, 2}, {}, OpKind::kElementwise, 0, infer_pow, evaluate_with<Pow>},
    {"PRelu", {2, 2}, {}, OpKind::kElementwise, 0, infer_prelu, evaluate_with<PRelu>},
};

}  // namespace

const BinaryFunction* find_reduction(std::string_view name) {
  if (name == "add") return &kBinary<Add>;
  if (name == "mul") return &kBinary<Mul>;
  if (name == "min") return &kBinary<Min>;
  return name == "max" ? &kBinary<Max> : nullptr;
}

std::span<const Op> arithmetic_ops() { return kArithmeticOps; }

}  // namespace burnish
