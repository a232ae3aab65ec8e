#include "optimize/options.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "lower/schedule.h"
#include "optimize/words.h"
#include "passes/pass.h"

namespace burnish {
namespace {

constexpr double kLosslessError = 1e-4;
constexpr double kHalfPrecisionError = 2e-2;
constexpr double kQuantizedError = 1e-1;

// In the order of the enumerations.
constexpr std::string_view kLevels[] = {"lossless", "fp16", "int8"};
constexpr std::string_view kLevelAliases[] = {"no_loss", "o1", "o2"};
constexpr std::string_view kDevices[] = {"cpu", "edge", "gpu"};

bool computes_in_16_bits(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) {
      if (output == kNoValue) continue;
      const DType dtype = graph[output].type.dtype;
      if (is_float(dtype) && size_of(dtype) == 2) return true;
    }
  }
  return false;
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.op == "QuantizeLinear" || node.op == "DequantizeLinear" ||
           std::ranges::any_of(node.bodies, is_quantized);
  });
}

void check_amount(std::string_view name, double value) {
  if (!std::isfinite(value) || value < 0) {
    fail("{} is {}; give a finite number, 0 or more", name, value);
  }
}

}  // namespace

Level parse_level(std::string_view name) {
  const std::string lower = lowercase(name);
  for (size_t i = 0; i < std::size(kLevels); ++i) {
    if (lower == kLevels[i] || lower == kLevelAliases[i]) return static_cast<Level>(i);
  }
  fail("'{}' is not an optimization level; use one of: {}", name, join(kLevels, ", "));
}

Device parse_device(std::string_view name) {
  const std::string lower = lowercase(name);
  for (size_t i = 0; i < std::size(kDevices); ++i) {
    if (lower == kDevices[i]) return static_cast<Device>(i);
  }
  fail("'{}' is not a device; use one of: {}", name, join(kDevices, ", "));
}

std::string_view to_string(Level level) { return kLevels[static_cast<size_t>(level)]; }
std::string_view to_string(Device device) { return kDevices[static_cast<size_t>(device)]; }

std::vector<std::string> step_names() {
  std::vector<std::string> names;
  for (const Pass& pass : all_passes()) names.emplace_back(pass.name);
  for (const LoweringStep& step : kLoweringSteps) names.emplace_back(step.name);
  return names;
}

void check_options(const Options& options) {
  check_amount("budget", options.budget);
  check_amount("max_error", options.max_error.value_or(0));
  if (options.threads < 0) {
    fail("threads is {}; give a positive number, or 0 for the default", options.threads);
  }
  const std::vector<std::string> known = step_names();
  for (const std::string& name : options.disabled_passes) {
    if (std::ranges::find(known, name) == known.end()) {
      fail("there is no pass named '{}'; the passes are: {}", name, join(known, ", "));
    }
  }
  if (options.level != Level::kLossless) {
    unsupported("the level {} is not supported yet; use lossless", options.level);
  }
  if (options.device != Device::kCpu) {
    unsupported("the device {} is not supported yet; use cpu", options.device);
  }
}

bool is_disabled(const Options& options, std::string_view step) {
  return std::ranges::find(options.disabled_passes, step) != options.disabled_passes.end();
}

double error_budget(const Options& options, const Graph& graph) {
  if (options.max_error) return *options.max_error;
  if (is_quantized(graph)) return kQuantizedError;
  return computes_in_16_bits(graph) ? kHalfPrecisionError : kLosslessError;
}

}  // namespace burnish
