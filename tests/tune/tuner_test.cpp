#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "ir/elements.h"
#include "ops/evaluate.h"
#include "runtime/offline_model.h"
#include "runtime/session.h"
#include "support/folder.h"
#include "tune/rig.h"

namespace burnish::testing {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;

// What the program runs on `inputs`, as far as the rigged timings care.
std::string traits(const std::shared_ptr<const Program>& program, std::span<const Tensor> inputs) {
  std::set<std::string> found;
  for (const StepRecord& step : Session(program).trace(inputs)) {
    const Binding& binding = program->binding(step.node);
    const Params params = binding.tactic ? binding.params(step.workload) : Params();
    if (program->site(step.node).node.op == "Sigmoid") found.insert("separate");
    if (has(binding.packing, "outputs", 2)) found.insert("f2");
    if (step.tactic == "dense" && has(params, "split", 1)) found.insert("split");
    if (step.tactic == "dense" && has(params, "row_block", 12)) found.insert("rows");
  }
  return join(found, " ");
}
std::string traits(const Rig& rig) { return traits(rig.program, rig.samples[0]); }

constexpr std::string_view kAllTraits = "f2 rows separate split";

std::string recalled_traits(const Graph& graph, Bank& bank, int64_t batch = 2) {
  const Schedule schedule = recall_schedule(graph, {}, 1, bank).schedule;
  const Tensor input = Random(2).floats({batch, 24, 12, 12});
  return traits(std::make_shared<const Program>(graph, schedule, 1), {&input, 1});
}

void expect_right_answers(const Rig& rig) {
  const Tensor want = evaluate_graph(rig.program->graph(), rig.samples[0])[0];
  EXPECT_LT(relative_error(Session(rig.program).run(rig.samples[0])[0], want), 1e-4);
}

TEST(Tuner, EachStageFindsItsOwnAndKeepsTheOthers) {
  Rig rig;
  EXPECT_EQ(traits(rig), "");
  const TuningResult subgraphs = rig.tune(tune_subgraphs);
  EXPECT_EQ(traits(rig), "f2 separate");
  ASSERT_EQ(subgraphs.improved.size(), 2);
  EXPECT_EQ(subgraphs.improved[0].choice, "activation separate");
  // The two convolutions are one workload.
  EXPECT_EQ(subgraphs.workloads, 2);
  EXPECT_EQ(subgraphs.improved[1].count, 2);

  const TuningResult operators = rig.tune(tune_operators);
  EXPECT_EQ(traits(rig), kAllTraits);
  ASSERT_EQ(operators.improved.size(), 1);
  EXPECT_EQ(operators.improved[0].name, "y");
  EXPECT_NEAR(operators.improved[0].seconds_before, 4e-3, 1e-9);
  EXPECT_NEAR(operators.improved[0].seconds_after, 2e-3, 1e-9);
  expect_right_answers(rig);

  Rig reversed;
  reversed.tune(tune_operators);
  EXPECT_EQ(traits(reversed), "rows split");
  reversed.tune(tune_subgraphs);
  EXPECT_EQ(traits(reversed), kAllTraits);
}

TEST(Tuner, TheOfflineModelKeepsAllItsChoices) {
  Rig rig;
  rig.tune_all();
  const TemporaryFolder folder;
  write_offline_model(folder.path("m.burnish"), rig.program->graph(), rig.program->schedule());
  const OfflineModel read = read_offline_model(folder.path("m.burnish"));
  EXPECT_EQ(traits(std::make_shared<const Program>(read.graph, read.schedule, 1), rig.samples[0]),
            kAllTraits);
}

TEST(Tuner, ALayoutPaysForTheConversionsThatItCauses) {
  // Following the convolution moves `z` here, and the result back for the output further on.
  // `z` has two operands, or lowering would let it share the convolution's Transpose.
  for (const char* join : {"Mul(a, z)", "Concat(a, z) {axis=1}"}) {
    Rig rig(typed_graph(cat(R"(
      input x: float32[2,24,12,12]
      const w: float32[24,24,1,1]
      a = Conv(x, w)
      z = Add(x, x)
      b = {}
      y = Neg(b)
      output y)",
                            join)));
    rig.job.rigged_seconds = [](const Site& site, const Candidate&) {
      return site.node.op == "Transpose" ? 1e-3 : 1e-4;
    };
    const auto transposes = [&] {
      return std::ranges::count(rig.program->lowered().nodes, "Transpose", &Node::op);
    };
    EXPECT_EQ(transposes(), 3) << join;
    rig.tune(tune_subgraphs);
    EXPECT_EQ(transposes(), 2) << join;
    expect_right_answers(rig);
  }
}

TEST(Tuner, NoiseWinsNothing) {
  Rig rig;
  Random random(3);
  rig.job.rigged_seconds = [&](const Site&, const Candidate& candidate) {
    return (candidate.tactic && candidate.tactic->packings ? 1e-3 : 1e-9) *
           random.between(985, 1015) / 1000;
  };
  for (auto* stage : {tune_subgraphs, tune_operators}) {
    const TuningResult result = rig.tune(stage);
    EXPECT_GT(result.candidates, 2);
    EXPECT_THAT(result.improved, IsEmpty());
  }
}

