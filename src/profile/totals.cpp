#include "profile/totals.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace burnish {
namespace {

constexpr int kNeighbours = 3;

template <class Key, class Total>
std::vector<Total> dearest_first(const std::map<Key, Total>& totals) {
  std::vector<Total> list;
  list.reserve(totals.size());
  for (const auto& entry : totals) list.push_back(entry.second);
  std::ranges::stable_sort(list, std::greater(), &Total::ms);
  return list;
}

void charge(std::map<std::string, TimeTotal>& totals, const std::string& name, double ms) {
  TimeTotal& total = totals.try_emplace(name, TimeTotal{name}).first->second;
  total.ms += ms;
  ++total.kernels;
}

using LineTotals = std::map<std::pair<std::string, int>, LineTotal>;

void charge(LineTotals& totals, const std::vector<SourceLine>& stack, double ms) {
  // A line is on a stack twice if it holds a comprehension, or recurses.
  std::set<const LineTotal*> charged;
  for (const SourceLine& frame : stack) {
    LineTotal& total = totals.try_emplace({frame.file, frame.line}, LineTotal{frame}).first->second;
    if (charged.empty()) total.ms += ms;
    if (charged.insert(&total).second) total.with_calls_ms += ms;
  }
}

}  // namespace

void add_totals(Profile& profile) {
  std::map<std::string, TimeTotal> types;
  std::map<std::string, TimeTotal> modules;
  LineTotals lines;
  for (const KernelProfile& kernel : profile.kernels) {
    charge(types, kernel.op, kernel.ms);
    const std::string& main = kernel.origins[0].op;
    const auto parts =
        static_cast<double>(std::ranges::count(kernel.origins, main, &NodeOrigin::op));
    for (const NodeOrigin& origin : kernel.origins) {
      if (origin.op != main) continue;
      charge(modules, origin.module, kernel.ms / parts);
      charge(lines, origin.stack, kernel.ms / parts);
    }
  }
  if (modules.size() == 1) modules.erase("");
  profile.operator_types = dearest_first(types);
  profile.modules = dearest_first(modules);
  profile.lines = dearest_first(lines);
}

void add_excerpts(Profile& profile, SourceCode& code) {
  const auto add = [&](const SourceLine& where) {
    const std::vector<std::string>& lines = code.lines_of(where.file);
    if (where.line > std::ssize(lines)) return;
    const int last = std::min(where.line + kNeighbours, static_cast<int>(lines.size()));
    for (int line = std::max(1, where.line - kNeighbours); line <= last; ++line) {
      profile.excerpts[where.file][line] = lines[line - 1];
    }
  };
  for (const LineTotal& total : profile.lines) add(total.where);
  for (const Advice& advice : profile.advice) add(advice.where);
}

}  // namespace burnish
