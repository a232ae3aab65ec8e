#include "profile/finding.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "base/format.h"
#include "optimize/words.h"

namespace burnish {
namespace {

Findings merge_findings(Findings findings, bool by_repair) {
  std::ranges::stable_sort(findings, std::greater(), &Finding::cost_ms);
  Findings merged;
  std::map<std::tuple<std::string, int, std::string>, size_t> places;
  for (Finding& finding : findings) {
    const SourceLine where = finding.where();
    const auto [place, is_new] =
        places.try_emplace({where.file, where.line, by_repair ? finding.after : ""}, merged.size());
    if (is_new || where.file.empty()) {
      merged.push_back(std::move(finding));
      continue;
    }
    Finding& twin = merged[place->second];
    if (by_repair) {
      twin.message +=
          cat(" Another {} of this line has the same cause.", milliseconds(finding.cost_ms));
    }
    twin.cost_ms += finding.cost_ms;
    ++twin.occurrences;
    twin.add(finding.nodes);
  }
  return merged;
}

}  // namespace

Findings merged_by_line(Findings findings) { return merge_findings(std::move(findings), false); }
Findings merged_by_repair(Findings findings) { return merge_findings(std::move(findings), true); }

}  // namespace burnish
