// A transposed tensor is only a view. Each reader that needs it in order makes a copy of its own.
#include <algorithm>
#include <map>
#include <utility>

#include "base/format.h"
#include "profile/rules.h"

namespace burnish {
namespace {

using Operation = Listing::Operation;

struct Copies {
  std::vector<const Operation*> transposes;
  std::vector<const Operation*> copies;
  int64_t elements = 0;
};

// `text` with `.contiguous()` after its only transposition. Empty if it has none, or several.
std::string made_contiguous(std::string text) {
  std::vector<size_t> calls;
  for (const std::string_view call :
       {".transpose(", ".permute(", ".t(", ".swapaxes(", ".movedim("}) {
    for (size_t at = text.find(call); at != text.npos; at = text.find(call, at + 1)) {
      calls.push_back(at + call.size());
    }
  }
  if (calls.size() != 1) return "";
  int depth = 1;
  for (size_t at = calls[0]; at < text.size(); ++at) {
    depth += (text[at] == '(') - (text[at] == ')');
    if (depth == 0) return text.insert(at + 1, ".contiguous()");
  }
  return "";
}

// Elementwise results keep the order of their operands, so a few may lie between the two.
const Operation* transpose_behind(const Listing& listing, int value, int depth = 3) {
  const Operation* producer = listing.producer(value);
  if (!producer || producer->role == Role::kTranspose) return producer;
  for (const int input : producer->inputs) {
    if (depth == 0 || listing.values[input].shape != listing.values[value].shape) continue;
    if (const Operation* found = transpose_behind(listing, input, depth - 1)) return found;
  }
  return nullptr;
}

Finding describe(const Listing& listing, const Copies& found) {
  const Operation& first = *found.transposes[0];
  const auto count = static_cast<double>(found.copies.size());
  Finding finding;
  for (const Operation* transpose : found.transposes) finding.add(transpose->origins);
  for (const Operation* copy : found.copies) {
    finding.add(copy->origins);
    finding.cost_ms += copy->ms() * (count - 1) / count;
  }
  finding.message = cat(
      "The transposed {} is not contiguous, so it is rearranged {} times, once for each consumer. "
      "Make it contiguous once, and give them all that copy.",
      listing.describe(first.outputs[0]), found.copies.size());
  const auto is_first = [&](const Operation* transpose) { return transpose == &first; };
  if (std::ranges::all_of(found.transposes, is_first)) {
    finding.before = finding.where().text;
    finding.after = made_contiguous(finding.before);
  }
  if (finding.after.empty()) {
    finding.before = "a = f(x.transpose(1, 2))\nb = g(x.transpose(1, 2))";
    finding.after = "y = x.transpose(1, 2).contiguous()\na, b = f(y), g(y)";
  }
  return finding;
}

}  // namespace

Findings repeated_transpose(const Listing& listing) {
  std::map<std::pair<int, std::string>, Copies> by_result;
  for (const Operation& copy : listing.operations) {
    if (copy.role != Role::kRearrange) continue;
    const int source = listing.behind_views(copy.inputs[0]);
    const Operation* transpose = transpose_behind(listing, source);
    if (!transpose) continue;
    const bool is_direct = transpose->outputs[0] == source;
    Copies& found = by_result[{is_direct ? transpose->inputs[0] : source, transpose->order}];
    found.transposes.push_back(transpose);
    found.copies.push_back(&copy);
    found.elements += listing.values[copy.inputs[0]].size();
  }

  Findings findings;
  for (const auto& [result, found] : by_result) {
    // Readers that each take their own part repeat nothing.
    const int64_t whole = listing.values[found.transposes[0]->outputs[0]].size();
    if (found.copies.size() > 1 && found.elements >= 2 * whole) {
      findings.push_back(describe(listing, found));
    }
  }
  return findings;
}

std::optional<double> transposes_left(const Finding& finding, const Profile& profile) {
  const auto is_at_fault = [&](const NodeOrigin& node) {
    return same_line(node.line(), finding.where()) ||
           std::ranges::count(finding.nodes, node.name, &NodeOrigin::name) > 0;
  };
  double count = 0;
  double ms = 0;
  for (const KernelProfile& kernel : profile.kernels) {
    if (kernel.op != "Transpose" || !is_at_fault(kernel.origins[0])) continue;
    ++count;
    ms += kernel.ms;
  }
  if (count <= finding.occurrences) return std::nullopt;
  return ms * (count - finding.occurrences) / count;
}

}  // namespace burnish
