#include "cli/interpret.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "formats/import.h"
#include "formats/shapes/stated.h"
#include "lower/schedule.h"
#include "optimize/options.h"
#include "optimize/words.h"

namespace burnish::cli {
namespace {

constexpr int kMaxLoop = 10'000'000;

ReportFile report_file(const std::string& path) {
  const std::string lower = lowercase(path);
  if (lower.ends_with(".json")) return {path, ReportFormat::kJson};
  if (lower.ends_with(".html") || lower.ends_with(".htm")) return {path, ReportFormat::kHtml};
  throw UsageError(cat("--report {}: the name must end in .json or .html", path));
}

OutputFormat output_format(const std::string& name) {
  const std::string lower = lowercase(name);
  if (lower == "npy") return OutputFormat::kNpy;
  if (lower == "bin") return OutputFormat::kBin;
  if (lower == "txt") return OutputFormat::kTxt;
  throw UsageError(cat("'{}' is not an output format; use NPY, BIN or TXT", name));
}

void interpret_options(const Words& words, Options& options) {
  try {
    if (is_plain_layout(words.layout)) options.disabled_passes.emplace_back(kPropagateLayouts.name);
    options.level = parse_level(words.level);
    if (words.device) options.device = parse_device(*words.device);
    options.calibration = parse_calibration(words.calibration);
    options.shapes = parse_atc_shapes(words.atc_shapes);
    if (words.out_nodes) options.outputs = parse_out_nodes(*words.out_nodes);
    check_options(options);
  } catch (const UnsupportedError&) {
    throw;  // Well said, though it cannot be done.
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

Stages stages_of(int job_type) {
  if (job_type == 1) return Stages::kSubgraphs;
  if (job_type == 2) return Stages::kOperators;
  throw UsageError(cat("--job_type is {}; use 1 for subgraphs or 2 for operators", job_type));
}

Framework parse_framework(const std::string& name) {
  if (const std::optional<Framework> framework = framework_named(name)) return *framework;
  throw UsageError(cat("--framework is {}; use {}", name, list_frameworks()));
}

std::string with_suffix(const std::string& stem) {
  const bool is_whole = stem.empty() || stem.ends_with('/') || stem.ends_with(".burnish");
  return is_whole ? stem : stem + ".burnish";
}

void interpret_tensor_info(const std::string& value, Arguments& arguments) {
  if (names_tensor_info_file(value)) arguments.shape_file = value;
  arguments.options.shapes =
      arguments.shape_file ? read_tensor_info(value) : parse_tensor_info(value);
}

}  // namespace

Options options_of(const Arguments& arguments) {
  Options options = arguments.options;
  if (arguments.test_data) options.test_data = read_samples(*arguments.test_data);
  if (arguments.calib_data) options.calib_data = stream_samples(*arguments.calib_data);
  options.notice = show_notice;
  return options;
}

void interpret(const Words& words, Arguments& arguments) {
  if (arguments.command == Command::kBank) {
    if (arguments.bank.older_than_days.value_or(0) >= 0) return;
    throw UsageError("--older-than takes a number of days, 0 or more");
  }
  if (words.model_flag) {
    if (!arguments.model.empty()) throw UsageError("give the model once, as MODEL or as --model");
    arguments.model = *words.model_flag;
  }
  if (arguments.model.empty()) throw UsageError("no model is given; name its file or folder");
  if (arguments.loop < 1 || arguments.loop > kMaxLoop) {
    throw UsageError(cat("--loop is {}; give a number from 1 to {}", arguments.loop, kMaxLoop));
  }
  for (const std::string& path : words.reports) arguments.reports.push_back(report_file(path));
  arguments.output_format = output_format(words.output_format);
  if (words.job_type) arguments.stages = stages_of(*words.job_type);
  if (words.output_stem) arguments.output = with_suffix(*words.output_stem);
  if (arguments.budget) arguments.options.budget = *arguments.budget;
  arguments.names_device = words.device.has_value();
  interpret_options(words, arguments.options);
  if (words.framework) arguments.framework = parse_framework(*words.framework);
  if (words.tensor_info) interpret_tensor_info(*words.tensor_info, arguments);
}

}  // namespace burnish::cli
