// The rules of advice, each in the file of its name under rules/. advice.cpp lists them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "burnish/profile.h"
#include "profile/finding.h"
#include "profile/listing.h"
#include "profile/measurement.h"

namespace burnish {

// On how the model was written.
Findings repeated_transpose(const Listing& listing);
// What one of its findings still costs, if the kernels repeat it. Lowering decides that.
std::optional<double> transposes_left(const Finding& finding, const Profile& profile);
Findings unused_value(const Listing& listing);
Findings many_small_copies(const Listing& listing);
Findings expanded_select(const Listing& listing);

// On how it ran.
struct Evidence {
  const Profile& profile;
  std::span<const KernelSite> sites;  // For each kernel.
  // Races the model against itself with --layout plain. Empty if it has that already.
  std::function<Timing()> race_plain_layout;

  double share(double ms) const { return total_ms > 0 ? ms / total_ms : 0; }

  double total_ms = profile.kernel_ms();
};

Findings layout_conversion(const Evidence& evidence);
// A sentence with the result of that race. Empty if the model has no layout of Burnish's choosing.
std::string offer_plain_layout(const Evidence& evidence);
Findings cpu_fallback(const Evidence& evidence);
Findings slow_operator(const Evidence& evidence);

}  // namespace burnish
