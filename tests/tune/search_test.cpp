#include "tune/search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "kernels/gemm.h"
#include "kernels/gemm_cost.h"
#include "tune/noise.h"
#include "tune/questions.h"
#include "tune/race.h"

namespace burnish {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// How often, in a thousand races of 25 rounds, a true `speedup` is found. Timings vary by 3%, and
// one in ten is hit by something else that the machine is doing.
int times_found(double speedup) {
  std::mt19937 engine(7);
  const auto uniform = [&] { return engine() * 0x1p-32; };
  const auto timing = [&] {
    const double jitter = 0.06 * (uniform() + uniform() + uniform() - 1.5);
    return (1 + jitter) * (uniform() < 0.1 ? 1 + 4 * uniform() : 1);
  };
  int found = 0;
  for (int race = 0; race < 1000; ++race) {
    std::vector<double> ratios(25);
    for (double& ratio : ratios) {
      ratio = speedup * timing();
      ratio /= timing();
    }
    const Standing standing = judge(ratios);
    found += standing.significant && standing.speedup > 1;
  }
  return found;
}

TEST(Judge, TellsGainsFromNoise) {
  EXPECT_EQ(times_found(0.95), 0);
  EXPECT_LT(times_found(1), 30);
  EXPECT_GT(times_found(1.1), 950);
}

TEST(Judge, WantsSeveralRoundsAndMoreThanTheFloor) {
  EXPECT_FALSE(judge({2, 2}).significant);
  EXPECT_FALSE(judge(std::vector(30, 1.005)).significant);
  EXPECT_TRUE(judge({2, 2, 2}).significant);
}

TEST(Noise, WarnsOfUnevenRoundsAndOfLostTime) {
  const auto spread_of = [](double odd_rounds, bool repeats) {
    NoiseMeter meter;
    for (int round = 0; round < 9; ++round) {
      meter.start_round();
      meter.finish_round(round % 2 ? odd_rounds : 1, repeats);
    }
    return meter.noise().spread;
  };
  EXPECT_NEAR(spread_of(1.3, true), 0.3, 1e-9);
  EXPECT_EQ(spread_of(1.3, false), 0);
  EXPECT_EQ((Noise{0.03, 0.97}.warning()), "");
  EXPECT_THAT((Noise{0.3, 1}.warning()), HasSubstr("varied by 30%"));
  EXPECT_THAT((Noise{0, 0.5}.warning()), HasSubstr("a core for 50%"));
}

class SearchOrder : public ::testing::Test {
 protected:
  std::vector<std::string> propose(Search& search, size_t count, size_t repackings = 9) {
    std::vector<std::string> texts;
    for (const Candidate& next : search.propose(best, knobs, estimate, count, repackings)) {
      texts.push_back(to_string(next));
    }
    return texts;
  }

  const Tactic tactic = {.name = "t"};
  const std::vector<Knob> knobs = {{"a", {1, 2, 3}, 1}, {"b", {0, 1}, 0}};
  const Candidate best = {&tactic, {{"p", 1}}, {{"a", 1}, {"b", 0}}};
  Search::Estimate estimate = [](const Params&) { return 0; };
};

TEST_F(SearchOrder, GoesFromRepackingsToNearSettingsToPairs) {
  Search search({{&tactic, {{"p", 1}}}, {&tactic, {{"p", 2}}}}, {});
  EXPECT_THAT(propose(search, 2), ElementsAre("t p=2", "t p=1 a=2 b=0"));
  EXPECT_THAT(propose(search, 9), ElementsAre("t p=1 a=1 b=1", "t p=1 a=3 b=0", "t p=1 a=2 b=1"));
  EXPECT_THAT(propose(search, 9), ElementsAre());
}

TEST_F(SearchOrder, FollowsTheCostModelAndSkipsWhatWasTried) {
  estimate = [](const Params& params) { return 10.0 - params.at("a"); };
  Search search({{&tactic, {{"p", 2}}}}, {"t p=1 a=2 b=0"});
  EXPECT_THAT(propose(search, 2, 0), ElementsAre("t p=1 a=3 b=0", "t p=1 a=1 b=1"));
  EXPECT_THAT(propose(search, 1), ElementsAre("t p=2"));
}

TEST(CostModel, PrefersFullTilesAndBusyThreads) {
  const Panels panels(active_isa(), 2, 512, 512);
  const Params usual = settle(GemmGrid::knobs(panels, 240));
  Params slivers = usual;
  slivers["tile_rows"] = 1;
  const double cost = estimate_product(panels, 1, 240, 2, usual);
  EXPECT_GT(estimate_product(panels, 1, 240, 2, slivers), 1.5 * cost);
  EXPECT_GT(estimate_product(panels, 1, 240, 1, usual), 1.5 * cost);
}

TEST(Questions, HoldSizesButNoSymbols) {
  const Question question = decision_question(
      {"f(float32[min(a,b[0]),8], int64[], float32[...], pads=[1,1])", {"b", "a"}}, 2);
  EXPECT_EQ(question.work, "f(float32, int64, float32, pads=[1,1])");
  EXPECT_EQ(question.field, "a b");
  EXPECT_TRUE(fits(std::vector<Shape>{{5, 8}, {}, {1, 2, 3}}, question.shapes));
  EXPECT_FALSE(fits(std::vector<Shape>{{5, 9}, {}, {1}}, question.shapes));
  EXPECT_FALSE(fits(std::vector<Shape>{{5, 8, 1}, {}, {1}}, question.shapes));
}

}  // namespace
}  // namespace burnish
