// Functions of one element: mathematics, activations and conversion.
#include <cmath>
#include <numbers>
#include <string>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

template <Accepts kAccepts>
void infer_same(const Inference& in) {
  in.outputs[0] = {expect_dtype(in, 0, kAccepts), in[0].shape};
}

template <class T, class Function>
void transform(const Evaluation& run, Function function) {
  std::vector<T> values = load<T>(run[0]);
  for (T& value : values) value = function(value);
  store(values, run.outputs[0]);
}

// Plain functions of floats.

using Real = double (*)(double);

double reciprocal(double x) { return 1 / x; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double softplus(double x) { return greatest(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double clip_to_unit(double x) { return least(greatest(x, 0.0), 1.0); }
double hard_swish(double x) { return x * clip_to_unit(x / 6 + 0.5); }
double is_nan(double x) { return std::isnan(x) ? 1 : 0; }

template <Real kFunction>
void evaluate_real(const Evaluation& run) {
  transform<double, Real>(run, kFunction);
}

template <Real kFunction>
constexpr Op real(std::string_view name) {
  return {name,
          {},
          {},
          OpKind::kElementwise,
          0,
          infer_same<Accepts::kFloats>,
          evaluate_real<kFunction>};
}

// Functions of floats that attributes configure. Making one checks them.

struct LeakyRelu {
  explicit LeakyRelu(const Attributes& attributes) : alpha(attributes.get<float>("alpha", 0.01F)) {}
  double operator()(double x) const { return x < 0 ? alpha * x : x; }

  double alpha;
};

struct HardSigmoid {
  explicit HardSigmoid(const Attributes& attributes)
      : alpha(attributes.get<float>("alpha", 0.2F)), beta(attributes.get<float>("beta", 0.5F)) {}
  double operator()(double x) const { return clip_to_unit(alpha * x + beta); }

  double alpha;
  double beta;
};

struct Gelu {
  explicit Gelu(const Attributes& attributes) {
    const auto form = attributes.get<std::string>("approximate", "none");
    if (form != "none" && form != "tanh") fail("approximate is '{}', expected none or tanh", form);
    exact = form == "none";
  }
  double operator()(double x) const {
    if (exact) return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  }

  bool exact = true;
};

struct IsInf {
  explicit IsInf(const Attributes& attributes)
      : negative(read_flag(attributes, "detect_negative", true)),
        positive(read_flag(attributes, "detect_positive", true)) {}
  double operator()(double x) const {
    return std::isinf(x) && (x < 0 ? negative : positive) ? 1 : 0;
  }

  bool negative;
  bool positive;
};

void infer_test(const Inference& in) {
  expect_dtype(in, 0, Accepts::kFloats);
  in.outputs[0] = {DType::kBool, in[0].shape};
}

template <class F, void (*kRule)(const Inference&) = infer_same<Accepts::kFloats>>
constexpr Op configured(std::string_view name) {
  const auto infer = [](const Inference& in) {
    static_cast<void>(F(in.attributes()));
    kRule(in);
  };
  const auto evaluate = [](const Evaluation& run) { transform<double>(run, F(run.attributes())); };
  return {name, {}, {}, OpKind::kElementwise, 0, infer, evaluate};
}

// Functions of floats and integers alike.

struct Neg {
  template <class T>
  T operator()(T x) const {
    return static_cast<T>(-wrapping(x));
  }
};

struct Abs {
  template <class T>
  T operator()(T x) const {
    return x > 0 ? x : minus<T>(0, x);
  }
};

struct Sign {
  template <class T>
  T operator()(T x) const {
    if (x > 0) return 1;
    return x < T{} ? static_cast<T>(-1) : x;
  }
};

struct Relu {
  template <class T>
  T operator()(T x) const {
    return greatest<T>(x, 0);
  }
};

template <class F>
void evaluate_number(const Evaluation& run) {
  visit_wide(run[0].dtype(), [&]<class T>(T) { transform<T>(run, F()); });
}

template <class F>
constexpr Op number(std::string_view name) {
  return {name, {}, {}, OpKind::kElementwise, 0, infer_same<Accepts::kNumbers>, evaluate_number<F>};
}

// The input's contents under `function`, if it gives something for each.
std::optional<Dims> follow(const Inference& in, std::optional<Dim> (*function)(const Dim&)) {
  if (!in[0].contents) return std::nullopt;
  Dims contents;
  for (const Dim& element : *in[0].contents) {
    const std::optional<Dim> result = function(element);
    if (!result) return std::nullopt;
    contents.push_back(*result);
  }
  return contents;
}

void infer_neg(const Inference& in) {
  infer_same<Accepts::kNumbers>(in);
  in.outputs[0].contents = follow(in, [](const Dim& x) { return exact_difference(0, x); });
}

void infer_clip(const Inference& in) {
  infer_same<Accepts::kNumbers>(in);
  expect_scalar(in, 1, in[0].dtype);
  expect_scalar(in, 2, in[0].dtype);
}

void evaluate_clip(const Evaluation& run) {
  visit_wide(run[0].dtype(), [&]<class T>(T) {
    const T low = run.has(1) ? load<T>(run[1])[0] : 0;
    const T high = run.has(2) ? load<T>(run[2])[0] : 0;
    transform<T>(run, [&](T x) {
      if (run.has(1) && x < low) x = low;
      return run.has(2) && x > high ? high : x;
    });
  });
}

std::optional<Dim> truth(const Dim& x) {
  if (x == 0) return 0;
  return differ(x, 0) ? std::optional<Dim>(1) : std::nullopt;
}

// A symbolic size is taken to fit in 32 bits where the model says so.
void infer_cast(const Inference& in) {
  const int64_t number = in.attributes().get<int64_t>("to");
  const std::optional<DType> dtype = dtype_from_number(number);
  if (!dtype) unsupported("casts to ONNX element type {} are not supported", number);
  in.outputs[0] = {*dtype, in[0].shape, dtype == DType::kBool ? follow(in, truth) : in[0].contents};
}

void evaluate_cast(const Evaluation& run) { convert(run[0], run.outputs[0]); }

constexpr Op kUnaryOps[] = {
    real<::sqrt>("Sqrt"),
    real<reciprocal>("Reciprocal"),
    real<::exp>("Exp"),
    real<::log>("Log"),
    real<::erf>("Erf"),
    real<::tanh>("Tanh"),
    real<::sin>("Sin"),
    real<::cos>("Cos"),
    real<::tan>("Tan"),
    real<::asin>("Asin"),
    real<::acos>("Acos"),
    real<::atan>("Atan"),
    real<::sinh>("Sinh"),
    real<::cosh>("Cosh"),
    real<::asinh>("Asinh"),
    real<::acosh>("Acosh"),
    real<::atanh>("Atanh"),
    real<::expm1>("Expm1"),
    real<::log1p>("Log1p"),
    real<::floor>("Floor"),
    real<::ceil>("Ceil"),
    real<::nearbyint>("Round"),
    real<sigmoid>("Sigmoid"),
    real<silu>("Silu"),
    real<softplus>("Softplus"),
    real<hard_swish>("HardSwish"),
    configured<LeakyRelu>("LeakyRelu"),
    configured<HardSigmoid>("HardSigmoid"),
    configured<Gelu>("Gelu"),
    configured<IsInf, infer_test>("IsInf"),
    number<Abs>("Abs"),
    number<Sign>("Sign"),
    number<Relu>("Relu"),
    {"Neg", {}, {}, OpKind::kElementwise, 0, infer_neg, evaluate_number<Neg>},
    {"IsNaN", {}, {}, OpKind::kElementwise, 0, infer_test, evaluate_real<is_nan>},
    {"Clip", {1, 3}, {}, OpKind::kElementwise, 0, infer_clip, evaluate_clip},
    {"Cast", {}, {}, OpKind::kElementwise, 0, infer_cast, evaluate_cast},
};

}  // namespace

std::span<const Op> unary_ops() { return kUnaryOps; }

}  // namespace burnish
