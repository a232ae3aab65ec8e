#include "tune/stint.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/format.h"
#include "tune/questions.h"

namespace burnish {
namespace {

// Carries what the progress callback threw out of a run, which would take it for a step's error.
struct Stop {
  std::exception_ptr cause;
};

size_t byte_size(std::span<const Tensor> inputs) {
  size_t bytes = 0;
  for (const Tensor& input : inputs) bytes += input.byte_size();
  return bytes;
}

}  // namespace

Stint::Stint(const Program& program, const TuningJob& job)
    : job_(job),
      samples_(job.samples.begin(), job.samples.end()),
      result_{for_machine(program.schedule(), program.threads())} {
  // By size rather than by time, so that the same job always asks the bank the same questions.
  std::ranges::stable_sort(samples_, std::greater(), byte_size);
}

TuningResult Stint::finish() && {
  result_.noise = meter_.noise();
  if (job_.rigged_seconds) result_.noise.cpu_share = 1;
  if (result_.noise.warning().empty()) return std::move(result_);
  // What won on a busy machine did win, but what lost deserves another chance in the next job.
  for (Lesson& lesson : result_.lessons) {
    for (BankEntry* entry : {&lesson.if_held, &lesson.if_rejected}) {
      entry->tried.clear();
      entry->exhausted = false;
      entry->effort = std::min(entry->effort, effort() / 2);
    }
  }
  return std::move(result_);
}

void Stint::report() {
  reported_at_ = now();
  if (job_.progress) job_.progress(reported_at_ < job_.seconds ? reported_at_ / job_.seconds : 1);
}

void Stint::tick() {
  constexpr double kInterval = 0.1;
  if (now() > reported_at_ + kInterval) report();
}

std::span<const Tensor> Stint::run(Session& session, std::span<const Tensor> inputs,
                                   const Session::Interceptor& play) {
  report();
  try {
    return session.run(inputs, [&](const PlannedStep& planned, const Buffers& buffers) {
      play(planned, buffers);
      try {
        tick();
      } catch (...) {
        throw Stop{std::current_exception()};
      }
    });
  } catch (const Stop& stop) {
    std::rethrow_exception(stop.cause);
  }
}

std::span<const Tensor> Stint::time_nodes(Session& session, std::span<const Tensor> inputs,
                                          std::vector<double>& seconds) {
  const Program& program = session.program();
  seconds.resize(program.node_count());
  return run(session, inputs, [&](const PlannedStep& planned, const Buffers& buffers) {
    const Candidate candidate = job_.rigged_seconds
                                    ? bound_candidate(program, planned.node, planned.workload)
                                    : Candidate();
    seconds[planned.node] += time(planned.step, buffers, program.site(planned.node), candidate);
  });
}

double Stint::time(const Step& step, const Buffers& buffers, const Site& site,
                   const Candidate& candidate) const {
  // Below the clock's resolution, a ratio would be zero over zero.
  constexpr double kShortest = 1e-9;
  const Timer timer;
  step.run(buffers);
  const double seconds = std::max(kShortest, timer.seconds());
  return job_.rigged_seconds ? job_.rigged_seconds(site, candidate) : seconds;
}

double Stint::effort() const { return std::max(job_.effort, job_.seconds); }

Precedent Stint::look_up(const Question& question) const {
  const auto is_settled = [&](const std::optional<BankEntry>& entry) {
    return entry && (entry->exhausted || (entry->effort > 0 && entry->effort >= effort()));
  };
  Precedent precedent;
  if (job_.bank) precedent.banked = job_.bank->find(question);
  if (job_.checkpoints && !is_settled(precedent.banked)) {
    precedent.checkpoint = job_.checkpoints->find(question);
  }
  precedent.settled = is_settled(precedent.latest());
  return precedent;
}

void Stint::checkpoint(std::span<const BankEntry> entries) const {
  if (job_.checkpoints) job_.checkpoints->overwrite(entries);
}

void Stint::complete(BankEntry& entry) const {
  entry.effort = effort();
  entry.saved_at = 0;
}

Provenance Stint::answer(const Precedent& precedent, const BankEntry& entry, BankEntry fallback) {
  if (entry == precedent.banked) {
    ++result_.hits;
    return Provenance::kHit;
  }
  ++result_.workloads;
  fallback = precedent.banked.value_or(fallback);
  // A job with the same budget should not go the same way again, but a larger one may.
  complete(fallback);
  const bool same = fallback.choice == entry.choice && fallback.packing == entry.packing &&
                    fallback.params == entry.params;
  result_.lessons.push_back({entry, same ? entry : fallback});
  return precedent.banked ? Provenance::kUpdated : Provenance::kAdded;
}

Candidate bound_candidate(const Program& program, int node, const Workload& workload) {
  const Binding& binding = program.binding(node);
  if (!binding.tactic) return {};
  return {binding.tactic, binding.packing, binding.params(workload)};
}

Origin first_origin(const Graph& graph, const Node& node) {
  Origin origin = node.origins.empty() ? Origin{.op = node.op} : node.origins[0];
  if (origin.node.empty() && !node.outputs.empty() && node.outputs[0] != kNoValue) {
    origin.node = graph[node.outputs[0]].name;
  }
  return origin;
}

TunedOperator describe_gain(const Origin& origin, const BankEntry& entry, int count,
                            Provenance provenance) {
  // Those of the input and the weights say enough.
  const std::span<const Shape> shapes = entry.question.shapes;
  return {.name = origin.node,
          .op = origin.op,
          .shapes = join(shapes.first(std::min<size_t>(shapes.size(), 2)), " x "),
          .choice = spell_choice(entry.choice, entry.packing, entry.params),
          .count = count,
          .seconds_before = entry.seconds_before,
          .seconds_after = entry.seconds_after,
          .provenance = provenance};
}

}  // namespace burnish
