#include "tune/kernel_tuning.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "ops/op.h"
#include "tune/questions.h"
#include "tune/tournament.h"

namespace burnish {
namespace {

// The lightest workloads are left alone, as long as together they are this share of the model.
constexpr double kNegligibleShare = 0.005;
// No tournament is held for less than this. It is well above the negligible share, so that what one
// job left out does not start a race in the next.
constexpr double kWorthwhileShare = 0.02;
// A step this short is all overhead.
constexpr double kShortestStep = 2e-6;

// What the model does on one sample.
struct Survey {
  std::span<const Tensor> inputs;
  // By node. Those that no kernel runs, or none that can be raced, have no workload.
  std::map<int, Workload> workloads;
  std::vector<double> seconds;
  double run_seconds = 0;  // By the wall clock.
};

Survey take_survey(Stint& stint, Session& session, std::span<const Tensor> inputs) {
  const Program& program = session.program();
  Survey survey = {inputs};
  const double start = stint.now();
  stint.run(session, inputs, [&](const PlannedStep& planned, const Buffers& buffers) {
    planned.step.run(buffers);
    const Tactic* tactic = program.binding(planned.node).tactic;
    // A workload does not hold the elements that an operator with shape inputs is planned from.
    if (tactic && tactic->name == planned.tactic &&
        !op_of(program.site(planned.node).node).shape_inputs) {
      survey.workloads.emplace(planned.node, planned.workload);
    }
  });
  survey.run_seconds = stint.now() - start;
  survey.seconds.resize(program.node_count());

  // The best of a few runs, if they come cheap. With no time even for one, nothing will be raced.
  const double allowance = stint.job().seconds / stint.samples().size();
  for (int run = 0; run < 3 && survey.run_seconds * (run == 0 ? 4 : 40) < allowance; ++run) {
    const Timer timer;
    std::vector<double> seconds;
    stint.time_nodes(session, inputs, seconds);
    survey.run_seconds = std::min(survey.run_seconds, timer.seconds());
    for (size_t node = 0; node < seconds.size(); ++node) {
      survey.seconds[node] =
          run == 0 ? seconds[node] : std::min(survey.seconds[node], seconds[node]);
    }
  }
  return survey;
}

// One question, and all the nodes that ask it.
struct Matter {
  Question question;
  std::vector<int> nodes;
  Workload workload;
  double seconds = 0;  // Of all the nodes.

  Candidate given;  // What the nodes would run without an answer.
  std::vector<const Tactic*> tactics;
  std::vector<Candidate> repackings;
  Precedent precedent;
  const Contest* contest = nullptr;
};

class KernelTuning {
 public:
  KernelTuning(Stint& stint, const std::shared_ptr<const Program>& program, Stage stage)
      : stint_(stint), program_(*program), session_(program), stage_(stage) {}

  void run(std::span<const std::span<const Tensor>> samples) {
    std::vector<Survey> surveys;
    double seconds_left = 0;
    for (const std::span<const Tensor> inputs : samples) {
      seconds_left += surveys.emplace_back(take_survey(stint_, session_, inputs)).run_seconds;
    }
    // Each sample gets as many runs, and what one leaves over goes to the rest.
    for (const Survey& survey : surveys) {
      const double share = std::min(1.0, survey.run_seconds / seconds_left);
      tune(survey, stint_.now() + share * (stint_.job().seconds - stint_.now()));
      seconds_left -= survey.run_seconds;
    }
  }

 private:
  bool chooses_algorithms() const { return stage_ == Stage::kSubgraphs; }
  Site site_of(const Matter& matter) const { return program_.site(matter.nodes[0]); }

