#include "tune/contest.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/timer.h"
#include "ir/elements.h"
#include "tune/race.h"

namespace burnish {
namespace {

// Well above what another order of summation or Winograd costs, and below the lossless budget.
constexpr double kMaxKernelError = 2e-5;

Candidate starting_point(const Binding& binding, const Workload& workload,
                         const KernelChoice* settled) {
  if (!settled) return {binding.tactic, binding.packing, binding.params(workload)};
  return {*std::ranges::find(all_tactics(), settled->tactic, &Tactic::name), settled->packing};
}

std::vector<Candidate> repackings(const Program& program, int node) {
  const Site site = program.site(node);
  return all_packings(site, eligible_tactics(site, program.schedule()));
}

}  // namespace

Contest::Contest(const Program& program, std::vector<int> nodes, Workload workload,
                 const KernelChoice* settled)
    : program_(program),
      nodes_(std::move(nodes)),
      workload_(std::move(workload)),
      entrants_{enter(starting_point(program.binding(nodes_[0]), workload_, settled), nullptr)},
      search_(entrants_[0].candidate,
              settled ? std::vector<Candidate>() : repackings(program, nodes_[0])) {}

Contest::Entrant Contest::enter(Candidate candidate, const Entrant* sibling) const {
  const auto packed_as = [&](const auto& other) {
    return other.tactic == candidate.tactic && other.packing == candidate.packing;
  };
  Entrant entrant;
  for (const int node : nodes_) {
    const Binding& binding = program_.binding(node);
    std::shared_ptr<const Kernel> kernel;
    if (packed_as(binding)) {
      kernel = {kernel, binding.kernel.get()};  // Borrowed.
    } else if (sibling && packed_as(sibling->candidate)) {
      kernel = sibling->kernels[entrant.kernels.size()];
    } else {
      kernel = candidate.tactic->prepare(program_.site(node), candidate.packing);
    }
    candidate.params = settle(kernel->knobs(workload_), candidate.params);
    entrant.steps.push_back(kernel->plan(workload_, candidate.params));
    entrant.kernels.push_back(std::move(kernel));
  }
  entrant.candidate = std::move(candidate);
  return entrant;
}

int Contest::start_heat() {
  const std::vector<Knob> knobs = entrants_[0].kernels[0]->knobs(workload_);
  for (Candidate& candidate : search_.propose(knobs, kLanes - 1)) {
    Entrant entrant = enter(std::move(candidate), entrants_.data());
    if (entrant.steps[0].run) entrants_.push_back(std::move(entrant));
  }
  for (Entrant& entrant : entrants_) entrant.seconds.assign(nodes_.size(), {});
  return static_cast<int>(entrants_.size() - 1);
}

size_t Contest::scratch_bytes() const {
  size_t bytes = 0;
  for (const Entrant& entrant : entrants_) bytes = std::max(bytes, entrant.steps[0].scratch_bytes);
  return bytes;
}

void Contest::run_turn(size_t seat, int run, const Buffers& buffers) {
  // Seats are staggered, so that a slow spell of the machine falls on all entrants alike.
  Entrant& entrant = entrants_[(seat + run) % entrants_.size()];
  const Timer timer;
  entrant.steps[seat].run(buffers);
  entrant.seconds[seat].push_back(timer.seconds());
}

bool Contest::pick_winner() {
  const Entrant& incumbent = entrants_[0];
  if (seconds_ == 0 && !incumbent.seconds[0].empty()) seconds_ = median(incumbent.seconds[0]);
  for (size_t index = 1; index < entrants_.size(); ++index) {
    std::vector<double> ratios;
    for (size_t seat = 0; seat < nodes_.size(); ++seat) {
      const std::vector<double>& old_times = incumbent.seconds[seat];
      const std::vector<double>& new_times = entrants_[index].seconds[seat];
      for (size_t i = 0; i < std::min(old_times.size(), new_times.size()); ++i) {
        ratios.push_back(old_times[i] / new_times[i]);
      }
    }
    if (ratios.empty()) continue;
    const Standing standing = judge(std::move(ratios));
    if (standing.significant && standing.speedup > winner_speedup_) {
      winner_ = index;
      winner_speedup_ = standing.speedup;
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
  for (const Operand& output : workload_.outputs) {
    addresses.push_back(results.emplace_back(output.dtype, output.shape).data());
  }
  entrants_[winner_].steps[seat].run({buffers.inputs, addresses, scratch});
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor expected(results[i].dtype(), results[i].shape(), buffers.outputs[i]);
    winner_differs_ |= !(relative_error(results[i], expected) <= kMaxKernelError);
  }
}

bool Contest::finish_heat() {
  const bool held = !winner_differs_;
  if (winner_ != 0 && held) {
    std::swap(entrants_[0], entrants_[winner_]);
    search_.accept(entrants_[0].candidate);
    speedup_ *= winner_speedup_;
  }
  entrants_.resize(1);
  winner_ = 0;
  winner_speedup_ = 1;
  winner_differs_ = false;
  return held;
}

void Contest::record(TuningResult& result) const {
  const Site site = program_.site(nodes_[0]);
  const Candidate& best = search_.best();
  std::vector<Shape> shapes;
  for (const Operand& input : workload_.inputs) shapes.push_back(input.shape);

  KernelChoice& choice = result.schedule.kernels[kernel_key(site)];
  choice.tactic = best.tactic->name;
  choice.version = best.tactic->version;
  choice.packing = best.packing;
  choice.shapes.push_back({shapes, best.params});
  if (speedup_ == 1) return;

  const Origin origin =
      site.node.origins.empty() ? Origin{.op = site.node.op} : site.node.origins[0];
  shapes.resize(std::min<size_t>(shapes.size(), 2));
  result.improved.push_back(
      {.name = origin.node.empty() ? site.graph[site.node.outputs[0]].name : origin.node,
       .op = origin.op,
       .shapes = join(shapes, " x "),
       .choice = to_string(best),
       .count = static_cast<int>(nodes_.size()),
       .seconds_before = seconds_,
       .seconds_after = seconds_ / speedup_});
}

}  // namespace burnish