TEST(Tuner, AnUnsteadyStartDoesNotCostTheFastestAlgorithmItsPlace) {
  Rig rig;
  int timings = 0;
  rig.job.rigged_seconds = [&](const Site& site, const Candidate& candidate) {
    if (site.node.op != "cpu.Conv") return 1e-6;
    if (candidate.tactic->name == "conv_direct") return 2e-3;
    if (!has(candidate.packing, "outputs", 2)) return 3e-3;
    return ++timings == 1 ? 9e-3 : 1e-3;
  };
  rig.tune(tune_subgraphs);
  EXPECT_EQ(traits(rig), "f2");
}

// Fast, by the rigged timings, and wrong.
class Zeros : public Kernel {
  Step plan(const Workload& workload, const Params& /*params*/) const override {
    return {[count = element_count(workload.outputs[0].shape)](const Buffers& buffers) {
      std::fill_n(buffers.output(), count, 0.0F);
    }};
  }
};

TEST(Tuner, AWrongWinnerIsRejected) {
  const Tactic zeros = {
      .name = "zeros",
      .fit =
          [](const Site& site) { return site.node.op == "cpu.Conv" ? Fit::kPossible : Fit::kNo; },
      .prepare = [](const Site&, const Params&) -> std::unique_ptr<Kernel> {
        return std::make_unique<Zeros>();
      }};
  std::vector<const Tactic*> tactics(all_tactics().begin(), all_tactics().end());
  tactics.push_back(&zeros);
  Rig rig;
  rig.job.tactics = tactics;
  rig.job.rigged_seconds = [&](const Site& site, const Candidate& candidate) {
    return candidate.tactic == &zeros ? 1e-5 : rigged_seconds(site, candidate);
  };
  EXPECT_EQ(rig.tune(tune_subgraphs).rejected, 1);
  EXPECT_EQ(traits(rig), "f2 separate");
}

TEST(Tuner, ADecisionThatMovesTheOutputsIsRejected) {
  Rig rig;
  rig.job.max_error = -1;  // Which nothing meets.
  EXPECT_EQ(rig.tune(tune_subgraphs).rejected, 1);
  EXPECT_EQ(traits(rig), "f2");
}

TEST(Tuner, SpendsNothingOnNegligibleWorkOrWithoutABudget) {
  Rig rig;
  std::set<std::string> dense_candidates;
  rig.job.rigged_seconds = [&](const Site& site, const Candidate& candidate) {
    if (site.node.op == "cpu.Dense") dense_candidates.insert(to_string(candidate));
    return site.node.op == "cpu.Conv" ? 1.0 : 1e-3;
  };
  EXPECT_EQ(rig.tune(tune_operators).workloads, 1);
  EXPECT_EQ(dense_candidates.size(), 1);

  rig.job.seconds = 0;
  EXPECT_EQ(rig.tune_all(), 0);
}

class BankedTuner : public ::testing::Test {
 protected:
  void use_bank(Rig& rig) {
    rig.job.bank = &bank;
    rig.job.checkpoints = &checkpoints;
  }

  TemporaryFolder folder;
  Bank bank{folder.path("bank")};
  Bank checkpoints{folder.path("workspace")};
};

TEST_F(BankedTuner, AWarmBankServesOtherWeightsAndNamesWithoutTiming) {
  Rig cold;
  cold.job.bank = &bank;
  EXPECT_GT(cold.tune_all(), 0);
  // The convolutions' entry says that the default is best.
  EXPECT_EQ(cold.summary.added, 2);

  for (const char* batch : {"2", "n"}) {
    Rig warm(rigged_model(batch, "retrained"));
    warm.job.bank = &bank;
    EXPECT_EQ(warm.tune(tune_subgraphs).candidates, 0);
    const TuningResult result = warm.tune(tune_operators);
    EXPECT_EQ(result.candidates, 0);
    EXPECT_EQ(traits(warm), kAllTraits);
    EXPECT_EQ(warm.summary.hits, 2);
    EXPECT_EQ(warm.summary.total(), 2);
    EXPECT_EQ(result.improved.at(0).provenance, Provenance::kHit);
    EXPECT_EQ(recalled_traits(rigged_model(batch, "retrained"), bank), kAllTraits);
  }
  EXPECT_EQ(recalled_traits(rigged_model("3"), bank, 3), "");
  EXPECT_EQ(recall_schedule(rigged_model(), {}, 2, bank).schedule.machine, "");
  EXPECT_THAT(bank.warnings(), IsEmpty());
}

