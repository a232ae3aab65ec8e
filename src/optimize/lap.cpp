#include "optimize/lap.h"

#include <algorithm>

#include "base/format.h"
#include "base/timer.h"
#include "ir/text.h"

namespace burnish {
namespace {

// A shared machine changes speed by this factor for seconds at a time, which one run cannot detect.
constexpr double kSwing = 1.35;
// A gain below this share of a run is none, as in a race.
constexpr double kLeastGain = 0.01;

// The types in the graph are left out, since a pass may refine them without changing the work.
std::string describe_work(const Node& node, const PlannedStep& planned) {
  std::string text = cat("{} {} {}", node.op, planned.tactic, to_text(node.attributes));
  for (const auto* operands : {&planned.workload.inputs, &planned.workload.outputs}) {
    for (const Operand& operand : *operands) text += cat(" {}{}", operand.dtype, operand.shape);
  }
  return text;
}

// A session's first run would otherwise charge a kernel for the fresh pages of its outputs.
void touch_outputs(const Workload& workload, const Buffers& buffers) {
  constexpr size_t kPage = 4096;
  for (size_t i = 0; i < workload.outputs.size(); ++i) {
    const Operand& output = workload.outputs[i];
    const size_t bytes = element_count(output.shape) * size_of(output.dtype);
    volatile char* const start = buffers.output<char>(i);
    for (size_t end = kPage; end <= bytes; end += kPage) start[end - 1] = 0;
  }
}

struct Split {
  double shared_ms = 0;
  double own_ms = 0;
};

Split split_against(const Lap& lap, const Lap& other) {
  Split split;
  for (const auto& [work, time] : lap) {
    const auto twin = other.find(work);
    const int shared = twin == other.end() ? 0 : std::min(time.calls, twin->second.calls);
    split.shared_ms += time.ms * shared / time.calls;
    split.own_ms += time.ms * (time.calls - shared) / time.calls;
  }
  return split;
}

bool differ_by(double a, double b, double factor) {
  return std::max(a, b) > factor * std::min(a, b);
}

}  // namespace

Lap run_lap(Build& build, std::span<const Tensors> samples, Progress& progress) {
  Lap lap;
  Session& session = build.session();
  const auto clock = [&](const PlannedStep& planned, const Buffers& buffers) {
    KernelTime& time = lap[describe_work(session.program().site(planned.node).node, planned)];
    touch_outputs(planned.workload, buffers);
    const Timer timer;
    planned.step.run(buffers);
    time.ms += timer.seconds() * 1e3 / static_cast<double>(samples.size());
    ++time.calls;
  };
  for (const Tensors& sample : samples) {
    progress.advance();
    session.run(sample, clock);
  }
  return lap;
}

void compare_laps(const Lap& before, const Lap& after, StepReport& step) {
  const Split old = split_against(before, after);
  const Split now = split_against(after, before);
  // The shared kernels tell by how much the machine's speed differed between the two runs.
  const auto [least, most] = std::minmax(old.shared_ms, now.shared_ms);
  const double noise = kSwing * (least > 0 ? most / least : 1);
  const Timing changed = {old.own_ms, now.own_ms, differ_by(old.own_ms, now.own_ms, noise)};

  Timing whole = {old.shared_ms + old.own_ms, old.shared_ms + now.own_ms};
  whole.significant =
      changed.significant && differ_by(whole.before_ms, whole.after_ms, 1 + kLeastGain);
  step.timing = whole;
  step.changed_kernels = changed;
}

}  // namespace burnish
