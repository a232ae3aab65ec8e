// Candidates are timed inside the running model, all operators at once. Each then meets its weights
// as cold and its inputs as warm as they will really be, which no benchmark of a lone operator can
// arrange, and the budget goes where the model's time goes without anybody dividing it.

#include "tune/operator_tuner.h"

#include <algorithm>
#include <map>

#include "base/memory.h"
#include "base/timer.h"
#include "ops/op.h"
#include "runtime/session.h"
#include "tune/contest.h"

namespace burnish {
namespace {

double total_seconds(const std::vector<StepRecord>& records) {
  double total = 0;
  for (const StepRecord& record : records) total += record.seconds;
  return total;
}

bool same_shapes(const Workload& a, const Workload& b) {
  return std::ranges::equal(a.inputs, b.inputs, {}, &Operand::shape, &Operand::shape);
}

// Tunes for one set of inputs.
class Tournament {
 public:
  Tournament(Session& session, std::span<const Tensor> inputs, TuningResult& result)
      : session_(session),
        inputs_(inputs),
        result_(result),
        seats_(program().lowered().nodes.size()) {}

  // Calls `tick` after each run of the model.
  void play(const std::vector<StepRecord>& records, double seconds,
            const std::function<void()>& tick) {
    // Enough heats to walk a few steps along each knob, and enough rounds to tell 2% from noise.
    constexpr int kHeats = 8;
    constexpr int kMinRounds = 3;
    constexpr int kMaxRounds = 15;

    const Timer timer;
    const double round_seconds = Contest::kLanes * total_seconds(records);
    const int rounds = std::clamp<double>(seconds / kHeats / round_seconds, kMinRounds, kMaxRounds);
    const auto has_time_for = [&](int count) {
      return timer.seconds() + count * round_seconds < seconds;
    };
    if (!has_time_for(1)) return;

    gather_contests(records);
    while (has_time_for(1) && start_heat(tick)) {
      for (int round = 0; round < rounds && has_time_for(1); ++round) play_round(round, tick);
      finish_heat();
    }
    for (const Contest& contest : contests_) contest.record(result_);
    result_.workloads += static_cast<int>(contests_.size());
  }

 private:
  struct Seat {
    Contest* contest = nullptr;
    size_t index = 0;
  };

  const Program& program() const { return session_.program(); }

  bool is_tunable(const StepRecord& record) const {
    const Binding& binding = program().binding(record.node);
    const Site site = program().site(record.node);
    // A record does not hold the elements that such an operator is planned from.
    if (!binding.tactic || binding.tactic->name != record.tactic || op_of(site.node).shape_inputs)
      return false;
    return binding.tactic->packings || !binding.kernel->knobs(record.workload).empty();
  }

  void gather_contests(const std::vector<StepRecord>& records) {
    std::map<std::string, std::vector<const StepRecord*>> groups;
    for (const StepRecord& record : records) {
      if (!is_tunable(record)) continue;
      auto& group = groups[kernel_key(program().site(record.node))];
      if (group.empty() || same_shapes(group[0]->workload, record.workload))
        group.push_back(&record);
    }
    contests_.reserve(groups.size());
    for (const auto& [key, group] : groups) {
      std::vector<int> nodes;
      for (const StepRecord* record : group) nodes.push_back(record->node);
      const auto& kernels = result_.schedule.kernels;
      const auto settled = kernels.find(key);
      Contest& contest =
          contests_.emplace_back(program(), nodes, group[0]->workload,
                                 settled == kernels.end() ? nullptr : &settled->second);
      for (size_t seat = 0; seat < nodes.size(); ++seat) seats_[nodes[seat]] = {&contest, seat};
    }
  }

  // False once no contest has anything left to try.
  bool start_heat(const std::function<void()>& tick) {
    int challengers = 0;
    size_t scratch_bytes = 0;
    for (Contest& contest : contests_) {
      challengers += contest.start_heat();
      scratch_bytes = std::max(scratch_bytes, contest.scratch_bytes());
      tick();
    }
    if (!scratch_ || scratch_bytes > scratch_bytes_) {
      scratch_ = allocate(scratch_bytes);
      scratch_bytes_ = scratch_bytes;
    }
    result_.candidates += challengers;
    return challengers > 0;
  }

  // Runs the model, with play(seat, step, buffers) in place of each step that is being tuned.
  template <class Play>
  void run_model(const Play& play) {
    session_.run(inputs_, [&](const PlannedStep& planned, const Buffers& buffers) {
      const Seat& seat = seats_[planned.node];
      const bool seated =
          seat.contest && planned.tactic == program().binding(planned.node).tactic->name;
      seated ? play(seat, planned.step, buffers) : planned.step.run(buffers);
    });
  }

  void play_round(int round, const std::function<void()>& tick) {
    for (int lane = 0; lane < Contest::kLanes; ++lane) {
      run_model([&](const Seat& seat, const Step&, const Buffers& buffers) {
        seat.contest->run_turn(seat.index, round * Contest::kLanes + lane,
                               {buffers.inputs, buffers.outputs, scratch_.get()});
      });
      tick();
    }
  }

  void finish_heat() {
    bool any_winner = false;
    for (Contest& contest : contests_) any_winner |= contest.pick_winner();
    if (any_winner) {
      run_model([&](const Seat& seat, const Step& step, const Buffers& buffers) {
        seat.contest->verify(seat.index, step, buffers, scratch_.get());
      });
    }
    for (Contest& contest : contests_) result_.rejected += contest.finish_heat() ? 0 : 1;
  }

  Session& session_;
  std::span<const Tensor> inputs_;
  TuningResult& result_;
  std::vector<Contest> contests_;
  std::vector<Seat> seats_;  // By node.
  std::shared_ptr<std::byte> scratch_;
  size_t scratch_bytes_ = 0;
};

}  // namespace

TuningResult tune_operators(const std::shared_ptr<const Program>& program,
                            std::span<const std::vector<Tensor>> samples, double budget,
                            const std::function<void(double)>& progress) {
  const Timer timer;
  TuningResult result = {{.disabled = program->schedule().disabled,
                          .machine = machine_key(),
                          .threads = program->threads()}};
  if (budget <= 0) return result;
  const auto tick = [&] { progress(std::min(1.0, timer.seconds() / budget)); };

  // The slowest sample goes first, since the first one decides how weights are packed.
  Session session(program);
  std::multimap<double, std::pair<size_t, std::vector<StepRecord>>, std::greater<>> by_time;
  double time_left = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    session.run(samples[i]);
    std::vector<StepRecord> records = session.trace(samples[i]);
    const double seconds = total_seconds(records);
    by_time.emplace(seconds, std::pair(i, std::move(records)));
    time_left += seconds;
    tick();
  }
  for (const auto& [seconds, sample] : by_time) {
    if (seconds == 0) break;
    const double share = (budget - timer.seconds()) * seconds / time_left;
    Tournament(session, samples[sample.first], result).play(sample.second, share, tick);
    time_left -= seconds;
  }
  return result;
}

}  // namespace burnish
