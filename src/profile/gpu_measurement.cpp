#include "profile/gpu_measurement.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/timer.h"
#include "gpu/provider_form.h"
#include "ir/walk.h"
#include "ir/weights.h"
#include "optimize/gpu/job.h"
#include "tune/race.h"

namespace burnish {
namespace {

using TraceEvent = nlohmann::json;

// The first runs search for algorithms and fill the arena.
constexpr int kWarmUpRuns = 2;
constexpr int kTracedRuns = 10;

void time_whole_runs(Session session, const Tensors& sample, Progress& progress, Profile& profile) {
  constexpr size_t kMostRuns = 400;
  for (int run = 0; run < kWarmUpRuns; ++run) session.run(sample);
  std::vector<double> ms;
  for (const Timer all; ms.size() < kMostRuns && (ms.size() < kTracedRuns || all.seconds() < 1);) {
    progress.advance(std::min(1.0, all.seconds()) / 2);
    const Timer timer;
    session.run(sample);
    ms.push_back(timer.seconds() * 1e3);
  }
  profile.runs = static_cast<int>(ms.size());
  profile.run_ms = median(std::move(ms));
}

// By the names that ONNX Runtime knows the nodes under.
std::map<std::string, std::vector<NodeOrigin>> origins_by_name(const Graph& graph,
                                                               SourceCode& code) {
  std::vector<std::vector<NodeOrigin>> in_order;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Node& node : part.nodes) in_order.push_back(code.resolve(part, node));
  });
  std::map<std::string, std::vector<NodeOrigin>> origins;
  auto next = in_order.begin();
  const Graph form = gpu::provider_form(graph, {});
  for_each_graph(form, [&](const Graph& part) {
    for (const Node& node : part.nodes) origins[node.origins[0].node] = std::move(*next++);
  });
  return origins;
}

// A run's nodes come before the event of the run itself. Times are in microseconds.
void read_trace(const TraceEvent& events, const Graph& graph, SourceCode& code, Profile& profile) {
  constexpr std::string_view kSuffix = "_kernel_time";
  const auto origins = origins_by_name(graph, code);
  std::map<std::string, int> numbers;
  std::vector<TimelineEvent> timeline;
  int runs = 0;
  for (const TraceEvent& event : events) {
    std::string name = event.value("name", "");
    const double start_ms = event.value("ts", 0.0) / 1e3;
    const double ms = event.value("dur", 0.0) / 1e3;
    if (name == "model_run" && ++runs > kWarmUpRuns) {
      profile.profiled_ms += ms / kTracedRuns;
      for (TimelineEvent& each : timeline) each.start_ms -= start_ms;
      profile.timeline = std::exchange(timeline, {});
    }
    if (runs < kWarmUpRuns || !name.ends_with(kSuffix)) continue;
    name.resize(name.size() - kSuffix.size());
    const auto [number, is_new] = numbers.try_emplace(name, numbers.size());
    if (is_new) {
      const std::string op = event.at("args").at("op_name");
      const auto known = origins.find(name);
      profile.kernels.push_back({.op = op,
                                 .tactic = event.at("args").at("provider"),
                                 .origins = known != origins.end()
                                                ? known->second
                                                : std::vector<NodeOrigin>{{name, op}}});
    }
    KernelProfile& kernel = profile.kernels[number->second];
    kernel.ms += ms / kTracedRuns;
    kernel.calls += runs == kWarmUpRuns ? 1 : 0;
    timeline.push_back({number->second, start_ms, ms});
  }
}

}  // namespace

void measure_on_gpu(const std::shared_ptr<const Program>& program, const Tensors& sample,
                    SourceCode& code, Progress& progress, Profile& profile) {
  gpu::describe_gpu(*program, profile.hardware);
  time_whole_runs(Session(program), sample, progress, profile);
  const std::string trace = gpu::trace_runs(program->graph(), program->schedule(),
                                            program->threads(), sample, kWarmUpRuns + kTracedRuns);
  try {
    read_trace(TraceEvent::parse(trace), program->graph(), code, profile);
  } catch (const TraceEvent::exception& error) {
    fail("ONNX Runtime's profile cannot be read: {}", error.what());
  }
  profile.memory.weight_bytes = weight_bytes(program->graph());
  profile.warnings = program->backend()->warnings();
  const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  if (!blocking || std::string_view(blocking) != "1") {
    profile.warnings.emplace_back(
        "a node's time is that of launching it; set CUDA_LAUNCH_BLOCKING=1 to time its work");
  }
}

}  // namespace burnish
