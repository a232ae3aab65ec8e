// Runs every case on every tactic that fits it, for each instruction set and packing, a sample of
// knob settings and several thread counts, and compares the outputs with the reference's.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <map>
#include <set>

#include "base/math.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "burnish/error.h"
#include "cases/guarded.h"
#include "cases/trial.h"
#include "support/allocations.h"

namespace burnish::testing {
namespace {

constexpr int kRandomSettings = 3;

std::string describe(const Params& params) {
  std::string text;
  for (const auto& [name, value] : params) text += cat(" {}={}", name, value);
  return text;
}

std::vector<Params> every_setting(const std::vector<Knob>& knobs) {
  std::vector<Params> settings(1);
  for (const Knob& knob : knobs) {
    for (const Params& partial : std::exchange(settings, {})) {
      for (const int value : knob.values) settings.emplace_back(partial).emplace(knob.name, value);
    }
  }
  return settings;
}

// The default, each knob at its first value, and a few at random.
std::set<Params> some_settings(const std::vector<Knob>& knobs, Random random) {
  std::vector<Params> settings(1 + kRandomSettings);
  for (const Knob& knob : knobs) {
    EXPECT_THAT(knob.values, ::testing::Contains(knob.preferred)) << knob.name;
    for (size_t i = 0; i < settings.size(); ++i) {
      settings[i].emplace(knob.name, i == 0 ? knob.values[0] : random.pick(knob.values));
    }
  }
  settings.push_back(settle(knobs));
  return {settings.begin(), settings.end()};
}

// Runs steps with every buffer against a guard page, at its front and its back by turns.
class Rig {
 public:
  explicit Rig(const Trial& trial) : outputs_(trial.workload(1).outputs) {
    ThreadPool::shared();  // It allocates when it starts.
    for (const Guarded::Side side : {Guarded::kFront, Guarded::kBack}) {
      for (const Tensor* input : trial.inputs()) {
        if (input) memory_.emplace_back(input->byte_size(), side).freeze(input->data());
        inputs_[side].push_back(input ? memory_.back().data() : nullptr);
      }
    }
  }

  std::vector<Tensor> run(const Step& step) {
    side_ = side_ == Guarded::kFront ? Guarded::kBack : Guarded::kFront;
    std::list<Guarded> written;
    std::vector<void*> outputs;
    for (const Operand& output : outputs_) {
      const size_t bytes = element_count(output.shape) * size_of(output.dtype);
      outputs.push_back(written.emplace_back(bytes, side_).data());
    }
    std::byte* scratch =
        written.emplace_back(round_up(step.scratch_bytes, kAlignment), side_).data();

    const int64_t before = allocations;
    {
      const FlushDenormals mode;
      step.run({inputs_[side_], outputs, scratch});
    }
    EXPECT_EQ(allocations, before);
    for (const Guarded& block : written) EXPECT_TRUE(block.margin_intact());

    std::vector<Tensor> results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      results.push_back(Tensor(outputs_[i].dtype, outputs_[i].shape, outputs[i]).clone());
    }
    return results;
  }

 private:
  std::vector<Operand> outputs_;
  std::list<Guarded> memory_;
  std::vector<const void*> inputs_[2];
  Guarded::Side side_ = Guarded::kFront;
};

// Returns whether the kernel took on the shapes.
bool check_kernel(const Kernel& kernel, Trial& trial, Rig& rig, double tolerance, uint64_t seed) {
  std::map<Params, std::vector<Tensor>> first_results;
  for (const int threads : {1, 2, 7}) {
    const Workload workload = trial.workload(threads);
    for (const Params& params : some_settings(kernel.knobs(workload), Random(seed))) {
      const Step step = kernel.plan(workload, params);
      if (!step.run) continue;
      SCOPED_TRACE(cat("{} threads,{}", threads, describe(params)));
      const std::vector<Tensor> results = rig.run(step);
      const std::vector<Tensor>& first = first_results.emplace(params, results).first->second;
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_LE(worst_error(results[i], trial.expected()[i]), tolerance);
        EXPECT_EQ(worst_error(results[i], first[i]), 0) << "The thread count changed the result.";
      }
      // One report for a case is enough.
      if (::testing::Test::HasFailure()) return true;
    }
  }
  return !first_results.empty();
}

