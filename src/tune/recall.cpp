// Building a schedule from the bank alone. It follows the order of a tuning job, since each answer
// changes the questions that come after it.

#include <algorithm>
#include <set>
#include <utility>

#include "ir/walk.h"
#include "lower/lower.h"
#include "tune/questions.h"
#include "tune/tuner.h"

namespace burnish {
namespace {

// The entries for all the shapes that `question` allows. The heaviest comes first: as in a job, it
// decides what must hold for every shape.
std::vector<BankEntry> answers(Bank& bank, const Question& question) {
  std::vector<BankEntry> entries = bank.find(question.stage, question.threads, question.work);
  std::erase_if(entries, [&](const BankEntry& entry) {
    return entry.question.field != question.field || !fits(entry.question.shapes, question.shapes);
  });
  const auto weight = [](const BankEntry& entry) {
    double elements = 0;
    for (const Shape& shape : entry.question.shapes) {
      double product = 1;
      for (const int64_t size : shape) product *= std::max<int64_t>(size, 1);
      elements += product;
    }
    return elements;
  };
  std::ranges::stable_sort(entries, std::greater(), weight);
  return entries;
}

class Recall {
 public:
  Recall(Schedule schedule, int threads, Bank& bank, Isa isa)
      : threads_(threads),
        bank_(bank),
        isa_(isa),
        result_{for_machine(std::move(schedule), threads, bank.machine())} {}

  Recalled run(const Graph& graph) && {
    const Graph lowered = decide(graph);
    std::set<std::string> seen;
    for_each_graph(lowered, [&](const Graph& part) {
      for (const Node& node : part.nodes) {
        const Site site = {part, node, isa_};
        if (seen.insert(kernel_key(site)).second) choose_kernel(site);
      }
    });
    return std::move(result_);
  }

 private:
  // Lowers until no answer brings up a new question.
  Graph decide(const Graph& graph) {
    std::set<std::string> asked;
    for (;;) {
      Decider decider(result_.schedule, bank_.machine());
      Graph lowered = lower(graph, decider);
      bool changed = false;
      for (const Decision& decision : decider.decisions()) {
        if (!asked.insert(decision.key).second) continue;
        const std::vector<BankEntry> entries =
            answers(bank_, decision_question(decision, threads_));
        if (entries.empty()) continue;
        ++result_.subgraph_hits;
        result_.schedule.decisions[decision.key] = entries[0].choice;
        changed |= entries[0].choice != decision.chosen;
      }
      if (!changed) return lowered;
    }
  }

  void choose_kernel(const Site& site) {
    const Binding binding = choose_binding(site, result_.schedule, true);
    if (!binding.tactic) return;
    const std::vector<const Tactic*> tactics = eligible_tactics(site, result_.schedule);
    const auto best = [&](const std::vector<BankEntry>& entries) {
      return entries.empty() ? std::nullopt : candidate_of(entries[0], site, tactics);
    };

    Candidate chosen = {binding.tactic, binding.packing};
    if (const auto algorithm = best(answers(bank_, algorithm_question(site, tactics, threads_)))) {
      ++result_.subgraph_hits;
      if (!same_algorithm(chosen, *algorithm)) set_algorithm(result_.schedule, site, *algorithm);
      chosen = *algorithm;
    }

    std::vector<BankEntry> entries = answers(bank_, packing_question(site, chosen, threads_));
    chosen = best(entries).value_or(chosen);
    // Where both have a shape, the search that had only the params to spend its time on wins.
    std::ranges::move(answers(bank_, params_question(site, chosen, threads_)),
                      std::back_inserter(entries));
    std::set<std::vector<Shape>> shapes;
    for (const BankEntry& entry : entries) {
      const std::optional<Candidate> tuned = candidate_of(entry, site, tactics);
      if (!tuned || !tuned->packs_like(chosen)) continue;
      set_kernel(result_.schedule, site, *tuned, entry.question.shapes);
      shapes.insert(entry.question.shapes);
    }
    result_.operator_hits += static_cast<int>(shapes.size());
  }

  int threads_;
  Bank& bank_;
  Isa isa_;
  Recalled result_;
};

}  // namespace

Recalled recall_schedule(const Graph& graph, Schedule schedule, int threads, Bank& bank, Isa isa) {
  Recalled recalled = Recall(schedule, threads, bank, isa).run(graph);
  // With nothing to add, the schedule must not claim to be tuned here.
  if (recalled.subgraph_hits + recalled.operator_hits == 0) recalled.schedule = std::move(schedule);
  return recalled;
}

}  // namespace burnish
