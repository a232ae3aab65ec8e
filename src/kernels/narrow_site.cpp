#include "kernels/narrow_site.h"

namespace burnish {

ConvSite narrow_conv(const Site& site) {
  const Shape& shape = site.constant(1)->shape();
  if (site.node.op == "cpu.NarrowDense") {
    const bool transposed = site.attributes().get<int64_t>("transposed", 0);
    return {.group_in = shape[transposed ? 1 : 0],
            .group_out = shape[transposed ? 0 : 1],
            .kernel = {1}};
  }
  ConvSite conv = {.attributes = site.attributes(),
                   .groups = site.attributes().get<int64_t>("group", 1),
                   .group_in = shape[1],
                   .kernel = {shape.begin() + 2, shape.end()}};
  conv.group_out = shape[0] / conv.groups;
  // An Ending applies it.
  conv.attributes.erase("activation");
  return conv;
}

Levels levels_at(const Buffers& buffers, size_t scale) {
  if (!buffers.input(scale)) return {};
  const auto* zero = buffers.input<uint8_t>(scale + 1);
  return {*buffers.input(scale), zero ? *zero : 0};
}

NarrowOutput::NarrowOutput(const Site& site, int64_t channels)
    : functions_(&endings(site.isa)),
      finish_(site.isa, Activation::read(site.attributes())),
      dtype_(site.output(0).dtype),
      channels_(channels) {}

Ending NarrowOutput::ending(const Buffers& buffers, Range positions, Range channels) const {
  const int64_t start = positions.begin * channels_ + channels.begin;
  Ending ending = {.rows = positions.size(),
                   .columns = channels.size(),
                   .bias = buffers.input(2) ? buffers.input(2) + channels.begin : nullptr,
                   .residual_levels = levels_at(buffers, kResidualScale),
                   .finish = &finish_,
                   .output = buffers.output<std::byte>() + start * size_of(dtype_),
                   .dtype = dtype_,
                   .levels = levels_at(buffers, kOutputScale),
                   .stride = channels_};
  if (buffers.input(kResidualScale)) {
    ending.residual_bytes = buffers.input<uint8_t>(3) + start;
  } else if (buffers.input(3)) {
    ending.residual = buffers.input(3) + start;
  }
  return ending;
}

}  // namespace burnish
