// Building a program packs all its weights, so decisions are not raced one by one. As many as do
// not overlap are switched together, and those that win are raced once more, without the losers.

#include "tune/decision_tuning.h"

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "tune/docket.h"

namespace burnish {
namespace {

// A dispute, and the option that challenges its answer.
struct Motion {
  Dispute* dispute = nullptr;
  std::string option;
};
using Motions = std::vector<Motion>;

bool wins(const Standing& standing) { return standing.significant && standing.speedup > 1; }

class DecisionTuning {
 public:
  DecisionTuning(Stint& stint, const std::shared_ptr<const Program>& program, double deadline)
      : stint_(stint), program_(program), deadline_(deadline), docket_(stint, *program) {}

  std::shared_ptr<const Program> run() {
    if (!next_motions().empty() && stint_.now() < deadline_) learn_outputs();
    while (!expected_.empty() && has_time()) {
      const Motions motions = next_motions();
      if (motions.empty()) break;
      hear(motions);
    }
    if (!close()) return program_;
    return incumbent_ ? incumbent_ : build({});
  }

 private:
  void learn_outputs() {
    Session session(program_);
    const double start = stint_.now();
    for (const std::span<const Tensor> inputs : stint_.samples())
      expected_.push_back(outputs(session, inputs));
    run_seconds_ = stint_.now() - start;
    // Until one has been built. Packing goes at about this many bytes a second.
    constexpr double kPackingRate = 1e9;
    for (const Value& value : docket_.graph().values) {
      if (value.constant) build_seconds_ += value.constant->byte_size() / kPackingRate;
    }
  }

  std::vector<Tensor> outputs(Session& session, std::span<const Tensor> inputs) {
    std::vector<double> seconds;
    const std::span<const Tensor> results = stint_.time_nodes(session, inputs, seconds);
    return {results.begin(), results.end()};
  }

  // For the shortest race, and for its confirmation.
  bool has_time() const {
    const double race_seconds = build_seconds_ + (kMinDuelRuns + 2) * run_seconds_;
    return stint_.now() + (incumbent_ ? 0 : build_seconds_) + 2 * race_seconds < deadline_;
  }

  // The decisions that span the most nodes go first, as they may make the others moot.
  Motions next_motions() {
    Motions open;
    for (auto& [key, dispute] : docket_.disputes()) {
      if (const auto option = dispute.next_option())
        open.push_back({&dispute, std::string(*option)});
    }
    std::ranges::stable_sort(open, std::greater(),
                             [](const Motion& motion) { return motion.dispute->span; });
    Motions motions;
    Footprint taken;
    for (const Motion& motion : open) {
      const Footprint& footprint = motion.dispute->footprint;
      if (motions.size() == max_motions_ || overlap(footprint, taken)) continue;
      taken.insert(footprint.begin(), footprint.end());
      motions.push_back(motion);
    }
    return motions;
  }

  std::shared_ptr<const Program> build(const Motions& motions) {
    Schedule schedule = stint_.result().schedule;
    for (const Motion& motion : motions) schedule.decisions[motion.dispute->key] = motion.option;
    const Timer timer;
    auto program =
        std::make_shared<const Program>(docket_.graph(), std::move(schedule), program_->threads(),
                                        active_isa(), [&] { stint_.tick(); });
    build_seconds_ = timer.seconds();
    return program;
  }

  // Nothing if the challenger's outputs differ.
  std::optional<DuelResult> race(const std::shared_ptr<const Program>& program,
                                 const Motions& motions) {
    Session incumbent(incumbent_);
    Session challenger(program);
    const auto agree = [&](const Tensor& got, const Tensor& want) {
      return relative_error(got, want) <= stint_.job().max_error;
    };
    for (size_t i = 0; i < expected_.size(); ++i) {
      if (!std::ranges::equal(outputs(challenger, stint_.samples()[i]), expected_[i], agree))
        return std::nullopt;
    }
    const double start = stint_.now();
    for (const std::span<const Tensor> inputs : stint_.samples())
      outputs(incumbent, inputs);  // To warm up.
    run_seconds_ = std::min(run_seconds_, stint_.now() - start);

    std::vector<Footprint> footprints;
    for (const Motion& motion : motions) footprints.push_back(motion.dispute->footprint);
    // Other races may follow.
    return duel(stint_, incumbent, challenger, footprints,
                stint_.now() + (deadline_ - stint_.now()) / 4);
  }

