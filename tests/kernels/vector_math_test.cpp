// The inner loops that other kernels call, against formulas in double.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <vector>

#include "base/thread_pool.h"
#include "cases/trial.h"
#include "kernels/simd/activation.h"
#include "kernels/simd/arithmetic.h"
#include "kernels/simd/softmax.h"

namespace burnish::testing {
namespace {

constexpr float kLargest = std::numeric_limits<float>::max();

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double gelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }
double gelu_tanh(double x) {
  return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

// What an error is relative to.
enum class Scale { kResult, kInput, kOne };

struct Function {
  const char* name;
  Activation::Kind activation;
  Unary unary;  // If it is no activation.
  double (*exact)(double);
  Scale scale;
  double tolerance;
  float at_minus_infinity;
  float at_infinity;

  std::vector<float> operator()(Isa isa, const std::vector<float>& x) const {
    const FlushDenormals mode;
    std::vector<float> y(x.size());
    const int64_t size = std::ssize(x);
    if (activation == Activation::kNone) {
      unary_fn(isa, unary)(x.data(), y.data(), size);
    } else {
      activate_fn(isa, activation)({activation}, x.data(), y.data(), 1, size, size);
    }
    return y;
  }
};

// x sigmoid(x) is -infinity times zero there, as in the reference.
constexpr float kUndefined = std::numeric_limits<float>::quiet_NaN();

const Function kFunctions[] = {
    {"exp", {}, Unary::kExp, std::exp, Scale::kResult, 3e-7, 0, kInfinity},
    {"erf", {}, Unary::kErf, std::erf, Scale::kResult, 5e-7, -1, 1},
    {"log", {}, Unary::kLog, std::log, Scale::kResult, 5e-7, kUndefined, kInfinity},
    {"sin", {}, Unary::kSin, std::sin, Scale::kOne, 3e-7, kUndefined, kUndefined},
    {"cos", {}, Unary::kCos, std::cos, Scale::kOne, 3e-7, kUndefined, kUndefined},
    {"atan", {}, Unary::kAtan, std::atan, Scale::kResult, 5e-7, -1.57079633f, 1.57079633f},
    {"softplus", {}, Unary::kSoftplus, softplus, Scale::kResult, 5e-7, 0, kInfinity},
    {"tanh", Activation::kTanh, {}, std::tanh, Scale::kResult, 5e-7, -1, 1},
    {"sigmoid", Activation::kSigmoid, {}, sigmoid, Scale::kOne, 2e-7, 0, 1},
    {"silu",
     Activation::kSilu,
     {},
     [](double x) { return x * sigmoid(x); },
     Scale::kInput,
     2e-7,
     kUndefined,
     kInfinity},
    {"gelu", Activation::kGelu, {}, gelu, Scale::kInput, 3e-7, 0, kInfinity},
    {"gelu_tanh", Activation::kGeluTanh, {}, gelu_tanh, Scale::kInput, 2e-7, kUndefined, kInfinity},
};

// Dense where the functions bend, and then through every binade.
std::vector<float> sweep() {
  std::vector<float> points;
  for (int i = 0; i < 20000; ++i) points.push_back(static_cast<float>(i) * 0.00061f);
  for (int i = 0; i < 5000; ++i) points.push_back(12 + static_cast<float>(i) * 0.0161f);
  for (int i = 0; i < 2000; ++i) points.push_back(static_cast<float>(1e-30 * std::pow(1.08, i)));
  points.push_back(kLargest);
  for (size_t i = points.size(); i-- > 0;) points.push_back(-points[i]);
  return points;
}

TEST(VectorMath, IsAccurateEverywhere) {
  // Results this small may be flushed.
  constexpr double kTiny = 2e-38;
  const std::vector<float> x = sweep();
  for (const Function& function : kFunctions) {
    for (const Isa isa : supported_isas()) {
      const std::vector<float> y = function(isa, x);
      for (size_t i = 0; i < x.size(); ++i) {
        const double want = function.exact(x[i]);
        if (want > kLargest && y[i] == kInfinity) continue;
        if (std::isnan(want) ? std::isnan(y[i]) : y[i] == want) continue;
        const double scale = function.scale == Scale::kResult  ? want
                             : function.scale == Scale::kInput ? x[i]
                                                               : 1;
        ASSERT_NEAR(y[i], want, function.tolerance * std::abs(scale) + kTiny)
            << cat("{}({}) on {}", function.name, x[i], isa);
      }
    }
  }
}

TEST(VectorMath, GivesExactLimitsAndKeepsNaN) {
  for (const Function& function : kFunctions) {
    for (const Isa isa : supported_isas()) {
      const std::vector<float> got =
          function(isa, {-kInfinity, kInfinity, kUndefined, -kUndefined, 0});
      const std::vector<float> want = {function.at_minus_infinity, function.at_infinity, kUndefined,
                                       kUndefined, static_cast<float>(function.exact(0))};
      EXPECT_EQ(worst_error(Tensor::of({5}, got), Tensor::of({5}, want)), 0)
          << cat("{} on {} gives {}", function.name, isa, got);
    }
  }
}

TEST(Activation, WorksInPlaceOnATileAndLeavesTheGapsAlone) {
  Random random(1);
  for (const Isa isa : supported_isas()) {
    for (const int64_t columns : tail_sizes()) {
      for (int64_t rows = 1; rows <= 14; ++rows) {
        const int64_t stride = columns + random.between(0, 3);
        Tensor got = random.floats({rows + 1, stride}, -4, -1);
        Tensor want = got.clone();
        for (int64_t row = 0; row < rows; ++row) {
          for (float& value : want.values<float>().subspan(row * stride, columns)) value *= 0.5f;
        }
        float* tile = got.values<float>().data();
        activate_fn(isa, Activation::kLeakyRelu)({Activation::kLeakyRelu, 0.5f}, tile, tile, rows,
                                                 columns, stride);
        ASSERT_EQ(worst_error(got, want), 0) << cat("{}x{} on {}", rows, columns, isa);
      }
    }
  }
}

// The logits are rounded to float, which is what makes a row of huge negative masks uniform.
Tensor masked_softmax(const Tensor& x, float scale, const std::vector<float>& mask) {
  std::vector<float> row(mask.size());
  for (size_t i = 0; i < row.size(); ++i) row[i] = scale * x.values<float>()[i] + mask[i];
  const double top = std::ranges::max(row);
  double sum = 0;
  for (const float logit : row) sum += std::exp(logit - top);
  for (float& logit : row) logit = static_cast<float>(std::exp(logit - top) / sum);
  return Tensor::of(x.shape(), row);
}

TEST(Softmax, ScalesAndMasksInPlace) {
  Random random(1);
  for (const Isa isa : supported_isas()) {
    for (const int64_t size : tail_sizes()) {
      for (const float hidden : {-kInfinity, -kLargest}) {
        for (const double share : {0.3, 1.0}) {
          std::vector<float> mask(size);
          for (float& entry : mask) entry = random.chance(share) ? hidden : 0.5f;
          Tensor got = random.floats({size}, -20, 20);
          const Tensor want = masked_softmax(got, 0.125f, mask);
          float* row = got.values<float>().data();
          softmax_fn(isa)(row, 0.125f, mask.data(), row, size);
          ASSERT_LE(worst_error(got, want), 1e-6) << cat("{} on {}", mask, isa);
          for (int64_t i = 0; i < size; ++i) ASSERT_EQ(row[i] == 0, want.values<float>()[i] == 0);
        }
      }
    }
  }
}

}  // namespace
}  // namespace burnish::testing
