// One run takes stock of the kernels. Then plain runs and timed ones take turns, so that the two
// can be compared on a noisy machine. Where kernels are so short that reading the clock would slow
// the run, each timed run watches only some of them.
#include "profile/measurement.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/format.h"
#include "base/thread_pool.h"
#include "base/timer.h"
#include "ir/weights.h"
#include "ops/lowered.h"
#include "ops/op.h"
#include "optimize/source.h"

namespace burnish {
namespace {

constexpr double kSeconds = 1;
constexpr size_t kMostRounds = 400;
// A slow model gets the fewer.
constexpr size_t kFewRounds = 15;
constexpr size_t kFewestRounds = 3;
constexpr double kLongSeconds = 5;
constexpr double kClockShare = 0.005;
constexpr int kMostShifts = 64;
constexpr size_t kMaxEvents = 100'000;

double count_bytes(const Node& node, const Workload& workload) {
  double written = 0;
  for (const Operand& output : workload.outputs) written += static_cast<double>(output.byte_size());
  // A Gather or a Slice reads only what it gives.
  const bool picks = op_of(node).kind == OpKind::kMovement;
  double read = 0;
  for (const Operand& input : workload.inputs) {
    const auto bytes = static_cast<double>(input.byte_size());
    read += picks ? std::min(bytes, written) : bytes;
  }
  return read + written;
}

double count_flops(const Node& node, const PlannedStep& step) {
  const Workload& workload = step.workload;
  const bool is_whole = workload.inputs.size() == node.inputs.size();
  if (workload.outputs.empty() || step.tactic == "copy" || !is_whole) return 0;
  const Op& op = op_of(node);
  if (!op.flops) return static_cast<double>(element_count(workload.outputs[0].shape));

  std::vector<Type> types;
  for (const auto* operands : {&workload.inputs, &workload.outputs}) {
    for (const Operand& operand : *operands)
      types.push_back({operand.dtype, to_dims(operand.shape)});
  }
  std::vector<const Type*> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = node.has_input(i) ? &types[i] : nullptr;
  const std::vector<const Tensor*> constants(inputs.size());
  return op.flops({node, inputs, constants, std::span(types).subspan(inputs.size())});
}

// Such as "float32[1,56,56,64], [64,64,3,3] -> [1,56,56,64]". A type is named where it changes.
std::string describe_shapes(const Node& node, const Workload& workload) {
  constexpr size_t kMostShown = 2;
  std::optional<DType> last;
  const auto list = [&](const std::vector<Operand>& operands) {
    std::vector<std::string> parts;
    for (size_t i = 0; i < std::min(operands.size(), kMostShown); ++i) {
      if (&operands == &workload.inputs && !node.has_input(i)) continue;
      const auto& [dtype, shape, known] = operands[i];
      parts.push_back(
          cat("{}{}", std::exchange(last, dtype) == dtype ? "" : to_string(dtype), shape));
    }
    return join(parts, ", ");
  };
  const std::string inputs = list(workload.inputs);
  return workload.outputs.empty() ? inputs : cat("{} -> {}", inputs, list(workload.outputs));
}

// Of one reading, which is also what two readings add to the time between them.
double clock_ms() {
  constexpr int kReadings = 256;
  double least = 1;
  for (int trial = 0; trial < 8; ++trial) {
    const Timer timer;
    double ms = 0;
    for (int reading = 0; reading < kReadings; ++reading) ms = timer.seconds() * 1e3;
    least = std::min(least, ms / kReadings);
  }
  return least;
}

struct Round {
  double plain_ms = 0;
  double timed_ms = 0;
  std::vector<double> kernel_ms;
};

class Measurement {
 public:
  Measurement(const std::shared_ptr<const Program>& program, const Tensors& sample,
              Profile& profile)
      : session_(program),
        sample_(sample),
        profile_(profile),
        kernels_(program->node_count(), -1) {}

  std::vector<KernelSite> take_stock(SourceCode& code) {
    std::vector<KernelSite> sites;
    size_t most_live = 0;
    session_.run(sample_, [&](const PlannedStep& step, const Buffers& buffers) {
      take_widest_team();
      step.step.run(buffers);
      const Site& site = session_.program().site(step.node);
      if (kernels_[step.node] < 0) {
        kernels_[step.node] = static_cast<int>(sites.size());
        sites.push_back({&site, step.workload});
        const std::string& op = site.node.op;
        profile_.kernels.push_back({.op = is_lowered(op) ? op.substr(op.find('.') + 1) : op,
                                    .tactic = std::string(step.tactic),
                                    .shapes = describe_shapes(site.node, step.workload),
                                    .origins = code.resolve(site.graph, site.node)});
      }
      KernelProfile& kernel = profile_.kernels[kernels_[step.node]];
      ++kernel.calls;
      kernel.flops += count_flops(site.node, step);
      kernel.bytes += count_bytes(site.node, step.workload);
      kernel.threads = std::max(kernel.threads, take_widest_team());
      if (step.live_bytes > most_live) profile_.memory.peak_kernel = kernel.name();
      most_live = std::max(most_live, step.live_bytes);
      ++calls_;
    });
    profile_.memory.weight_bytes = weight_bytes(session_.program().graph());
    profile_.memory.working_bytes = static_cast<int64_t>(session_.working_bytes());
    if (calls_ > kMaxEvents) {
      profile_.warnings.push_back(
          cat("the timeline shows the first {} of {} calls", kMaxEvents, calls_));
    }
    return sites;
  }

