// Clipping a sliding window, for the kernels that skip padding rather than write it out.
#pragma once

#include <algorithm>

#include "base/math.h"
#include "ops/window.h"

namespace burnish {

// The taps of a window starting at `origin` that fall in `bounds`.
inline Range taps_within(const WindowAxis& axis, int64_t origin, Range bounds) {
  const auto first_from = [&](int64_t position) {
    return std::min(ceil_div(std::max<int64_t>(position - origin, 0), axis.dilation), axis.kernel);
  };
  return {first_from(bounds.begin), first_from(bounds.end)};
}

}  // namespace burnish
