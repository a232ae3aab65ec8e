#include <limits>

#include "cases/case.h"

namespace burnish::testing {
namespace {

// A few roundings.
constexpr double kCloseElement = 5e-7;

Data extremes() { return reals(-6, 6, {kNaN, kInfinity, -kInfinity, 0, -0.0f}); }

void add_unary(Cases& cases, Random& random) {
  const std::string bounds = "const low: float32[] = [-1]\nconst high: float32[] = [2.5]\n" +
                             input("a", {}) + input("b", {});
  const auto add = [&](std::string_view node, double tolerance, const Data& data) {
    for (const int64_t size : {int64_t{13}, random.between(17, 200), random.between(400, 900)}) {
      cases.push_back({cat("{}{}{}", bounds, input("x", {size}), node), data, tolerance});
    }
  };
  for (const char* node :
       {"Relu(x)", "Clip(x, low, high)", "Clip(x, high, low)", "Clip(x, _, high)", "Clip(x, a, b)",
        "Clip(x, b, a)", "Clip(x, a)", "Clip(x, _, b)", "LeakyRelu(x) {alpha=1.5}", "Neg(x)",
        "Abs(x)", "Sqrt(x)", "Reciprocal(x)", "Floor(x)", "Ceil(x)", "Round(x)", "Sign(x)"}) {
    add(cat("y = {}", node), 0, extremes());
  }
  for (const char* op :
       {"HardSigmoid", "HardSwish", "Sigmoid", "Silu", "Tanh", "Exp", "Erf", "Log", "Sin", "Cos",
        "Softplus", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Expm1", "Log1p"}) {
    add(cat("y = {}(x)", op), kCloseElement, extremes());
  }
  for (const char* op : {"Floor", "Ceil", "Round"}) {
    add(cat("y = {}(x)", op), 0, reals(-2, 2, {0.5f, 2.5f, -1.5f, 0.49999997f, 8388609, -3e38f}));
  }
  for (const char* form : {"none", "tanh"}) {
    add(cat("y = Gelu(x) {{approximate=\"{}\"}}", form), kCloseElement,
        reals(-6, 6, {kNaN, kInfinity}));
  }
  for (const char* exponent : {"float32[] = [2]", "int64[] = [3]", "float32[1,1] = [0.5]",
                               "float32[] = [1]", "float32[] = [-1]"}) {
    add(cat("const e: {}\ny = Pow(x, e)", exponent), kCloseElement, extremes());
  }
  for (const char* exponent : {"high", "a"})
    add(cat("y = Pow(x, {})", exponent), kCloseElement, extremes());
  for (const int64_t size : tail_sizes()) {
    cases.push_back({input("x", {size}) + "y = Relu(x)"});
    cases.push_back({input("x", {size}) + "y = Neg(x)"});
  }
}

// `shape` with some sizes turned to one, and perhaps without its leading axes.
Shape thinned(Random& random, Shape shape) {
  for (int64_t& size : shape) size = random.chance(0.35) ? 1 : size;
  if (random.chance(0.3))
    shape.erase(shape.begin(), shape.begin() + random.between(0, shape.size()));
  return shape;
}

Shape result_shape(Random& random) {
  Shape shape = random_shape(random, random.between(0, 3), 4);
  shape.push_back(random.between(1, 40));
  return shape;
}

std::string binary(std::string_view op, const Shape& a, const Shape& b,
                   DType dtype = DType::kFloat32) {
  return cat("{}{}y = {}(a, b)", input("a", a, dtype), input("b", b, dtype), op);
}

std::string random_binary(Random& random, std::string_view op, DType dtype) {
  const Shape shape = result_shape(random);
  const Shape a = op == "PRelu" ? shape : thinned(random, shape);
  return binary(op, a, thinned(random, shape), dtype);
}

void add_binary(Cases& cases, Random& random) {
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Min", "Max", "PRelu"}) {
    cases.push_back({binary(op, {}, {}), reals(-6, 6)});
    for (int i = 0; i < 12; ++i) {
      cases.push_back(
          {random_binary(random, op, DType::kFloat32), i % 2 ? extremes() : reals(-6, 6)});
    }
  }
  for (const int64_t size : tail_sizes()) {
    cases.push_back({binary("Mul", {2, 3, 3, size}, {2, 1, 1, size})});
    cases.push_back({binary("Sub", {5, 1}, {5, size})});
  }
  // Rows so long that threads share them.
  cases.push_back({binary("Sub", {3, 1100}, {1100})});
  cases.push_back({binary("Sub", {3, 1100}, {3, 1})});
}

void add_typed(Cases& cases, Random& random) {
  using enum DType;
  const std::vector<DType> types = {kFloat32, kInt64, kInt32, kUint8, kBool};
  for (const DType type : types) {
    for (const DType to : types) {
      cases.push_back(
          {cat("{}y = Cast(x) {{to={}}}", input("x", {67}, type), static_cast<int>(to)),
           reals(-300, 300, {kNaN, kInfinity, -kInfinity, 0, 0.5f, 0x1p31f, -0x1p63f})});
    }
    for (int i = 0; i < 6; ++i) {
      const Shape shape = result_shape(random);
      std::string text = input("c", thinned(random, shape), kBool);
      for (const char* name : {"a", "b"}) text += input(name, thinned(random, shape), type);
      cases.push_back({text + "y = Where(c, a, b)"});
    }
    for (const char* op : {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) {
      if (type == kBool && op != std::string_view("Equal")) continue;
      cases.push_back({random_binary(random, op, type), {.specials = {kNaN}}});
    }
  }
  for (const char* nodes : {"y = Where(c, a, b)", "y = Where(c, b, a)"}) {
    cases.push_back(
        {cat("input c: bool[5,7,1] input a: float32[5,7,300] input b: float32[7,1] {}", nodes)});
  }
  for (int i = 0; i < 3; ++i) {
    for (const char* op : {"And", "Or", "Xor"}) cases.push_back({random_binary(random, op, kBool)});
    for (const char* op : {"Add", "Sub", "Mul", "Min", "Max"}) {
      cases.push_back(
          {random_binary(random, op, i ? kInt64 : kInt32), {.low = -2e9f, .high = 2e9f}});
    }
  }
  for (const char* node : {"Div(x, d)", "Mod(x, d)", "Mod(x, d) {fmod=1}"}) {
    const std::string x = input("x", {40, 3}, kInt64);
    cases.push_back({x + list("d", {1, 7, 10}) + "y = " + node, {.low = -99, .high = 99}});
    cases.push_back({.text = x + list("d", {1, -1, 2}) + "y = " + node, .declined = true});
  }
  cases.push_back({input("x", {67}, kBool) + "y = Not(x)"});
  cases.push_back({input("x", {67}) + "y = IsNaN(x)", extremes()});
  cases.push_back({binary("Less", {3, 1100}, {3, 1}, kInt64)});
}

void add_timed_elementwise(Cases& cases) {
  for (const char* op : {"Relu", "Silu", "Gelu", "Erf"}) {
    cases.push_back(
        {cat("{}y = {}(x)", input("x", {128, 384}), op), reals(-6, 6), kCloseElement, op});
  }
  const Shape scores = {12, 128, 128};
  cases.insert(cases.end(),
               {{.text = binary("Add", {128, 384}, {128, 384}), .name = "residual"},
                {.text = binary("Mul", {1, 112, 112, 32}, {1, 1, 1, 32}), .name = "excite"},
                {.text = binary("Sub", {1, 224, 224, 3}, {3}), .name = "center_image"},
                {.text = input("x", scores) + "y = IsNaN(x)", .name = "find_nan"},
                {.text = input("c", scores, DType::kBool) + input("a", {}) + input("b", scores) +
                         "y = Where(c, a, b)",
                 .name = "mask_scores"}});
}

}  // namespace

Cases elementwise_cases(Random& random) {
  Cases cases;
  add_unary(cases, random);
  add_binary(cases, random);
  add_typed(cases, random);
  add_timed_elementwise(cases);
  return cases;
}

}  // namespace burnish::testing
