// What a rule of advice has found.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "burnish/profile.h"

namespace burnish {

struct Finding {
  // The first is the place to change.
  std::vector<NodeOrigin> nodes;
  double cost_ms = 0;
  // Whole sentences: the cause, and then the change.
  std::string message;
  std::string before;
  std::string after;
  // Set if the line to change is further out than the first node's own.
  SourceLine line;
  int occurrences = 1;  // Of the fault at that line.

  SourceLine where() const { return line.file.empty() ? nodes[0].line() : line; }
  void add(std::span<const NodeOrigin> more) {
    nodes.insert(nodes.end(), more.begin(), more.end());
  }
};

using Findings = std::vector<Finding>;

// Both put the dearest first.
// A line that runs in each layer gives one finding, at the cost of them all.
Findings merged_by_line(Findings findings);
// The same where a line's faults may differ: only those that one change mends are merged.
Findings merged_by_repair(Findings findings);

}  // namespace burnish
