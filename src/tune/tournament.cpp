#include "tune/tournament.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/memory.h"

namespace burnish {
namespace {

// Heats are short, so that a laggard soon makes room for the next candidate.
constexpr size_t kHeatRounds = 2;
constexpr size_t kMinFinalRounds = 4;
constexpr size_t kMaxFinalRounds = 25;
// What checking the winners costs, in runs of the model.
constexpr double kVerifyRuns = 2;
// The most weights that challengers may pack for themselves at one time, give or take one node's.
constexpr int64_t kMaxRepackedBytes = 128 << 20;

}  // namespace

std::vector<Shape> input_shapes(const Workload& workload) {
  std::vector<Shape> shapes;
  shapes.reserve(workload.inputs.size());
  for (const Operand& input : workload.inputs) shapes.push_back(input.shape);
  return shapes;
}

Tournament::Tournament(Stint& stint, Session& session, std::span<const Tensor> inputs,
                       double run_seconds, double deadline)
    : stint_(stint),
      session_(session),
      inputs_(inputs),
      run_seconds_(run_seconds),
      deadline_(deadline),
      final_seconds_(0.2 * (deadline - stint.now())),
      seats_(session.program().node_count()) {}

// Beyond what the shortest heat and the final need.
double Tournament::seconds_to_spare() const {
  const auto final_of = [&](size_t rounds) { return (2 * rounds + kVerifyRuns) * run_seconds_; };
  const double reserve =
      std::clamp(final_seconds_, final_of(kMinFinalRounds), final_of(kMaxFinalRounds));
  return deadline_ - stint_.now() - reserve - (Contest::kLanes + kVerifyRuns) * run_seconds_;
}

bool Tournament::has_time() const { return seconds_to_spare() > 0; }

const Contest& Tournament::add(Contest::Terms terms) {
  Contest& contest =
      *contests_.emplace_back(std::make_unique<Contest>(stint_, session_.program(), terms));
  for (size_t seat = 0; seat < terms.nodes.size(); ++seat) {
    seats_[terms.nodes[seat]] = {&contest, seat, terms.workload};
  }
  return contest;
}

bool Tournament::play(const std::function<void()>& after_heat) {
  if (contests_.empty() || !has_time()) return false;
  do {
    const size_t lanes = start_heat();
    if (lanes == 1) break;
    play_rounds(lanes, kHeatRounds, stint_.now() + seconds_to_spare() + lanes * run_seconds_);
    finish_heat();
    after_heat();
  } while (has_time());

  size_t lanes = 1;
  for (const auto& contest : contests_) {
    contest->start_final();
    lanes = std::max(lanes, contest->size());
  }
  // Without a challenger, one run is enough to know the baselines' times.
  play_rounds(lanes, lanes == 1 ? 1 : kMaxFinalRounds,
              std::max(deadline_ - kVerifyRuns * run_seconds_,
                       stint_.now() + lanes * (kMinFinalRounds + 1) * run_seconds_));
  finish_heat();
  return true;
}

bool Tournament::is_exhausted(const Contest& contest) const {
  return exhausted_.contains(&contest);
}

// Returns how many lanes the fullest contest has.
size_t Tournament::start_heat() {
  int64_t spare_bytes = kMaxRepackedBytes;
  for (const auto& contest : contests_) spare_bytes -= contest->repacked_bytes();
  size_t lanes = 1;
  for (const auto& contest : contests_) {
    // Packing takes time too.
    if (!is_exhausted(*contest) && has_time()) {
      const bool unhindered = spare_bytes > 0;
      stint_.result().candidates += contest->start_heat(spare_bytes);
      if (unhindered && contest->size() == 1) exhausted_.insert(contest.get());
    }
    lanes = std::max(lanes, contest->size());
  }
  return lanes;
}

// Plays at least one round, and no other that would end after `deadline`.
void Tournament::play_rounds(size_t lanes, size_t rounds, double deadline) {
  size_t bytes = 0;
  for (const auto& contest : contests_) bytes = std::max(bytes, contest->scratch_bytes());
  if (!scratch_ || bytes > scratch_bytes_) {
    scratch_ = allocate(scratch_bytes_ = bytes);
    std::memset(scratch_.get(), 0, bytes);  // Or its first user would pay for the pages.
  }

  for (size_t round = 0; round < rounds; ++round) {
    const double start = stint_.now();
    if (round > 0 && start + lanes * run_seconds_ > deadline) return;
    double seconds = 0;
    stint_.meter().start_round();
    for (size_t lane = 0; lane < lanes; ++lane) {
      run_model([&](const Seat& seat, const Step&, const Buffers& buffers) {
        seconds += seat.contest->run_turn(seat.index, round * lanes + lane,
                                          {buffers.inputs, buffers.outputs, scratch_.get()});
      });
    }
    stint_.meter().finish_round(seconds, round > 0);
    // Challengers may be slower than the defaults, and the machine may have become so.
    run_seconds_ = (run_seconds_ + (stint_.now() - start) / lanes) / 2;
  }
}

void Tournament::finish_heat() {
  bool any_winner = false;
  for (const auto& contest : contests_) any_winner |= contest->pick_winner();
  if (any_winner) {
    run_model([&](const Seat& seat, const Step& step, const Buffers& buffers) {
      seat.contest->verify(seat.index, step, buffers, scratch_.get());
    });
  }
  for (const auto& contest : contests_) contest->finish_heat();
}

void Tournament::run_model(const Turn& turn) {
  stint_.run(session_, inputs_, [&](const PlannedStep& planned, const Buffers& buffers) {
    const Seat& seat = seats_[planned.node];
    // Sizes that come from data may change when an earlier step rounds differently.
    const bool seated = seat.contest &&
                        planned.tactic == session_.program().binding(planned.node).tactic->name &&
                        std::ranges::equal(planned.workload.inputs, seat.workload.inputs, {},
                                           &Operand::shape, &Operand::shape);
    seated ? turn(seat, planned.step, buffers) : planned.step.run(buffers);
  });
}

}  // namespace burnish