TEST_F(BankedTuner, EachSampleGetsItsOwnParams) {
  const auto is_small = [](const std::vector<Shape>& shapes) { return shapes[0][0] == 1; };
  Rig rig(rigged_model("batch"), {1, 4});
  rig.job.bank = &bank;
  rig.tune_all();
  const auto& kernels = rig.program->schedule().kernels;
  const auto dense =
      std::ranges::find(kernels, "dense", [](const auto& item) { return item.second.tactic; });
  ASSERT_NE(dense, kernels.end());
  ASSERT_EQ(dense->second.shapes.size(), 2);
  EXPECT_FALSE(is_small(dense->second.shapes[0].inputs));
  EXPECT_TRUE(is_small(dense->second.shapes[1].inputs));

  for (const int batch : {1, 4})
    EXPECT_EQ(recalled_traits(rigged_model("other"), bank, batch), kAllTraits);
  EXPECT_EQ(recalled_traits(rigged_model("4"), bank, 4), kAllTraits);
  Rig warm(rigged_model("other"), {4, 1});
  warm.job.bank = &bank;
  EXPECT_EQ(warm.tune_all(), 0);
}

TEST_F(BankedTuner, ARejectedResultIsNotServedButALargerBudgetTriesAgain) {
  Rig rig;
  use_bank(rig);
  for (auto* stage : {tune_subgraphs, tune_operators})
    EXPECT_FALSE(rig.tune(stage, false).improved.empty());
  EXPECT_EQ(recalled_traits(rigged_model(), bank), "");
  EXPECT_EQ(rig.tune(tune_operators).candidates, 0);
  EXPECT_EQ(traits(rig), "");

  rig.job.effort = 2 * rig.job.seconds;
  rig.tune(tune_subgraphs);
  EXPECT_EQ(rig.tune(tune_operators).improved.at(0).provenance, Provenance::kUpdated);
  EXPECT_EQ(rig.summary.updated, 1);
  EXPECT_EQ(recalled_traits(rigged_model(), bank), kAllTraits);
}

TEST_F(BankedTuner, WhatLostOnABusyMachineStaysOpen) {
  Rig rig;
  use_bank(rig);
  Random random(4);
  rig.job.rigged_seconds = [&](const Site&, const Candidate&) {
    return 1e-3 * std::pow(2, random.between(0, 6));
  };
  EXPECT_NE(rig.tune(tune_operators).noise.warning(), "");
  rig.job.checkpoints = nullptr;
  rig.job.rigged_seconds = rigged_seconds;
  rig.tune(tune_operators);
  EXPECT_EQ(traits(rig), "rows split");
}

TEST_F(BankedTuner, AStoppedJobGoesOnWhereItWas) {
  struct Stopped : Error {
    using Error::Error;
  };
  Rig whole;
  const int all_candidates = whole.tune_all();

  // No single job gets far enough, so this ends only if each keeps what it learned.
  for (int job = 0;; ++job) {
    ASSERT_LT(job, 100);
    Rig rig;
    rig.job.checkpoints = &checkpoints;
    int timings = 0;
    rig.job.rigged_seconds = [&](const Site& site, const Candidate& candidate) {
      timings += site.node.op == "cpu.Dense";
      return rigged_seconds(site, candidate);
    };
    rig.job.progress = [&](double) {
      if (timings > 80) throw Stopped("stop");
    };
    try {
      EXPECT_LT(rig.tune_all(), all_candidates / 2);
    } catch (const Stopped&) {
      continue;
    }
    EXPECT_GT(job, 1);
    EXPECT_EQ(traits(rig), kAllTraits);
    break;
  }
}

TEST_F(BankedTuner, AJobKilledAtRandomPointsLosesNothing) {
  Random random(5);
  int kills = 0;
  for (int status = -1; status != 0; ++kills) {
    ASSERT_LT(kills, 100);
    const int64_t runs = random.between(1, 100);
    const int64_t delay = random.between(0, 2000);
    const pid_t child = fork();
    if (child == 0) {
      Rig rig;
      use_bank(rig);
      int64_t calls = 0;
      // The delay lets the blow fall anywhere, such as in the middle of a write.
      rig.job.progress = [&](double) {
        if (++calls != runs) return;
        std::signal(SIGALRM, [](int) { raise(SIGKILL); });
        ualarm(1 + delay, 0);
      };
      rig.tune_all();
      _exit(bank.warnings().size() + checkpoints.warnings().size());
    }
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) << status;
  }
  EXPECT_GT(kills, 1);
  EXPECT_EQ(recalled_traits(rigged_model(), bank), kAllTraits);
  EXPECT_THAT(bank.warnings(), IsEmpty());
}

TEST_F(BankedTuner, ABankThatCannotBeWrittenCostsNoResult) {
  Bank blocked(folder.write("file", "") + "/bank");
  Rig rig;
  rig.job.bank = &blocked;
  rig.tune_all();
  EXPECT_EQ(traits(rig), kAllTraits);
  EXPECT_FALSE(rig.summary.saved);
  EXPECT_THAT(blocked.warnings(), Contains(::testing::HasSubstr("name another folder")));
}

}  // namespace
}  // namespace burnish::testing
