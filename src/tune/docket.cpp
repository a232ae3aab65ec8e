#include "tune/docket.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ir/walk.h"
#include "lower/lower.h"
#include "ops/infer.h"
#include "tune/questions.h"

namespace burnish {
namespace {

Graph at_sizes(const Graph& graph, std::span<const Tensor> inputs) {
  Graph sized = graph;
  for (size_t i = 0; i < std::min(inputs.size(), sized.inputs.size()); ++i) {
    sized[sized.inputs[i]].type.shape = to_dims(inputs[i].shape());
  }
  try {
    infer_types(sized);
  } catch (const Error&) {
    return graph;  // A branch that these inputs never take need not suit them.
  }
  return sized;
}

}  // namespace

std::optional<std::string_view> Dispute::next_option() const {
  if (precedent.settled || count == 0) return std::nullopt;
  for (const std::string_view option : options) {
    if (option != entry.choice && !entry.tried.contains(std::string(option))) return option;
  }
  return std::nullopt;
}

Docket::Docket(Stint& stint, const Program& program)
    : stint_(stint),
      threads_(program.threads()),
      graph_(stamped(program.graph())),
      sized_graph_(at_sizes(graph_, stint.samples()[0])),
      sized_schedule_(stint.result().schedule) {
  update();
}

void Docket::update() {
  do {
    stint_.tick();
    for (const auto& [key, dispute] : disputes_) {
      stint_.result().schedule.decisions[key] = dispute.entry.choice;
      sized_schedule_.decisions[sized_keys_[key]] = dispute.entry.choice;
    }
  } while (review());
}

// Lowers the graph, and returns whether any dispute is new.
bool Docket::review() {
  Decider decider(stint_.result().schedule);
  const Graph lowered = lower(graph_, decider);
  Decider sized(sized_schedule_);
  if (!decider.decisions().empty()) lower(sized_graph_, sized);

  const size_t known = disputes_.size();
  for (auto& [key, dispute] : disputes_) {
    dispute.count = 0;
    dispute.footprint.clear();
  }
  for (const Decision& decision : decider.decisions()) {
    Footprint footprint = footprint_of(decision.origins);
    // The steps inside a loop or a branch are not timed one by one.
    if (footprint.empty()) continue;
    if (!disputes_.contains(decision.key))
      disputes_[decision.key] = open(decision, sized.decisions());
    Dispute& dispute = disputes_[decision.key];
    ++dispute.count;
    dispute.span = footprint.size();
    dispute.footprint.merge(footprint);
  }
  for_each_graph(lowered, [&](const Graph& part) {
    for (const Node& node : part.nodes) {
      const Footprint together = footprint_of(node.origins);
      for (auto& [key, dispute] : disputes_) {
        if (overlap(together, dispute.footprint))
          dispute.footprint.insert(together.begin(), together.end());
      }
    }
  });
  return disputes_.size() > known;
}

Dispute Docket::open(const Decision& decision, const std::vector<Decision>& sized) {
  const std::string work = decision_question(decision, threads_).work;
  const auto twin = std::ranges::find_if(sized, [&](const Decision& other) {
    return other.origins == decision.origins && decision_question(other, threads_).work == work;
  });
  const Decision& asked = twin == sized.end() ? decision : *twin;
  sized_keys_[decision.key] = asked.key;

  Dispute dispute = {.key = decision.key,
                     .options = decision.options,
                     .origin = decision.origins[0],
                     .given = std::string(decision.chosen)};
  const Question question = decision_question(asked, threads_);
  dispute.precedent = stint_.look_up(question);
  dispute.entry = dispute.precedent.latest().value_or(BankEntry{question, dispute.given});
  return dispute;
}

}  // namespace burnish
