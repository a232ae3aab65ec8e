// Work that no result depends on. A line is named only if all that it ever does is such work, for
// otherwise it could not be deleted.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/format.h"
#include "profile/rules.h"

namespace burnish {
namespace {

// A source line, or else a node's name and 0.
using Place = std::pair<std::string, int>;

std::vector<bool> find_needed(const Listing& listing) {
  std::vector<bool> needed(listing.operations.size());
  const auto is_needed = [&](int operation) { return needed[operation]; };
  const auto is_used = [&](int id) {
    return listing.values[id].is_kept || std::ranges::any_of(listing.values[id].readers, is_needed);
  };
  for (size_t i = needed.size(); i-- > 0;) {
    // One without results is there for its effect.
    const std::vector<int>& outputs = listing.operations[i].outputs;
    needed[i] = outputs.empty() || std::ranges::any_of(outputs, is_used);
  }
  return needed;
}

std::set<Place> find_busy_places(const Listing& listing, const std::vector<bool>& needed) {
  std::set<Place> places;
  for (size_t i = 0; i < needed.size(); ++i) {
    if (!needed[i]) continue;
    for (const NodeOrigin& origin : listing.operations[i].origins) {
      places.insert({origin.name, 0});
      for (const SourceLine& frame : origin.stack) places.insert({frame.file, frame.line});
    }
  }
  return places;
}

Finding describe(const Listing& listing, const Listing::Operation& last, const SourceLine& line) {
  const bool has_line = !line.file.empty();
  return {.message = cat("A {} is {} here, and nothing in this run uses it. {}",
                         listing.describe(last.outputs[0]),
                         last.role == Role::kConvert ? "converted or moved" : "built",
                         has_line ? "Delete the line, with whatever only passes its result on. If "
                                    "training or another branch needs it, run it only there."
                                  : "Delete the node, and those that only it needs."),
          .before = line.text.empty() ? "unused = f(x)\nreturn g(x)" : line.text,
          .after = line.text.empty() ? "return g(x)" : "# deleted, or moved to where it is needed",
          .line = line};
}

}  // namespace

Findings unused_value(const Listing& listing) {
  const std::vector<bool> needed = find_needed(listing);
  const std::set<Place> busy = find_busy_places(listing, needed);
  const auto is_idle = [&](const SourceLine& frame) {
    return !busy.contains({frame.file, frame.line});
  };

  std::map<Place, Finding> by_place;
  std::vector<Place> places(needed.size());
  for (size_t i = needed.size(); i-- > 0;) {
    if (needed[i]) continue;
    const Listing::Operation& operation = listing.operations[i];
    const NodeOrigin& origin = operation.origins[0];
    // The outermost such line is the call, and those inside it are only what it calls.
    const auto line = std::find_if(origin.stack.rbegin(), origin.stack.rend(), is_idle);
    const bool has_line = line != origin.stack.rend();
    if (!has_line && (!origin.stack.empty() || busy.contains({origin.name, 0}))) continue;
    // A library computes what other callers want, as BERT does its pooled output.
    if (has_line && is_library_file(line->file)) continue;

    // Without lines, a node goes with the one that reads it.
    places[i] = has_line ? Place(line->file, line->line) : Place(origin.name, 0);
    const std::vector<int>& readers = listing.values[operation.outputs[0]].readers;
    if (!has_line && !readers.empty() && !places[readers[0]].first.empty()) {
      places[i] = places[readers[0]];
    }
    if (operation.is_free()) continue;
    if (!by_place.contains(places[i])) {
      by_place[places[i]] = describe(listing, operation, has_line ? *line : SourceLine());
    }
    by_place[places[i]].add(operation.origins);
    by_place[places[i]].cost_ms += operation.ms();
  }

  Findings findings;
  for (auto& entry : by_place) findings.push_back(std::move(entry.second));
  return findings;
}

}  // namespace burnish
