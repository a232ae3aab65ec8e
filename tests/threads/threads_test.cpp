// The process has 64 threads here, however few cores there are. `./dev test --threads` runs these
// under ThreadSanitizer.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <set>
#include <thread>

#include "base/thread_pool.h"
#include "burnish/model.h"
#include "cases/trial.h"
#include "ir/elements.h"
#include "ops/evaluate.h"
#include "runtime/model_access.h"
#include "runtime/offline_model.h"
#include "runtime/session.h"
#include "support/folder.h"
#include "support/graphs.h"
#include "tune/bank.h"

namespace burnish::testing {
namespace {

using namespace std::chrono_literals;
using Tensors = std::vector<Tensor>;

constexpr int kThreads = 64;
// Before anything asks.
[[maybe_unused]] const int kCoresAreStated = setenv("BURNISH_CORES", "64", 1);

// Starts `body(caller)` on several threads at the same moment, and waits for all.
template <class Body>
void at_once(int callers, const Body& body) {
  std::latch start(callers);
  std::vector<std::jthread> threads;
  for (int caller = 0; caller < callers; ++caller) {
    threads.emplace_back([&, caller] {
      start.arrive_and_wait();
      body(caller);
    });
  }
}

// For each of the pool's workers: whether it is asleep, and how often it has left a core.
std::vector<std::string> worker_states() {
  std::vector<std::string> states;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(task.path() / "status");
    std::string line;
    if (!std::getline(status, line) || line != "Name:\tburnish") continue;
    std::string& state = states.emplace_back();
    while (std::getline(status, line)) {
      if (line.starts_with("State:") || line.find("ctxt_switches") != line.npos) state += line;
    }
  }
  return states;
}

TEST(SixtyFourThreads, AllWorkAtOnce) {
  std::latch everyone(kThreads);
  std::vector<std::thread::id> ids(kThreads);
  alarm(600);  // With fewer, the latch would never open.
  parallel_for(kThreads, kThreads, [&](int64_t, int thread) {
    everyone.arrive_and_wait();
    ids[thread] = std::this_thread::get_id();
  });
  alarm(0);
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), kThreads);
}

Tensors run_step(const Step& step, const Trial& trial) {
  std::vector<const void*> inputs;
  for (const Tensor* input : trial.inputs()) inputs.push_back(input ? input->data() : nullptr);
  Tensors results;
  std::vector<void*> outputs;
  for (const Operand& output : trial.workload(1).outputs) {
    outputs.push_back(results.emplace_back(output.dtype, output.shape).data());
  }
  Tensor scratch(DType::kUint8, {static_cast<int64_t>(step.scratch_bytes)});
  const FlushDenormals mode;
  step.run({inputs, outputs, static_cast<std::byte*>(scratch.data())});
  return results;
}

// Counts in `shared`, for each tactic that runs, the cases in which it has had helpers.
void check_tactics(Trial& trial, Isa isa, std::map<std::string_view, int>& shared) {
  const Site site = trial.site(isa);
  const Workload workload = trial.workload(kThreads);
  for (const Tactic* tactic : eligible_tactics(site, {})) {
    const auto kernel = tactic->prepare(site, settle(packing_knobs(*tactic, site)));
    const Step step = kernel->plan(workload, settle(kernel->knobs(workload)));
    if (!step.run) continue;
    take_widest_team();
    const Tensors results = run_step(step, trial);
    shared[tactic->name] += take_widest_team() > 1 ? 1 : 0;
    for (size_t i = 0; i < results.size(); ++i) {
      ASSERT_LE(worst_error(results[i], trial.expected()[i]), trial.tolerance(*tactic))
          << tactic->name << " on " << to_string(isa);
    }
  }
}

