#include "precision/restore.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace burnish {
namespace {

// Caps the errors that are infinite, such as a changed integer's.
constexpr double kRuinous = 1e3;
// A group that uses less of the squared budget is not worth looking into.
constexpr double kHarmless = 0.02;
// Once so many second chances have failed, those of more harmful suspects would too.
constexpr int kMaxFailedAppeals = 3;
constexpr int kMaxAppeals = 8;

// Fragile layers are looked for from this share of the budget, and if one half of the model causes
// this share of the squared error.
constexpr double kWorrying = 0.4;
constexpr double kLopsided = 0.7;
// Each must remove this many times more of the squared error that is left than it has of the work.
constexpr double kFragility = 6;
constexpr double kLeastRelief = 0.05;
// Enough for the stem and the first block of a convolutional net.
constexpr double kMostFragileWork = 0.1;

struct Group {
  Range members;
  double harm = 0;
};

double squared_error_of(Range members, size_t suspects, const Inquiry& inquiry) {
  std::vector<bool> lowered(suspects);
  std::fill(lowered.begin() + members.begin, lowered.begin() + members.end, true);
  const double error = inquiry.error(lowered);
  return error < kRuinous ? error * error : kRuinous * kRuinous;
}

// The suspects' indices, those that do the most harm for their worth first.
std::vector<size_t> worst_first(std::span<const Suspect> suspects, std::span<const double> harm) {
  std::vector<size_t> order(suspects.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return harm[i] / suspects[i].worth; });
  return order;
}

// The squared error that each suspect causes, as a share of the squared budget.
std::vector<double> measure_harm(std::span<const Suspect> suspects, const Inquiry& inquiry) {
  int trials = 0;
  const auto squared_error = [&](Range members) {
    ++trials;
    return squared_error_of(members, suspects.size(), inquiry);
  };
  const double background = squared_error({});

  std::vector<Group> groups = {{{0, std::ssize(suspects)}, kRuinous}};
  const auto urgency = [](const Group& group) {
    return group.members.size() > 1 ? group.harm : -1;
  };
  while (trials + 2 <= inquiry.trials) {
    const auto worst = std::ranges::max_element(groups, {}, urgency);
    // A metric may object to far less than the budget, so the first few splits are always made.
    if (urgency(*worst) < (groups.size() < 8 ? 0 : kHarmless)) break;
    const Range whole = worst->members;
    const int64_t middle = std::midpoint(whole.begin, whole.end);
    groups.erase(worst);
    for (const Range half : {Range{whole.begin, middle}, Range{middle, whole.end}}) {
      groups.push_back({half, std::max(0.0, squared_error(half) - background)});
    }
  }

  std::vector<double> harm(suspects.size());
  for (const Group& group : groups) {
    double priors = 0;
    for (int64_t i = group.members.begin; i < group.members.end; ++i) priors += suspects[i].prior;
    for (int64_t i = group.members.begin; i < group.members.end; ++i) {
      harm[i] = group.harm * suspects[i].prior / priors;
    }
  }
  return harm;
}

}  // namespace

std::vector<bool> acquit(std::span<const Suspect> suspects, const Inquiry& inquiry) {
  if (suspects.size() <= 1) return std::vector<bool>(suspects.size());
  const std::vector<double> harm = measure_harm(suspects, inquiry);
  std::vector<size_t> order = worst_first(suspects, harm);
  const auto without_worst = [&](size_t count) {
    std::vector<bool> lowered(suspects.size(), true);
    for (size_t i = 0; i < count; ++i) lowered[order[i]] = false;
    return lowered;
  };

  size_t too_few = 0;
  size_t enough = suspects.size();
  while (too_few + 1 < enough) {
    const size_t count = std::midpoint(too_few, enough);
    (inquiry.accepts(without_worst(count)) ? enough : too_few) = count;
  }

  // The last one was needed, but it may have made room for some that went before it.
  std::vector<bool> lowered = without_worst(enough);
  order.resize(enough - 1);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return harm[i]; });
  order.resize(std::min<size_t>(order.size(), kMaxAppeals));
  int failures = 0;
  for (const size_t suspect : order) {
    lowered[suspect] = true;
    lowered[suspect] = inquiry.accepts(lowered);
    if (!lowered[suspect] && ++failures == kMaxFailedAppeals) break;
  }
  return lowered;
}

std::vector<size_t> find_fragile(std::span<const Suspect> suspects, const Inquiry& inquiry) {
  const int64_t count = std::ssize(suspects);
  const auto squared_error = [&](Range members) {
    return squared_error_of(members, count, inquiry);
  };
  if (count < 2 || squared_error({0, count}) < kWorrying * kWorrying) return {};
  const double first = squared_error({0, count / 2});
  const double second = squared_error({count / 2, count});
  if (std::max(first, second) < kLopsided * (first + second)) return {};

  const std::vector<double> harm = measure_harm(suspects, inquiry);
  double left = std::reduce(harm.begin(), harm.end());
  double work = 0;
  std::vector<size_t> fragile;
  for (const size_t i : worst_first(suspects, harm)) {
    if (harm[i] <= left * std::max(kLeastRelief, kFragility * suspects[i].worth)) continue;
    if (work + suspects[i].worth > kMostFragileWork) continue;
    fragile.push_back(i);
    left -= harm[i];
    work += suspects[i].worth;
  }
  return fragile;
}

}  // namespace burnish