  void hear(const Motions& motions) {
    if (!incumbent_) incumbent_ = build({});
    std::shared_ptr<const Program> challenger = build(motions);
    const std::optional<DuelResult> result = race(challenger, motions);
    if (!result && motions.size() > 1) {
      max_motions_ = motions.size() / 2;  // Until the one to blame is alone.
      return;
    }
    Motions winners;
    for (size_t i = 0; result && i < motions.size(); ++i) {
      Dispute& dispute = *motions[i].dispute;
      BankEntry& entry = dispute.entry;
      if (entry.seconds_before == 0) {
        entry.seconds_before = entry.seconds_after =
            result->parts[i].seconds / dispute.count / expected_.size();
      }
      if (wins(result->parts[i])) winners.push_back(motions[i]);
    }
    if (!result) {
      ++stint_.result().rejected;
      max_motions_ = SIZE_MAX;
    }
    for (const Motion& motion : motions) {
      motion.dispute->entry.tried.insert({motion.option, motion.dispute->entry.choice});
      motion.dispute->raced = true;
      ++stint_.result().candidates;
    }
    if (winners.size() < motions.size()) challenger.reset();
    if (!winners.empty()) confirm(challenger ? challenger : build(winners), winners);

    std::vector<BankEntry> entries;
    for (const Motion& motion : motions) {
      // Unlike a kernel's leader, this answer needs no final, but other options may be left.
      motion.dispute->entry.exhausted =
          motion.dispute->entry.tried.size() >= motion.dispute->options.size();
      entries.push_back(motion.dispute->entry);
    }
    stint_.checkpoint(entries);
    docket_.update();
  }

  void confirm(const std::shared_ptr<const Program>& challenger, const Motions& motions) {
    // Where their weights happen to lie sets two builds a few percent apart.
    constexpr double kClearlySlower = 0.97;
    const std::optional<DuelResult> result = race(challenger, motions);
    if (!result || (result->whole.significant && result->whole.speedup < kClearlySlower)) return;
    for (size_t i = 0; i < motions.size(); ++i) {
      if (!wins(result->parts[i])) continue;
      motions[i].dispute->entry.choice = motions[i].option;
      motions[i].dispute->entry.seconds_after /= result->parts[i].speedup;
      incumbent_.reset();
    }
    if (std::ranges::all_of(result->parts, wins)) incumbent_ = challenger;
  }

  // Enters the answers in the result, and returns whether any differs from the program's.
  bool close() {
    const bool any_raced =
        std::ranges::any_of(docket_.disputes(), [](const auto& item) { return item.second.raced; });
    bool changed = false;
    std::vector<BankEntry> entries;
    for (auto& [key, dispute] : docket_.disputes()) {
      BankEntry& entry = dispute.entry;
      if (dispute.count == 0 && !dispute.raced) continue;
      // Those that the time did not reach are as far as this much effort gets.
      if (any_raced && !dispute.precedent.settled) {
        stint_.complete(entry);
        entries.push_back(entry);
      } else if (!dispute.precedent.latest()) {
        continue;
      } else if (entry.effort == 0) {
        stint_.complete(entry);
      }
      BankEntry fallback = {entry.question, dispute.given};
      fallback.seconds_before = fallback.seconds_after = entry.seconds_before;
      const Provenance provenance = stint_.answer(dispute.precedent, entry, fallback);
      if (entry.choice == dispute.given || dispute.count == 0) continue;
      changed = true;
      TunedOperator& gain = stint_.result().improved.emplace_back(
          describe_gain(dispute.origin, entry, dispute.count, provenance));
      gain.choice = key.substr(0, key.find('(')) + " " + gain.choice;
    }
    stint_.checkpoint(entries);
    return changed;
  }

  Stint& stint_;
  std::shared_ptr<const Program> program_;
  double deadline_;
  Docket docket_;

  std::vector<std::vector<Tensor>> expected_;  // For each sample.
  // With the present answers, if that has been built.
  std::shared_ptr<const Program> incumbent_;
  size_t max_motions_ = SIZE_MAX;
  double run_seconds_ = 0;  // Of all samples.
  double build_seconds_ = 0;
};

}  // namespace

std::shared_ptr<const Program> tune_decisions(Stint& stint,
                                              const std::shared_ptr<const Program>& program,
                                              double deadline) {
  return DecisionTuning(stint, program, deadline).run();
}

}  // namespace burnish
