#include "profile/advice.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/format.h"
#include "optimize/words.h"

namespace burnish {
namespace {

template <class Subject>
struct Rule {
  std::string_view name;
  Findings (*find)(const Subject&);
  // Set where only the kernels can tell whether Burnish has fixed a finding.
  std::optional<double> (*cost_left)(const Finding&, const Profile&) = nullptr;
};

constexpr Rule<Listing> kCodeRules[] = {{"repeated_transpose", repeated_transpose, transposes_left},
                                        {"unused_value", unused_value},
                                        {"many_small_copies", many_small_copies},
                                        {"expanded_select", expanded_select}};

constexpr Rule<Evidence> kRunRules[] = {{"layout_conversion", layout_conversion},
                                        {"cpu_fallback", cpu_fallback},
                                        {"slow_operator", slow_operator}};

// Below this share of a run, a finding is worth hearing only about a line of the user's own.
constexpr double kNotableShare = 0.005;

bool is_about_same(const Finding& a, const Finding& b) {
  if (!a.where().file.empty() && !b.where().file.empty()) return same_line(a.where(), b.where());
  return std::ranges::count(b.nodes, a.nodes[0].name, &NodeOrigin::name) > 0;
}

// Removes the twin of `finding` from `others`, and gives it.
std::optional<Finding> take_twin(const Finding& finding, Findings& others) {
  const auto twin = std::ranges::find_if(
      others, [&](const Finding& other) { return is_about_same(finding, other); });
  if (twin == others.end()) return std::nullopt;
  Finding taken = std::move(*twin);
  others.erase(twin);
  return taken;
}

Advice to_advice(std::string_view rule, const Finding& finding) {
  Advice advice = {std::string(rule), finding.cost_ms, finding.where(), {},
                   finding.message,   finding.before,  finding.after};
  std::set<std::string_view> seen;
  for (const NodeOrigin& node : finding.nodes) {
    if (seen.insert(node.name).second) advice.nodes.push_back(node.name);
  }
  return advice;
}

// A pattern has been fixed if the rule finds it in the model as written, and not in the simplified
// one. Where there is an eager run, what only the export has is the exporter's doing.
void apply(const Rule<Listing>& rule, const Versions& versions, const Profile& profile,
           std::vector<Advice>& all) {
  const auto find_in = [&](const std::optional<Listing>& listing) {
    return listing ? merged_by_line(rule.find(*listing)) : Findings();
  };
  Findings left = rule.cost_left ? Findings() : merged_by_line(rule.find(versions.simplified));
  Findings imported = find_in(versions.imported);
  const Findings written = versions.eager ? find_in(versions.eager) : std::exchange(imported, {});
  const double written_ms = versions.eager ? profile.framework_ms : profile.run_ms;

  for (const Finding& finding : written) {
    const std::string file = finding.where().file;
    const bool is_own = versions.eager && !file.empty() && !is_library_file(file);
    if (!is_own && finding.cost_ms < kNotableShare * written_ms) continue;
    Advice advice = to_advice(rule.name, finding);
    if (const auto exported = take_twin(finding, imported)) {
      advice.nodes = to_advice(rule.name, *exported).nodes;
    }
    std::optional<double> remains =
        rule.cost_left ? rule.cost_left(finding, profile) : std::nullopt;
    if (const auto twin = take_twin(finding, left)) remains = twin->cost_ms;
    advice.is_fixed = !remains;
    advice.cost_ms = remains.value_or(advice.cost_ms);
    if (advice.is_fixed) advice.message += " Burnish already does this in its own graph.";
    if (versions.eager) {
      advice.framework_ms = finding.cost_ms;
      advice.message += cat(" In PyTorch, the change would save up to {} of {}.",
                            milliseconds(finding.cost_ms), milliseconds(written_ms));
    } else if (advice.is_fixed) {
      advice.message += cat(" An engine that runs the graph as written would save up to {}.",
                            milliseconds(finding.cost_ms));
    }
    all.push_back(std::move(advice));
  }
  for (const Finding& finding : left) {
    if (finding.cost_ms < kNotableShare * profile.run_ms) continue;
    all.push_back(to_advice(rule.name, finding));
  }
}

}  // namespace

std::vector<Advice> advise(const Versions& versions, const Evidence& evidence) {
  std::vector<Advice> all;
  for (const Rule<Listing>& rule : kCodeRules) apply(rule, versions, evidence.profile, all);
  for (const Rule<Evidence>& rule : kRunRules) {
    for (const Finding& finding : rule.find(evidence)) all.push_back(to_advice(rule.name, finding));
  }
  std::ranges::stable_sort(all, std::greater(), &Advice::cost_ms);
  return all;
}

}  // namespace burnish
