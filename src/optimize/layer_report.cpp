#include "optimize/layer_report.h"

#include <string>

namespace burnish {

std::string_view precision_name(Precision precision, Device device) {
  // A GPU computes in it too.
  if (precision == Precision::kHalfWeights && device == Device::kGpu) return "float16";
  // In the order of Precision.
  constexpr std::string_view kNames[] = {"float32", "float16 weights", "bfloat16", "int8"};
  return kNames[static_cast<size_t>(precision)];
}

void report_layers(std::span<const LayerOutcome> layers, Precision goal, const Census& census,
                   Device device, Report& report) {
  for (const LayerOutcome& outcome : layers) {
    LayerReport& layer = report.precision.layers.emplace_back(
        LayerReport{.name = outcome.origin.node,
                    .op = outcome.origin.op,
                    .precision = std::string(precision_name(outcome.precision, device)),
                    .share = share_in(census, outcome.multiply_adds),
                    .why = std::string(outcome.why)});
    if (outcome.precision == Precision::kInt8) {
      layer.activations = outcome.is_static ? "static" : "dynamic";
    }
    if (outcome.precision != goal) report.accuracy.kept_at_higher_precision.push_back(layer.name);
  }
}

}  // namespace burnish
