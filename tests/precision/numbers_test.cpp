// Statistics, ranges and the search, against plain computations on the same data.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "precision/ranges.h"
#include "precision/restore.h"
#include "precision/weights.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using testing::Random;

// Laplace's distribution, whose tails are as heavy as those of real activations.
Tensor heavy_tailed(Random& random, const Shape& shape) {
  Tensor tensor = random.floats(shape);
  for (float& x : tensor.values<float>()) x = std::copysign(std::log(std::abs(x) + 1e-9F), x);
  return tensor;
}

Distribution observed(std::span<const Tensor> samples, int axis = -1) {
  Observer observer(samples[0].shape()[axis < 0 ? samples[0].rank() - 1 : axis], axis);
  for (const Tensor& sample : samples) observer.add(sample);
  return observer.distribution();
}

double squared_error(std::span<const Tensor> samples, Grid grid) {
  double sum = 0;
  for (const Tensor& sample : samples) {
    for (const double x : sample.values<float>()) {
      const double level = std::clamp(std::nearbyint(x / grid.scale) + grid.zero, 0.0, 255.0);
      sum += std::pow((level - grid.zero) * grid.scale - x, 2);
    }
  }
  return sum;
}

TEST(Observer, GathersEachChannelOverAllSamples) {
  const Tensor samples[] = {Tensor::of<float>({1, 2, 2}, {1, 0, -4, -2}),
                            Tensor::of<float>({1, 2, 2}, {3, 0, -2, 0})};
  Distribution seen = observed(samples, 1);
  seen.divide(std::vector<float>{1, 2});
  const Distribution::Channel& first = seen.channels[0];
  const Distribution::Channel& second = seen.channels[1];
  EXPECT_THAT((std::vector{first.low, first.high, first.feared_high, first.mean, first.variance,
                           first.density}),
              ::testing::ElementsAre(0, 3, 5, 1, 1.5, 0.5));
  EXPECT_THAT((std::vector{second.low, second.high, second.feared_low, second.mean, second.variance,
                           second.density}),
              ::testing::ElementsAre(-2, 0, -3, -1, 0.5, 0.75));
}

TEST(Observer, NoticesWhatNoRangeHolds) {
  for (const float value : {std::numeric_limits<float>::infinity(), -3e38F, std::nanf("")}) {
    Observer observer(1, -1);
    observer.add(Tensor::of<float>({2, 1}, {1, value}));
    EXPECT_FALSE(observer.is_finite()) << value;
  }
}

