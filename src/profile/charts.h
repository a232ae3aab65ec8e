// A profile's pictures, as SVG with a tooltip on each mark.
#pragma once

#include <string>

#include "burnish/profile.h"

namespace burnish {

// One run from left to right: the modules, the kernels, and the memory that they hold.
std::string timeline_chart(const Profile& profile);

// Each kernel's speed against its arithmetic per byte, under the machine's two limits.
std::string roofline_chart(const Profile& profile);

}  // namespace burnish