  void time(Progress& progress) {
    choose_shifts();
    std::vector<Round> rounds;
    const Timer timer;
    while (rounds.size() < kFewestRounds ||
           timer.seconds() < (rounds.size() < kFewRounds ? kLongSeconds : kSeconds)) {
      progress.advance(std::min(1.0, timer.seconds() / kSeconds));
      rounds.push_back(play_round(rounds.size() % 2 == 0));
      if (rounds.size() == kMostRounds) break;
    }
    profile_.runs = static_cast<int>(rounds.size()) * shifts_;

    // Unlike medians, means over the same rounds add up. The slower half has met other work.
    std::ranges::sort(rounds, {},
                      [](const Round& round) { return round.plain_ms + round.timed_ms; });
    rounds.resize((rounds.size() + 1) / 2);
    const auto count = static_cast<double>(rounds.size());
    for (const Round& round : rounds) {
      profile_.run_ms += round.plain_ms / count;
      profile_.profiled_ms += round.timed_ms / count;
      for (size_t i = 0; i < round.kernel_ms.size(); ++i) {
        profile_.kernels[i].ms += round.kernel_ms[i] / count;
      }
    }
  }

 private:
  void choose_shifts() {
    constexpr int kTimelineRuns = 3;
    const double clocks_ms = 2 * clock_ms_ * static_cast<double>(calls_);
    const double shifts = std::ceil(clocks_ms / kClockShare / std::max(run_plain(), clock_ms_));
    if (!(shifts > 1)) return;
    for (int run = 0; run < kTimelineRuns; ++run) play_round(true);
    shifts_ =
        static_cast<int>(std::min<double>({shifts, kMostShifts, 1.0 * profile_.kernels.size()}));
  }

  // Times each kernel once.
  Round play_round(bool starts_plain) {
    Round round = {.kernel_ms = std::vector<double>(profile_.kernels.size())};
    events_.clear();
    events_.reserve(std::min(calls_, kMaxEvents));
    for (int shift = 0; shift < shifts_; ++shift) {
      if (starts_plain) round.plain_ms += run_plain() / shifts_;
      round.timed_ms += run_timed(shift, round.kernel_ms) / shifts_;
      if (!starts_plain) round.plain_ms += run_plain() / shifts_;
    }
    if (shifts_ == 1 && (fastest_ms_ == 0 || round.timed_ms < fastest_ms_)) {
      fastest_ms_ = round.timed_ms;
      profile_.timeline = events_;
    }
    return round;
  }

  double run_plain() {
    const Timer timer;
    session_.run(sample_);
    return timer.seconds() * 1e3;
  }

  double run_timed(int shift, std::vector<double>& kernel_ms) {
    // Random numbers may lead to a node that the first run did not reach.
    std::vector<int> watched = kernels_;
    for (int& kernel : watched) kernel = kernel % shifts_ == shift ? kernel : -1;
    Timer timer;
    const Session::Interceptor stopwatch = [&](const PlannedStep& step, const Buffers& buffers) {
      const int kernel = watched[step.node];
      if (kernel < 0) return step.step.run(buffers);
      const double start = timer.seconds() * 1e3;
      step.step.run(buffers);
      const double ms = std::max(0.0, timer.seconds() * 1e3 - start - clock_ms_);
      kernel_ms[kernel] += ms;
      if (shifts_ == 1 && events_.size() < kMaxEvents) {
        events_.push_back({kernel, start, ms, static_cast<int64_t>(step.live_bytes)});
      }
    };
    timer = {};
    session_.run(sample_, stopwatch);
    return timer.seconds() * 1e3;
  }

  Session session_;
  const Tensors& sample_;
  Profile& profile_;
  std::vector<int> kernels_;  // For each node of the program, or -1 if it has no step.
  size_t calls_ = 0;
  double clock_ms_ = clock_ms();
  int shifts_ = 1;  // The timed runs that it takes to watch every kernel.
  std::vector<TimelineEvent> events_;
  double fastest_ms_ = 0;
};

}  // namespace

std::vector<KernelSite> measure_kernels(const std::shared_ptr<const Program>& program,
                                        const Tensors& sample, SourceCode& code, Progress& progress,
                                        Profile& profile) {
  Measurement measurement(program, sample, profile);
  std::vector<KernelSite> sites = measurement.take_stock(code);
  measurement.time(progress);
  return sites;
}

}  // namespace burnish
