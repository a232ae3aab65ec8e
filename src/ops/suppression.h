// Several non-maximum suppressions as one operator, which runs them side by side:
//
//   selected... = GroupedNonMaxSuppression(boxes, scores, count, overlap, threshold, boxes, ...)
//
// Each output is that of a NonMaxSuppression, with the node's attributes, of the next five inputs.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace burnish {

constexpr std::string_view kGroupedSuppression = "GroupedNonMaxSuppression";
constexpr int kSuppressionInputs = 5;
constexpr int kMaxSuppressions = 1 << 14;

// The NonMaxSuppression that gives one output of a group.
Node suppression_in(const Node& group, size_t member);

}  // namespace burnish