  void tune(const Survey& survey, double deadline) {
    std::vector<Matter> matters = gather(survey);
    Tournament tournament(stint_, session_, survey.inputs, survey.run_seconds, deadline);
    for (Matter* matter : worth_racing(matters, survey)) {
      if (tournament.has_time()) matter->contest = &tournament.add(terms_for(*matter));
    }
    const auto entries = [&](bool complete) {
      std::vector<BankEntry> all;
      for (const Matter& matter : matters) {
        if (matter.contest) all.push_back(complete ? outcome(matter, tournament) : interim(matter));
      }
      return all;
    };
    const bool played = tournament.play([&] { stint_.checkpoint(entries(false)); });
    if (played) stint_.checkpoint(entries(true));

    for (const Matter& matter : matters) {
      const Precedent& known = matter.precedent;
      if (played && matter.contest) {
        adopt(matter, outcome(matter, tournament));
      } else if (known.settled || known.banked) {
        adopt(matter, known.settled ? *known.latest() : *known.banked);
      }
    }
  }

  // Nothing if the node has no choice to make.
  std::optional<Matter> matter_of(int node, const Workload& workload) const {
    const Site site = program_.site(node);
    const int threads = program_.threads();
    Matter matter = {.workload = workload, .given = bound_candidate(program_, node, workload)};
    matter.tactics = {matter.given.tactic};
    const auto packed = packed_.find(kernel_key(site));
    if (chooses_algorithms()) {
      matter.tactics = eligible_tactics(site, program_.schedule(), stint_.job().tactics);
      matter.question = algorithm_question(site, matter.tactics, threads);
      matter.repackings = all_algorithms(site, matter.tactics);
      std::erase_if(matter.repackings,
                    [&](const Candidate& other) { return same_algorithm(other, matter.given); });
    } else if (packed == packed_.end()) {
      matter.question = packing_question(site, matter.given, threads);
      matter.repackings = all_packings(site, matter.given);
      std::erase_if(matter.repackings,
                    [&](const Candidate& other) { return other.packs_like(matter.given); });
    } else {
      if (packed->second != matter.given.packing)
        matter.given = {matter.given.tactic, packed->second};
      matter.question = params_question(site, matter.given, threads);
    }
    matter.question.shapes = input_shapes(workload);

    const auto turns = [](const Knob& knob) { return knob.values.size() > 1; };
    const bool has_knobs =
        !chooses_algorithms() &&
        std::ranges::any_of(program_.binding(node).kernel->knobs(workload), turns);
    return has_knobs || !matter.repackings.empty() ? std::optional(matter) : std::nullopt;
  }

  // The heaviest first.
  std::vector<Matter> gather(const Survey& survey) {
    std::vector<Matter> matters;
    // Nodes with one key share their packing, so in one tournament they can only be in one contest.
    std::map<std::string, std::vector<Shape>> entered;
    for (const auto& [node, workload] : survey.workloads) {
      const std::string key = kernel_key(program_.site(node));
      const std::vector<Shape> shapes = input_shapes(workload);
      if (answered_.contains({key, shapes})) continue;
      if (entered.emplace(key, shapes).first->second != shapes) continue;
      std::optional<Matter> own = matter_of(node, workload);
      if (!own) continue;
      auto matter = std::ranges::find(matters, own->question, &Matter::question);
      if (matter == matters.end()) {
        own->precedent = stint_.look_up(own->question);
        matter = matters.insert(matter, std::move(*own));
      }
      matter->nodes.push_back(node);
      matter->seconds += survey.seconds[node];
    }
    std::ranges::stable_sort(matters, std::greater(), &Matter::seconds);
    return matters;
  }

  static std::vector<Matter*> worth_racing(std::vector<Matter>& matters, const Survey& survey) {
    std::vector<Matter*> open;
    double open_seconds = 0;
    for (Matter& matter : matters) {
      if (matter.precedent.settled || matter.seconds < kShortestStep * matter.nodes.size())
        continue;
      open.push_back(&matter);
      open_seconds += matter.seconds;
    }
    const double total = std::reduce(survey.seconds.begin(), survey.seconds.end());
    if (open.empty() || open_seconds < kWorthwhileShare * total) return {};
    for (double left_out = 0; (left_out += open.back()->seconds) < kNegligibleShare * total;) {
      open.pop_back();
    }
    return open;
  }

