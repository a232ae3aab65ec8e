#include "tune/contest.h"

#include <algorithm>
#include <utility>

#include "base/math.h"
#include "base/thread_pool.h"
#include "ir/elements.h"
#include "tune/race.h"

namespace burnish {
namespace {

// Well above what another order of summation or Winograd costs, and below the lossless budget.
constexpr double kMaxKernelError = 2e-5;

// A challenger is judged on at least so many paired timings, and given up after so many.
constexpr size_t kMinRatios = 4;
constexpr size_t kMaxRatios = 16;

bool has_a_chance(const std::vector<double>& ratios) {
  if (ratios.size() < 2) return true;
  if (ratios.size() < kMinRatios) return std::ranges::max(ratios) > 0.97;
  return ratios.size() < kMaxRatios && median(ratios) > 1.01;
}

}  // namespace

Contest::Contest(Stint& stint, const Program& program, Terms terms)
    : stint_(stint),
      program_(program),
      terms_(std::move(terms)),
      baseline_(enter(terms_.baseline, nullptr)) {
  entrants_.push_back(terms_.leader ? enter(*terms_.leader, &baseline_) : baseline_);
}

Contest::Entrant Contest::enter(Candidate candidate, const Entrant* sibling) const {
  const FlushDenormals mode;  // As a program packs.
  Entrant entrant = {.proposal = to_string(candidate)};
  for (const int node : terms_.nodes) {
    const Binding& binding = program_.binding(node);
    std::shared_ptr<const Kernel> kernel;
    if (candidate.packs_like({binding.tactic, binding.packing})) {
      kernel = {kernel, binding.kernel.get()};  // Borrowed.
    } else if (sibling && candidate.packs_like(sibling->candidate)) {
      kernel = sibling->kernels[entrant.kernels.size()];
    } else {
      stint_.tick();
      kernel = candidate.tactic->prepare(program_.site(node), candidate.packing);
    }
    candidate.params = settle(kernel->knobs(terms_.workload), candidate.params);
    entrant.steps.push_back(kernel->plan(terms_.workload, candidate.params));
    entrant.kernels.push_back(std::move(kernel));
  }
  entrant.candidate = std::move(candidate);
  entrant.seconds.resize(terms_.nodes.size());
  return entrant;
}

int64_t Contest::weight_bytes() const {
  const Site site = program_.site(terms_.nodes[0]);
  int64_t bytes = 1;
  for (size_t i = 0; i < site.node.inputs.size(); ++i) {
    if (site.constant(i)) bytes += site.constant(i)->byte_size();
  }
  return bytes * std::ssize(terms_.nodes);
}

int64_t Contest::repacked_bytes() const {
  const auto is_repacked = [&](const Entrant& entrant) {
    return !entrant.candidate.packs_like(best());
  };
  return weight_bytes() * std::ranges::count_if(entrants_, is_repacked);
}

int Contest::start_heat(int64_t& spare_bytes) {
  const std::shared_ptr<const Kernel> kernel = entrants_[0].kernels[0];
  const Workload& workload = terms_.workload;
  const std::vector<Knob> knobs =
      terms_.turns_knobs ? kernel->knobs(workload) : std::vector<Knob>();
  const auto estimate = [&](const Params& params) { return kernel->estimate(workload, params); };

  const size_t before = size();
  spare_bytes += repacked_bytes();
  while (size() < kLanes) {
    const int64_t spare = std::max<int64_t>(0, spare_bytes - repacked_bytes());
    const std::vector<Candidate> proposals = terms_.search.propose(
        best(), knobs, estimate, kLanes - size(), ceil_div(spare, weight_bytes()));
    if (proposals.empty()) break;
    for (const Candidate& candidate : proposals) {
      Entrant entrant = enter(candidate, entrants_.data());
      // A kernel may decline these shapes.
      if (entrant.steps[0].run) entrants_.push_back(std::move(entrant));
    }
  }
  spare_bytes -= repacked_bytes();
  return static_cast<int>(size() - before);
}

void Contest::start_final() {
  // Challengers that are still undecided stay open to a later search.
  terms_.search = Search({}, tried());
  entrants_.resize(1);
  entrants_[0].ratios.clear();
  if (best() != baseline_.candidate) entrants_.insert(entrants_.begin(), baseline_);
}

size_t Contest::scratch_bytes() const {
  size_t bytes = 0;
  for (const Entrant& entrant : entrants_) bytes = std::max(bytes, entrant.steps[0].scratch_bytes);
  return bytes;
}

double Contest::run_turn(size_t seat, size_t run, const Buffers& buffers) {
  // Seats are staggered, so that a slow spell of the machine falls on all entrants alike.
  Entrant& entrant = entrants_[(seat + run) % size()];
  return entrant.seconds[seat].emplace_back(stint_.time(
      entrant.steps[seat], buffers, program_.site(terms_.nodes[seat]), entrant.candidate));
}

bool Contest::pick_winner() {
  const Entrant& incumbent = entrants_[0];
  if (!incumbent.seconds[0].empty()) seconds_ = median(incumbent.seconds[0]);
  winner_ = 0;
  winner_differs_ = false;
  speedup_ = 1;
  for (size_t index = 1; index < size(); ++index) {
    Entrant& challenger = entrants_[index];
    for (size_t seat = 0; seat < terms_.nodes.size(); ++seat) {
      const std::vector<double>& old_times = incumbent.seconds[seat];
      const std::vector<double>& new_times = challenger.seconds[seat];
      for (size_t i = 0; i < std::min(old_times.size(), new_times.size()); ++i) {
        challenger.ratios.push_back(old_times[i] / new_times[i]);
      }
    }
    if (challenger.ratios.size() < kMinRatios) continue;
    const Standing standing = judge(challenger.ratios);
    if (standing.significant && standing.speedup > speedup_) {
      winner_ = index;
      speedup_ = standing.speedup;
    }
  }
  return winner_ != 0;
}

void Contest::verify(size_t seat, const Step& original, const Buffers& buffers,
                     std::byte* scratch) {
  original.run(buffers);
  if (winner_ == 0) return;
  std::vector<Tensor> results;
  std::vector<void*> addresses;
  for (const Operand& output : terms_.workload.outputs) {
    addresses.push_back(results.emplace_back(output.dtype, output.shape).data());
  }
  entrants_[winner_].steps[seat].run({buffers.inputs, addresses, scratch});
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor expected(results[i].dtype(), results[i].shape(), buffers.outputs[i]);
    winner_differs_ |= !(relative_error(results[i], expected) <= kMaxKernelError);
  }
}

