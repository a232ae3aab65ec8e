// Times each tactic, with its default knobs, on the named cases of tests/kernels/cases. A benchmark
// is called tactic/case/threads, and fails if its answer is not the reference's. BURNISH_ISA picks
// the instruction set.
#include <benchmark/benchmark.h>

#include <memory>
#include <set>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "cases/trial.h"
#include "ops/infer.h"

namespace burnish::testing {
namespace {

// Returns whether the answer was right.
bool time_tactic(benchmark::State& state, const Tactic& tactic, Trial& trial) {
  const Site site = trial.site(active_isa());
  const auto kernel =
      tactic.prepare(site, tactic.packings ? settle(tactic.packings(site)) : Params());
  const Workload workload = trial.workload(static_cast<int>(state.range(0)));
  const Step step = kernel->plan(workload, settle(kernel->knobs(workload)));
  if (!step.run) {
    state.SkipWithError("The tactic leaves these shapes to the reference.");
    return true;
  }

  size_t bytes = 0;
  std::vector<const void*> inputs;
  for (const Tensor* input : trial.inputs()) inputs.push_back(input ? input->data() : nullptr);
  std::vector<Tensor> results;
  std::vector<void*> outputs;
  for (const Operand& output : workload.outputs) {
    outputs.push_back(results.emplace_back(output.dtype, output.shape).data());
    bytes += results.back().byte_size();
  }
  const auto scratch = allocate(step.scratch_bytes);

  {
    const FlushDenormals mode;
    for ([[maybe_unused]] auto iteration : state) step.run({inputs, outputs, scratch.get()});
  }
  constexpr auto kRate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["flops"] = {count_flops(site.graph), kRate};
  state.counters["bytes_written"] = {static_cast<double>(bytes), kRate};

  for (size_t i = 0; i < results.size(); ++i) {
    if (worst_error(results[i], trial.expected()[i]) > trial.tolerance(tactic)) {
      state.SkipWithError("The answer is wrong.");
      return false;
    }
  }
  return true;
}

void register_case(const Case& source, bool& all_right) {
  const auto trial = std::make_shared<Trial>(source);
  for (const Tactic* tactic : all_tactics()) {
    if (tactic->fit(trial->site(active_isa())) == Fit::kNo) continue;
    auto* entry = benchmark::RegisterBenchmark(cat("{}/{}", tactic->name, source.name).c_str(),
                                               [=, &all_right](benchmark::State& state) {
                                                 all_right &= time_tactic(state, *tactic, *trial);
                                               });
    for (const int threads : std::set{1, usable_cores()}) entry->Arg(threads);
    entry->UseRealTime()->Unit(benchmark::kMicrosecond);
  }
}

}  // namespace
}  // namespace burnish::testing

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  bool all_right = true;
  for (const burnish::testing::Family& family : burnish::testing::kFamilies) {
    for (const burnish::testing::Case& source : family.cases()) {
      if (!source.name.empty()) burnish::testing::register_case(source, all_right);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  return all_right ? 0 : 1;
}
