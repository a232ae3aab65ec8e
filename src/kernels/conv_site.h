// What the convolution tactics read from a node.
#pragma once

#include <optional>

#include "kernels/tactic.h"
#include "ops/lowered.h"
#include "ops/window.h"

namespace burnish {

struct ConvSite {
  // Nothing unless the node is a cpu.Conv whose weights have a known shape.
  static std::optional<ConvSite> of(const Site& site);
  // The convolution whose weights are input `index`, if that is present and of a known shape.
  static std::optional<ConvSite> of(const Site& site, size_t index, Attributes attributes);

  int64_t in_channels() const { return groups * group_in; }
  int64_t out_channels() const { return groups * group_out; }
  int64_t taps() const { return element_count(kernel); }
  bool is_depthwise() const { return group_in == 1 && group_out == 1; }
  Activation activation() const { return Activation::read(attributes); }
  // `input` is channels-last, as is the output.
  Window window(const Shape& input) const;
  Shape output(const Shape& input) const;

  Attributes attributes;
  int64_t groups = 1;
  int64_t group_in = 1;
  int64_t group_out = 1;
  Ints kernel;
  // Null unless they are constant.
  const float* weights = nullptr;
};

// Of a whole channels-last tensor.
inline int64_t positions(const Shape& shape) { return element_count(shape) / shape.back(); }
// Of one channels-last image. Sizes that are open are taken to be large.
int64_t image_positions(const Type& type);

}  // namespace burnish