  std::optional<Candidate> choice_in(const Matter& matter,
                                     const std::optional<BankEntry>& entry) const {
    const auto choice =
        entry ? candidate_of(*entry, site_of(matter), matter.tactics) : std::nullopt;
    // An algorithm that the nodes have already comes with what operator tuning made of it.
    return choice && chooses_algorithms() && same_algorithm(*choice, matter.given) ? matter.given
                                                                                   : choice;
  }

  Contest::Terms terms_for(const Matter& matter) const {
    const Precedent& known = matter.precedent;
    return {.nodes = matter.nodes,
            .workload = matter.workload,
            .baseline = choice_in(matter, known.banked).value_or(matter.given),
            .leader = choice_in(matter, known.checkpoint),
            .search = {matter.repackings, known.latest().value_or(BankEntry()).tried},
            .turns_knobs = !chooses_algorithms()};
  }

  BankEntry entry_for(const Matter& matter, const Candidate& choice, double seconds) const {
    return {.question = matter.question,
            .choice = std::string(choice.tactic->name),
            .packing =
                chooses_algorithms() ? variant_of(*choice.tactic, choice.packing) : choice.packing,
            .params = chooses_algorithms() ? Params() : choice.params,
            .seconds_before = seconds,
            .seconds_after = seconds};
  }

  // The state of a search whose leader has yet to win the final.
  BankEntry interim(const Matter& matter) const {
    BankEntry entry = entry_for(matter, matter.contest->best(), matter.contest->seconds());
    entry.tried = matter.contest->tried();
    return entry;
  }

  BankEntry outcome(const Matter& matter, const Tournament& tournament) const {
    BankEntry entry = interim(matter);
    entry.seconds_after /= matter.contest->speedup();
    // The final was against the bank's choice, which had its own lead over the default.
    if (const auto& banked = matter.precedent.banked; banked && banked->seconds_after > 0) {
      entry.seconds_before *= banked->seconds_before / banked->seconds_after;
    }
    entry.exhausted = tournament.is_exhausted(*matter.contest);
    stint_.complete(entry);
    return entry;
  }

  void adopt(const Matter& matter, const BankEntry& entry) {
    const std::optional<Candidate> choice = choice_in(matter, entry);
    if (!choice) return;
    const Provenance provenance = stint_.answer(
        matter.precedent, entry, entry_for(matter, matter.given, entry.seconds_before));
    Schedule& schedule = stint_.result().schedule;
    bool changed = false;
    for (const int node : matter.nodes) {
      const Site site = program_.site(node);
      const Candidate bound = bound_candidate(program_, node, matter.workload);
      if (!chooses_algorithms()) {
        set_kernel(schedule, site, *choice, entry.question.shapes);
        packed_[kernel_key(site)] = choice->packing;
        answered_.emplace(kernel_key(site), entry.question.shapes);
        // A packing that another shape chose is that shape's gain.
        changed |= matter.given.packs_like(bound) ? *choice != bound
                                                  : entry.seconds_after < entry.seconds_before;
      } else if (!same_algorithm(*choice, bound)) {
        set_algorithm(schedule, site, *choice);
        changed = true;
      }
    }
    if (!changed) return;
    const Site site = site_of(matter);
    stint_.result().improved.push_back(describe_gain(first_origin(site.graph, site.node), entry,
                                                     std::ssize(matter.nodes), provenance));
  }

  Stint& stint_;
  const Program& program_;
  Session session_;
  Stage stage_;
  // By kernel_key(), from the samples so far.
  std::map<std::string, Params> packed_;
  std::set<std::pair<std::string, std::vector<Shape>>> answered_;
};

}  // namespace

void tune_algorithms(Stint& stint, const std::shared_ptr<const Program>& program) {
  KernelTuning(stint, program, Stage::kSubgraphs).run(std::span(stint.samples()).first(1));
}

void tune_knobs(Stint& stint, const std::shared_ptr<const Program>& program) {
  KernelTuning(stint, program, Stage::kOperators).run(stint.samples());
}

}  // namespace burnish
