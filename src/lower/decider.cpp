#include "lower/decider.h"

#include <algorithm>
#include <utility>

namespace burnish {

Decider::Decider(const Schedule& schedule, const std::string& machine)
    : schedule_(schedule), tuned_here_(schedule.machine == machine) {}

std::string_view Decider::decide(Decision decision) {
  decision.chosen = decision.options[0];
  const auto stored = schedule_.decisions.find(decision.key);
  if (tuned_here_ && stored != schedule_.decisions.end()) {
    const auto option = std::ranges::find(decision.options, stored->second);
    if (option != decision.options.end()) decision.chosen = *option;
  }
  return decisions_.emplace_back(std::move(decision)).chosen;
}

}  // namespace burnish