TEST(SixtyFourThreads, GiveEveryTacticsAnswers) {
  std::map<Isa, std::map<std::string_view, int>> by_isa;
  for (const Family& family : kFamilies) {
    for (const Case& source : family.cases()) {
      SCOPED_TRACE(source.text);
      Trial trial(source);
      for (const Isa isa : supported_isas()) {
        ASSERT_NO_FATAL_FAILURE(check_tactics(trial, isa, by_isa[isa]));
      }
    }
  }
  std::map<std::string_view, bool> was_shared;
  int shared_here = 0;
  for (const auto& [isa, counts] : by_isa) {
    for (const auto& [name, count] : counts) {
      was_shared[name] |= count > 0;
      if (isa == active_isa()) shared_here += count;
    }
  }
  EXPECT_GT(shared_here, 100);
  // A build without vectors has no use for a few.
  EXPECT_GT(was_shared.size(), all_tactics().size() - 4);
  for (const auto& [name, shared] : was_shared) EXPECT_TRUE(shared) << name << " was never shared";
}

// Enough weights for the layers to be packed side by side, and one that is packed by all threads.
Graph heavy_layers() {
  std::string text = R"(
      input x: float32[3,256]
      input image: float32[1,24,6,6]
      const last: float32[256,16400]
      y = MatMul(x, last)
      output y)";
  for (int i = 0; i < 16; ++i) {
    text += cat(R"(
      const dense{0}: float32[256,256]
      const full{0}: float32[32,24,3,3]
      const mix{0}: float32[48,32,1,1]
      const each{0}: float32[48,1,3,3]
      y{0} = MatMul(x, dense{0})
      a{0} = Conv(image, full{0}) {{pads=[1,1,1,1]}}
      b{0} = Conv(a{0}, mix{0})
      z{0} = Conv(b{0}, each{0}) {{group=48}}
      output y{0}
      output z{0})",
                i);
  }
  return typed_graph(text);
}

TEST(Packing, SideBySideGivesEachLayerItsOwnWeights) {
  const Graph graph = heavy_layers();
  const Tensors inputs = Random(1).inputs(graph, {});
  const Tensors expected = evaluate_graph(graph, inputs);
  Session session(std::make_shared<const Program>(graph, Schedule(), kThreads));
  const auto& results = session.run(inputs);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_LT(relative_error(results[i], expected[i]), 1e-5);
}

TEST(Packing, TicksOnTheCallersThreadAndStopsIfThatThrows) {
  const std::thread::id caller = std::this_thread::get_id();
  int ticks = 0;
  const auto tick = [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    ++ticks;
    throw Error("stopped");
  };
  EXPECT_THROW(Program(heavy_layers(), {}, kThreads, active_isa(), tick), Error);
  EXPECT_EQ(ticks, 1);
}

// A convolutional block and an attention layer, each with work for all threads at a batch of 4.
class LoadedModel : public ::testing::Test {
 protected:
  LoadedModel() { write_offline_model(folder.path("model"), graph, {}); }

  Model load(int threads = 0) const { return Model::load(folder.path("model"), threads); }
  Tensors inputs(int64_t batch, int64_t side) const {
    return Random(side).inputs(graph, {{"batch", batch}, {"side", side}});
  }
  static Tensor answer(Context& context, const Tensors& inputs) {
    return context.run(inputs)[0].clone();
  }

  const Graph graph = typed_graph(R"(
      input x: float32[batch,16,side,16]
      const w: float32[16,16,3,3]
      const d: float32[16,1,3,3]
      const e: float32[32,16,1,1]
      const m: float32[16,16]
      const gain: float32[16]
      c = Conv(x, w) {pads=[1,1,1,1]}
      r = Tanh(c)
      f = Conv(r, d) {group=16, pads=[1,1,1,1]}
      g = Conv(f, e)
      p = MaxPool(g) {kernel_shape=[3,3], pads=[1,1,1,1]}
      n = LayerNormalization(p, gain)
      q = MatMul(n, m)
      a = ScaledAttention(q, n, n) {scale=0.25}
      y = Softmax(a)
      output y)");
  TemporaryFolder folder;
};

TEST_F(LoadedModel, RunsOnSixtyFourThreads) {
  const Model model = load();
  ASSERT_EQ(model.threads(), kThreads);
  Context context(model);
  const Tensors x = inputs(4, 64);
  take_widest_team();
  const Tensor got = answer(context, x);
  EXPECT_EQ(take_widest_team(), kThreads);
  EXPECT_LT(relative_error(got, evaluate_graph(graph, x)[0]), 1e-4);
}

