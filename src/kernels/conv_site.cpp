#include "kernels/conv_site.h"

namespace burnish {

std::optional<ConvSite> ConvSite::of(const Site& site) {
  if (site.node.op != "cpu.Conv") return std::nullopt;
  const std::optional<Shape> shape = site.input(1).static_shape();
  if (!shape || element_count(*shape) == 0) return std::nullopt;
  const auto groups = site.attributes().get<int64_t>("group", 1);
  const Tensor* weights = site.constant(1);
  return ConvSite{.attributes = &site.attributes(),
                  .groups = groups,
                  .group_in = (*shape)[1],
                  .group_out = (*shape)[0] / groups,
                  .kernel = {shape->begin() + 2, shape->end()},
                  .weights = weights ? weights->values<float>().data() : nullptr};
}

Window ConvSite::window(const Shape& input) const {
  return resolve_window(*attributes, {input.begin() + 1, input.end() - 1}, kernel);
}

}  // namespace burnish