TEST(Ranges, EachMethodDoesWhatItsNameSays) {
  for (int seed = 0; seed < 3; ++seed) {
    Random random(seed);
    const Tensor samples[] = {heavy_tailed(random, {300'000, 1})};
    const Distribution seen = observed(samples);
    const auto grid_by = [&](Calibration method) {
      return choose_grid(seen, std::vector{1.0}, method);
    };
    const auto cut_off = [&](Grid grid) {
      return std::ranges::count_if(samples[0].values<float>(), [&](float x) {
        return std::abs(x / grid.scale + static_cast<float>(grid.zero) - 127.5F) > 128;
      });
    };
    const auto [low, high] = std::ranges::minmax(samples[0].values<float>());
    EXPECT_FLOAT_EQ(grid_by(Calibration::kMinMax).scale, (high - low) / 255);
    EXPECT_THAT(cut_off(grid_by(Calibration::kPercentile)),
                ::testing::AllOf(::testing::Ge(2), ::testing::Le(14)));

    double least = squared_error(samples, grid_by(Calibration::kMinMax));
    for (int reach = 6; reach < 14; ++reach) {
      least = std::min(least, squared_error(samples, {static_cast<float>(reach) / 128, 128}));
    }
    EXPECT_LT(squared_error(samples, grid_by(Calibration::kMse)), 1.05 * least);
  }
}

TEST(Ranges, AreUsableForATensorOfZeros) {
  const Tensor samples[] = {Tensor(DType::kFloat32, {4, 1})};
  for (const auto method : {Calibration::kMse, Calibration::kMinMax, Calibration::kPercentile}) {
    EXPECT_EQ(choose_grid(observed(samples), std::vector{1.0}, method).scale, 1);
  }
}

TEST(Weights, StayWideIfFloat16WouldLoseThem) {
  EXPECT_TRUE(fits_half(Tensor::of<float>({2}, {65504, 1e-9F})));
  EXPECT_FALSE(fits_half(Tensor::of<float>({2}, {7e4F, 1})));
  EXPECT_FALSE(fits_half(Tensor::of<float>({2}, {1e-6F, -2e-6F})));
}

// Suspects whose squared errors add up.
struct Court {
  std::vector<bool> judge(int trials) {
    const auto error = [&](const std::vector<bool>& lowered) {
      ++builds;
      double sum = 0;
      for (size_t i = 0; i < harm.size(); ++i) sum += lowered[i] ? harm[i] : 0;
      return std::sqrt(sum);
    };
    const auto accepts = [&](const std::vector<bool>& lowered) { return error(lowered) <= 1; };
    std::vector<bool> lowered = acquit(std::vector<Suspect>(harm.size()), {error, accepts, trials});
    EXPECT_TRUE(accepts(lowered));
    return lowered;
  }

  std::vector<double> harm;
  int builds = 0;
};

TEST(Search, FindsAFewCulpritsAmongManyInFewBuilds) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    Court court = {std::vector(72, 0.003)};
    std::vector<bool> innocent(72, true);
    for (const double harm : {5.0, std::numeric_limits<double>::infinity()}) {
      const int64_t culprit = random.between(0, 71);
      court.harm[culprit] = harm;
      innocent[culprit] = false;
    }
    EXPECT_EQ(court.judge(25), innocent) << seed;
    EXPECT_LE(court.builds, 40);
  }
}

TEST(Search, CallsFragileOnlyWhatIsHarmfulAndCheap) {
  // Each layer is 2% of the work, unless `culprits` is given more.
  const auto fragile = [](double background, double harm, size_t culprits, double work) {
    std::vector<double> harms(50, background);
    std::vector<Suspect> suspects(50, {1, 0.02});
    for (size_t i = 3; i < 3 + culprits; ++i) {
      harms[i] = harm;
      suspects[i].worth = work;
    }
    int builds = 0;
    const auto error = [&](const std::vector<bool>& lowered) {
      ++builds;
      return std::sqrt(std::inner_product(harms.begin(), harms.end(), lowered.begin(), 0.0));
    };
    std::vector<size_t> found = find_fragile(suspects, {error, {}, 25});
    std::ranges::sort(found);
    return std::pair(found, builds);
  };
  using Layers = std::vector<size_t>;
  EXPECT_EQ(fragile(0.001, 0.2, 2, 0.02).first, (Layers{3, 4}));
  EXPECT_EQ(fragile(0.001, 0.2, 1, 0.12).first, Layers());
  EXPECT_EQ(fragile(0.0001, 0.2, 4, 0.03).first.size(), 3);
  EXPECT_EQ(fragile(0.001, 0.02, 2, 0.02), std::pair(Layers(), 1));
  EXPECT_EQ(fragile(0.01, 0.01, 0, 0.02), std::pair(Layers(), 3));
}

TEST(Search, RestoresAsFewAsPossibleGivenEnoughTrials) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    Court court;
    for (int i = 0; i < 20; ++i)
      court.harm.push_back(static_cast<double>(random.between(50, 400)) / 1001);
    const std::vector<bool> lowered = court.judge(200);
    std::ranges::sort(court.harm);
    std::partial_sum(court.harm.begin(), court.harm.end(), court.harm.begin());
    EXPECT_EQ(std::ranges::count(lowered, true),
              std::ranges::upper_bound(court.harm, 1.0) - court.harm.begin());
  }
}

TEST(Search, RestoresAllIfNoneIsHarmless) {
  EXPECT_EQ(Court{std::vector(5, 2.0)}.judge(25), std::vector<bool>(5));
}

}  // namespace
}  // namespace burnish
