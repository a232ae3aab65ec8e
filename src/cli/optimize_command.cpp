// `burnish optimize` and `burnish convert`: the commands that write an offline model.
#include <filesystem>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/terminal.h"
#include "optimize/samples.h"
#include "optimize/source.h"
#include "optimize/words.h"

namespace burnish::cli {
namespace {

std::string model_path(const Arguments& arguments) {
  return arguments.output.value_or(std::filesystem::path(arguments.model).stem().string() +
                                   ".burnish");
}

void check_destinations(const Arguments& arguments) {
  Destinations destinations;
  destinations.protect({arguments.model}, "the source model");
  // Only the model can tell where its weights are. Opening it copies none of them.
  destinations.protect(open_source(arguments.model, arguments.options).info.files,
                       "the source model's external data");
  if (arguments.test_data)
    destinations.protect(sample_files(*arguments.test_data), "the test data");
  destinations.claim(model_path(arguments), "the offline model");
  for (const ReportFile& report : arguments.reports) destinations.claim(report.path, "a report");
}

// Calls optimize() or convert().
template <class Result>
Result run_job(const Arguments& arguments, Result (*job)(const Source&, const Options&)) {
  check_destinations(arguments);
  Options options = arguments.options;
  if (arguments.test_data) options.test_data = read_samples(*arguments.test_data);
  ProgressDisplay display;
  if (arguments.progress) {
    options.progress = [&](int percent, std::string_view phase) { display.show(percent, phase); };
  }
  return job(arguments.model, options);
}

std::string wrote(const std::string& path) { return cat("Wrote {}\n", visible(path)); }

std::string save_model(const Model& model, const Arguments& arguments) {
  for (const std::string& warning : model.warnings()) complain("warning", warning);
  const std::string path = model_path(arguments);
  model.save(path);
  return wrote(path);
}

}  // namespace

void optimize_command(const Arguments& arguments) {
  const auto [model, report] = run_job(arguments, optimize);
  const DeferInterrupt defer;
  std::string written = save_model(model, arguments);
  for (const ReportFile& file : arguments.reports) {
    write_file(file.path, file.format == ReportFormat::kJson ? report.to_json() : report.to_html());
    written += wrote(file.path);
  }
  print(report.to_text(wants_color()) + "\n" + written);
}

void convert_command(const Arguments& arguments) {
  const Model model = run_job(arguments, convert);
  const DeferInterrupt defer;
  print(save_model(model, arguments));
}

}  // namespace burnish::cli
