#include "optimize/options.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "lower/schedule.h"
#include "optimize/words.h"
#include "passes/pass.h"
#include "precision/census.h"

namespace burnish {
namespace {

constexpr double kLosslessError = 1e-4;
constexpr double kHalfPrecisionError = 2e-2;
constexpr double kQuantizedError = 1e-1;

// In the order of the enumerations.
constexpr std::string_view kLevels[] = {"lossless", "fp16", "int8"};
constexpr std::string_view kLevelAliases[] = {"no_loss", "o1", "o2"};
constexpr std::string_view kDevices[] = {"cpu", "edge", "gpu"};
constexpr std::string_view kCalibrations[] = {"mse", "min-max", "percentile"};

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

Calibration parse_calibration(std::string_view name) {
  std::string lower = lowercase(name);
  if (lower == "minmax" || lower == "min_max") lower = "min-max";
  for (size_t i = 0; i < std::size(kCalibrations); ++i) {
    if (lower == kCalibrations[i]) return static_cast<Calibration>(i);
  }
  fail("'{}' is not a calibration method; use one of: {}", name, join(kCalibrations, ", "));
}

std::string_view to_string(Calibration calibration) {
  return kCalibrations[static_cast<size_t>(calibration)];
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
  check_amount("max_drop", options.max_drop.value_or(0));
  if (options.max_drop && !options.metric)
    fail("max_drop needs a metric; give one, or use max_error");
  if (options.threads < 0) {
    fail("threads is {}; give a positive number, or 0 for the default", options.threads);
  }
  const std::vector<std::string> known = step_names();
  for (const std::string& name : options.disabled_passes) {
    if (std::ranges::find(known, name) == known.end()) {
      fail("there is no pass named '{}'; the passes are: {}", name, join(known, ", "));
    }
  }
}

bool is_plain_layout(std::string_view name) {
  const std::string layout = lowercase(name);
  if (layout != "auto" && layout != "plain") fail("'{}' is not a layout; use auto or plain", name);
  return layout == "plain";
}

bool spares_memory(const Options& options, std::string_view step) {
  return options.device == Device::kEdge &&
         (step == kFastAlgorithms.name || step == kSpendMemory.name);
}

bool is_disabled(const Options& options, std::string_view step) {
  if (spares_memory(options, step)) return true;
  return std::ranges::find(options.disabled_passes, step) != options.disabled_passes.end();
}

double error_budget(const Options& options, const Graph& graph) {
  if (options.max_error) return *options.max_error;
  if (is_quantized(graph)) return kQuantizedError;
  return computes_in_16_bits(graph) ? kHalfPrecisionError : kLosslessError;
}

double level_budget(const Options& options) {
  constexpr double kErrors[] = {kLosslessError, kHalfPrecisionError, kQuantizedError};
  return options.max_error.value_or(kErrors[static_cast<size_t>(options.level)]);
}

}  // namespace burnish
