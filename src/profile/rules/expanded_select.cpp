// A mask that is written out at full size, where a broadcast would have done.
#include <algorithm>

#include "base/format.h"
#include "profile/rules.h"

namespace burnish {
namespace {

// Beyond this, what follows a repeat is more than a mask's preparation.
constexpr int kMaxDepth = 6;

// Its sizes other than 1. Views that keep them undo nothing of a broadcast.
Shape extents(const Listing::Value& value) {
  Shape shape = value.shape.value_or(Shape());
  std::erase(shape, 1);
  return shape;
}

// Collects the operations that read `id`. False unless it ends only in the masks of selections.
bool follow(const Listing& listing, int id, int depth,
            std::vector<const Listing::Operation*>& path) {
  const Listing::Value& value = listing.values[id];
  if (value.is_kept || value.readers.empty() || depth == kMaxDepth) return false;
  return std::ranges::all_of(value.readers, [&](int index) {
    const Listing::Operation& reader = listing.operations[index];
    if (reader.inputs[0] != id || std::ranges::count(reader.inputs, id) > 1) return false;
    path.push_back(&reader);
    if (reader.role == Role::kSelect) return true;
    const bool passes_on = reader.role == Role::kView || reader.role == Role::kConvert ||
                           reader.role == Role::kPointwise;
    return passes_on && extents(listing.values[reader.outputs[0]]) == extents(value) &&
           follow(listing, reader.outputs[0], depth + 1, path);
  });
}

}  // namespace

Findings expanded_select(const Listing& listing) {
  Findings findings;
  for (const Listing::Operation& repeat : listing.operations) {
    std::vector<const Listing::Operation*> path = {&repeat};
    if (repeat.role != Role::kRepeat || !follow(listing, repeat.outputs[0], 0, path)) continue;
    Finding& finding = findings.emplace_back();
    for (const Listing::Operation* operation : path) {
      finding.add(operation->origins);
      if (operation->role != Role::kSelect) finding.cost_ms += operation->ms();
    }
    finding.message = cat(
        "A mask is repeated to its full size, {}, only to feed where. Let it broadcast instead. If "
        "the other value is 0, multiply by the mask, which is faster still; that differs for NaN "
        "and infinity, which it turns into NaN instead of hiding them.",
        listing.describe(path.back()->inputs[0]));
    finding.before = "y = torch.where(mask.repeat(1, 1, n), x, other)";
    finding.after = "y = torch.where(mask, x, other)\n# or, if other is 0: y = x * mask";
  }
  return findings;
}

}  // namespace burnish