void check_case(const Case& source, Random& random) {
  SCOPED_TRACE(source.text);
  Trial trial(source);
  Rig rig(trial);
  bool ran = false;
  for (const Isa isa : supported_isas()) {
    const Site site = trial.site(isa);
    for (const Tactic* tactic : all_tactics()) {
      if (tactic->fit(site) == Fit::kNo) continue;
      for (const Params& packing :
           every_setting(tactic->packings ? tactic->packings(site) : std::vector<Knob>())) {
        SCOPED_TRACE(cat("{} on {},{}", tactic->name, isa, describe(packing)));
        ran |= check_kernel(*tactic->prepare(site, packing), trial, rig, trial.tolerance(*tactic),
                            random.between(0, 1 << 30));
      }
    }
  }
  EXPECT_NE(ran, source.declined);
}

class Tactics : public ::testing::TestWithParam<Family> {};

TEST_P(Tactics, MatchTheReference) {
  Random random(2);
  for (const Case& source : GetParam().cases()) {
    if (source.name.empty()) check_case(source, random);
    if (HasFailure()) break;
  }
}

INSTANTIATE_TEST_SUITE_P(Family, Tactics, ::testing::ValuesIn(kFamilies),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(Registry, EachTacticHasItsOwnNameAndMeetsACase) {
  std::map<std::string_view, const Tactic*> unmet;
  for (const Tactic* tactic : all_tactics()) {
    EXPECT_TRUE(unmet.emplace(tactic->name, tactic).second) << tactic->name;
  }
  for (const Family& family : kFamilies) {
    for (const Case& source : family.cases()) {
      if (!source.name.empty() || source.declined) continue;
      const Trial trial(source);
      const Site site = trial.site(supported_isas().back());
      std::erase_if(unmet, [&](const auto& entry) { return entry.second->fit(site) != Fit::kNo; });
    }
  }
  EXPECT_THAT(unmet, ::testing::IsEmpty());
}

TEST(Gathers, RefuseAnIndexOutOfRange) {
  for (const char* op : {"Gather", "GatherElements", "GatherND"}) {
    for (const int index : {3, -4}) {
      const Trial trial(
          {input("x", {3, 2}) + input("i", {2, 1}, DType::kInt64) + cat("y = {}(x, i)", op),
           {.low = static_cast<float>(index), .high = static_cast<float>(index)}});
      const Site site = trial.site(Isa::kBaseline);
      const auto tactic = std::ranges::find_if(all_tactics(), [&](const Tactic* candidate) {
        return candidate->fit(site) == Fit::kGood;
      });
      const auto kernel = (*tactic)->prepare(site, {});
      const Workload workload = trial.workload(2);
      const Step step = kernel->plan(workload, settle(kernel->knobs(workload)));
      EXPECT_THAT([&] { Rig(trial).run(step); },
                  ::testing::ThrowsMessage<Error>(
                      ::testing::HasSubstr(cat("index {} is out of range for size 3", index))));
    }
  }
}

TEST(Settle, PicksTheNearestAllowedValueOrTheDefault) {
  const std::vector<Knob> knobs = {{"a", {1, 8, 64}, 8}, {"b", {2, 4}, 4}};
  EXPECT_EQ(settle(knobs), (Params{{"a", 8}, {"b", 4}}));
  EXPECT_EQ(settle(knobs, {{"a", 50}, {"c", 1}}), (Params{{"a", 64}, {"b", 4}}));
  EXPECT_EQ(settle(knobs, {{"a", INT32_MIN}, {"b", 2}}), (Params{{"a", 1}, {"b", 2}}));
}

}  // namespace
}  // namespace burnish::testing