void Contest::promote_winner() {
  // Other params will be tried again on top of the winner's. Another packing has only this chance,
  // so one that came close, or was ahead but unsteady, now meets the winner.
  constexpr double kClose = 0.97;
  std::vector<Entrant> others = std::exchange(entrants_, {});
  entrants_.push_back(std::move(others[winner_]));
  for (size_t index = 1; index < others.size(); ++index) {
    Entrant& other = others[index];
    if (index == winner_ || other.candidate.packs_like(best())) continue;
    if (!other.ratios.empty() && median(other.ratios) < kClose * speedup_) continue;
    entrants_.emplace_back(std::move(other)).ratios.clear();
  }
}

void Contest::finish_heat() {
  if (winner_differs_) {
    ++stint_.result().rejected;
    entrants_.erase(entrants_.begin() + static_cast<ptrdiff_t>(winner_));
    speedup_ = 1;
  } else if (winner_ != 0) {
    promote_winner();
  }
  const auto is_out = [](const Entrant& entrant) { return !has_a_chance(entrant.ratios); };
  entrants_.erase(std::remove_if(entrants_.begin() + 1, entrants_.end(), is_out), entrants_.end());
  for (Entrant& entrant : entrants_) entrant.seconds.assign(terms_.nodes.size(), {});
}

std::set<std::string> Contest::tried() const {
  std::set<std::string> tried = terms_.search.tried();
  for (size_t index = 1; index < size(); ++index) tried.erase(entrants_[index].proposal);
  return tried;
}

}  // namespace burnish
