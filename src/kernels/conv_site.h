// What the convolution tactics read from a cpu.Conv node.
#pragma once

#include <optional>

#include "kernels/tactic.h"
#include "ops/window.h"

namespace burnish {

struct ConvSite {
  // Nothing unless the node is a cpu.Conv whose weights have a known shape.
  static std::optional<ConvSite> of(const Site& site);

  int64_t in_channels() const { return groups * group_in; }
  int64_t out_channels() const { return groups * group_out; }
  int64_t taps() const { return element_count(kernel); }
  // `input` is channels-last.
  Window window(const Shape& input) const;

  const Attributes* attributes = nullptr;
  int64_t groups = 1;
  int64_t group_in = 1;
  int64_t group_out = 1;
  Ints kernel;
  // Null unless they are constant.
  const float* weights = nullptr;
};

}  // namespace burnish