TEST_F(LoadedModel, ServesCallersThatShareThePool) {
  const Tensors x = inputs(2, 24);
  Context first(load(16));
  const Tensor want = answer(first, x);
  const Model model = load(16);
  at_once(6, [&](int caller) {
    // Some have a model of their own, whose weights the pool packs meanwhile.
    Context context(caller % 3 == 0 ? load(16) : model);
    for (int run = 0; run < 4; ++run) EXPECT_TRUE(identical(answer(context, x), want));
  });
}

TEST_F(LoadedModel, UsesNoCpuWhileIdle) {
  Context context(load());
  context.run(inputs(4, 64));
  const auto is_asleep = [](const std::string& state) { return state.starts_with("State:\tS"); };
  // However busy the machine, the workers get to the end of their spinning at last.
  for (int tries = 0; tries < 200; ++tries) {
    const std::vector<std::string> before = worker_states();
    std::this_thread::sleep_for(300ms);
    if (before.size() == kThreads - 1 && std::ranges::all_of(before, is_asleep) &&
        worker_states() == before) {
      return;
    }
  }
  FAIL() << "The workers never rest:\n" << join(worker_states(), "\n");
}

TEST_F(LoadedModel, RunsInAForkedChildAndGoesOnInTheParent) {
  const Model model = load(4);
  Context context(model);
  const Tensors x = inputs(2, 24);
  const Tensor want = answer(context, x);
  const pid_t child = fork();
  if (child == 0) {
    alarm(600);  // Turns a hang into a failure.
    Context fresh(model);
    take_widest_team();
    const bool is_right = identical(answer(context, x), want) && identical(answer(fresh, x), want);
    _exit(is_right && take_widest_team() == 4 ? 0 : 1);
  }
  EXPECT_TRUE(identical(answer(context, x), want));
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(SharedPlans, AreMadeAndDroppedWhileOthersRunThem) {
  // Two regions, as the size of `z` comes from the data.
  const Graph graph = typed_graph(R"(
      input x: float32[n,8]
      const w: float32[8,8]
      y = MatMul(x, w)
      z = NonZero(x)
      t = Transpose(z)
      output y
      output t)");
  const auto program = std::make_shared<const Program>(graph, Schedule(), 4);
  at_once(6, [&](int caller) {
    Session session(program);
    Random random(caller);
    for (int run = 0; run < 300; ++run) {
      // Some shapes that all callers want, among more than the cache holds.
      const int64_t rows = random.between(1, run % 2 == 0 ? 4 : 2 * PlanCache::kCapacity);
      const Tensors x = {random.integers(DType::kFloat32, {rows, 8})};
      const Tensors want = evaluate_graph(graph, x);
      const std::span<const Tensor> got = session.run(x);
      ASSERT_TRUE(is_close(got[0], want[0]) && identical(got[1], want[1])) << rows << " rows";
    }
  });
}

TEST(SharedBank, KeepsTheEntriesOfJobsInOneProcess) {
  constexpr int kJobs = 4;
  constexpr int kEntries = 10;
  const TemporaryFolder folder;
  const auto entry = [](int64_t size, double effort) {
    return BankEntry{.question = {Stage::kOperators, 2, "work", {{size}}, "field"},
                     .choice = cat("choice {}", effort),
                     .effort = effort,
                     .saved_at = 1};
  };
  at_once(kJobs, [&](int job) {
    Bank bank(folder.path("bank"), "cpu");
    for (int i = 0; i < kEntries; ++i) {
      // One of its own, and one that all dispute.
      const BankEntry both[] = {entry(1 + job * kEntries + i, 0), entry(0, job * kEntries + i)};
      EXPECT_TRUE(bank.save(both));
      EXPECT_EQ(bank.find(both[0].question), both[0]);
    }
    EXPECT_THAT(bank.warnings(), ::testing::IsEmpty());
  });
  Bank bank(folder.path("bank"), "cpu");
  EXPECT_EQ(bank.entries(Stage::kOperators).size(), kJobs * kEntries + 1);
  EXPECT_EQ(bank.find(entry(0, 0).question), entry(0, kJobs * kEntries - 1));
}

}  // namespace
}  // namespace burnish::testing
