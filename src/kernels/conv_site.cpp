#include "kernels/conv_site.h"

#include <utility>

namespace burnish {

std::optional<ConvSite> ConvSite::of(const Site& site) {
  return site.node.op == "cpu.Conv" ? of(site, 1, site.attributes()) : std::nullopt;
}

std::optional<ConvSite> ConvSite::of(const Site& site, size_t index, Attributes attributes) {
  if (!site.node.has_input(index)) return std::nullopt;
  const std::optional<Shape> shape = site.input(index).static_shape();
  if (!shape || element_count(*shape) == 0) return std::nullopt;
  const auto groups = attributes.get<int64_t>("group", 1);
  const Tensor* weights = site.constant(index);
  return ConvSite{.attributes = std::move(attributes),
                  .groups = groups,
                  .group_in = (*shape)[1],
                  .group_out = (*shape)[0] / groups,
                  .kernel = {shape->begin() + 2, shape->end()},
                  .weights = weights ? weights->values<float>().data() : nullptr};
}

Window ConvSite::window(const Shape& input) const {
  return resolve_window(attributes, {input.begin() + 1, input.end() - 1}, kernel);
}

Shape ConvSite::output(const Shape& input) const {
  Shape shape = {input[0]};
  for (const WindowAxis& axis : window(input)) shape.push_back(axis.output);
  shape.push_back(out_channels());
  return shape;
}

int64_t image_positions(const Type& type) {
  if (!type.shape) return kWhole;
  const Dim area = product({type.shape->begin() + 1, type.shape->end() - 1});
  return area.is_constant() ? area.value() : kWhole;
}

}  // namespace burnish
