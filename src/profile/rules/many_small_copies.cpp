// Each conversion has a fixed cost, on a GPU a large one. Items that are joined anyway can share
// it.
#include <algorithm>
#include <set>

#include "base/format.h"
#include "profile/rules.h"

namespace burnish {
namespace {

constexpr size_t kFewestItems = 4;
// Above this, an item's elements cost far more than its call.
constexpr int64_t kMostElements = 1 << 16;

// The conversion that makes `item` for a Concat, and for nothing else.
const Listing::Operation* conversion_of(const Listing& listing, int item) {
  for (int id = item;; id = listing.producer(id)->inputs[0]) {
    const Listing::Value& value = listing.values[id];
    const Listing::Operation* producer = listing.producer(id);
    if (!producer || value.is_kept || value.readers.size() > 1) return nullptr;
    if (producer->role == Role::kConvert) return value.size() <= kMostElements ? producer : nullptr;
    if (producer->role != Role::kView && producer->role != Role::kPointwise) return nullptr;
  }
}

// Whether `value` is the result so far of a loop that appends to it.
bool is_partial(const Listing& listing, int value) {
  const Listing::Value& own = listing.values[value];
  const Listing::Operation* producer = listing.producer(value);
  return producer && producer->role == Role::kConcat && !own.is_kept && own.readers.size() == 1 &&
         listing.operations[own.readers[0]].role == Role::kConcat;
}

std::vector<int> items_of(const Listing& listing, const Listing::Operation& concat) {
  std::vector<int> items;
  for (std::vector<int> open(concat.inputs.rbegin(), concat.inputs.rend()); !open.empty();) {
    const int value = open.back();
    open.pop_back();
    if (is_partial(listing, value)) {
      const std::vector<int>& parts = listing.producer(value)->inputs;
      open.insert(open.end(), parts.rbegin(), parts.rend());
    } else {
      items.push_back(value);
    }
  }
  return items;
}

// Data that comes from Python has no input.
std::string source_type(const Listing& listing, const Listing::Operation& conversion) {
  return conversion.inputs.empty() ? "" : listing.values[conversion.inputs[0]].dtype;
}

Finding describe(const Listing& listing, const Listing::Operation& concat,
                 const std::vector<const Listing::Operation*>& conversions) {
  Finding finding;
  for (const Listing::Operation* conversion : conversions) {
    finding.add(conversion->origins);
    finding.cost_ms += conversion->ms();
  }
  finding.add(concat.origins);
  const std::string from = source_type(listing, *conversions[0]);
  const std::string& to = listing.values[concat.outputs[0]].dtype;
  const std::string how = from.empty() ? "made from Python data"
                          : from == to ? "sent to the device"
                                       : cat("converted from {} to {}", from, to);
  finding.message =
      cat("{} items are {} one by one, and then concatenated. Concatenate first, and {} once.",
          conversions.size(), how, from == to ? "move the result" : "convert");
  const std::string target = from == to ? "device" : "torch." + to;
  const std::string join = concat.origins[0].op.ends_with("stack") ? "stack" : "cat";
  if (from.empty()) {
    finding.before = cat("y = torch.{}([torch.tensor(item) for item in items])", join);
    finding.after = cat("y = torch.tensor(np.{}(items))", join == "cat" ? "concatenate" : join);
  } else {
    finding.before = cat("y = torch.{}([item.to({}) for item in items])", join, target);
    finding.after = cat("y = torch.{}(items).to({})", join, target);
  }
  return finding;
}

}  // namespace

Findings many_small_copies(const Listing& listing) {
  Findings findings;
  for (const Listing::Operation& concat : listing.operations) {
    if (concat.role != Role::kConcat || is_partial(listing, concat.outputs[0])) continue;
    const std::vector<int> items = items_of(listing, concat);
    std::vector<const Listing::Operation*> conversions;
    std::set<std::string> sources;
    for (const int item : items) {
      if (const Listing::Operation* conversion = conversion_of(listing, item)) {
        conversions.push_back(conversion);
        sources.insert(source_type(listing, *conversion));
      }
    }
    // One or two may differ, as the empty start of a loop does.
    if (conversions.size() >= std::max(kFewestItems + 2, items.size()) - 2 && sources.size() == 1) {
      findings.push_back(describe(listing, concat, conversions));
    }
  }
  return findings;
}

}  // namespace burnish
