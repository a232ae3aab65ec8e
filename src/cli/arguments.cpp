// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/format.h"
#include "burnish/version.h"
#include "lower/schedule.h"
#include "optimize/options.h"
#include "optimize/words.h"

namespace burnish::cli {
namespace {

constexpr int kMaxLoop = 10'000'000;

// What needs a second look before it goes into Arguments.
struct Words {
  std::optional<std::string> model_flag;
  std::string level = "lossless";
  std::string device = "cpu";
  std::string layout = "auto";
  std::string output_format = "NPY";
  std::vector<std::string> reports;
};

// One value for each use of the flag, or the list would swallow MODEL.
CLI::Option* add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                      const std::string& help) {
  return command.add_option(flag, values, help)->allow_extra_args(false);
}

CLI::App& add_command(CLI::App& app, Command which, const std::string& name,
                      const std::string& help, Arguments& arguments, Words& words) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&arguments, which] { arguments.command = which; });
  command.add_option("MODEL", arguments.model, "An ONNX file or an offline model")->type_name("");
  command.add_option("--model", words.model_flag, "The same as MODEL")->type_name("FILE");
  return command;
}

void add_model_flags(CLI::App& command, Options& options, Words& words) {
  command
      .add_option("--level,--optimization-level,--optimization_level", words.level,
                  "lossless (default); fp16 and int8 are not supported yet")
      ->type_name("NAME");
  command
      .add_option("--device,--device-type,--device_type", words.device,
                  "cpu (default); edge and gpu are not supported yet")
      ->type_name("NAME");
  add_list(command, "--inputs", options.inputs, "Cut the graph to start at these tensors or nodes")
      ->delimiter(',')
      ->type_name("NAMES");
  add_list(command, "--outputs", options.outputs, "Cut the graph to end at these tensors or nodes")
      ->delimiter(',')
      ->type_name("NAMES");
  add_list(command, "--disable-pass,--disable_pass", options.disabled_passes,
           "Leave out these passes or lowering steps")
      ->delimiter(',')
      ->type_name("NAMES");
  command.add_option("--layout", words.layout, "auto (default), or plain to keep the source's")
      ->type_name("NAME");
  command.add_option("--threads", options.threads, "The most threads to use")->type_name("N");
  command.add_option("--bank", options.bank, "For tuning results; nothing is stored there yet")
      ->type_name("DIR");
}

void add_job_flags(CLI::App& command, Arguments& arguments, Words& words) {
  command
      .add_option("-o,--output", arguments.output, "The offline model; <model>.burnish if absent")
      ->type_name("FILE");
  command
      .add_option("--test-data,--test_data", arguments.test_data,
                  "A .npz or .npy sample, or a folder of them")
      ->type_name("PATH");
  command
      .add_option("--max-error,--max_error", arguments.options.max_error,
                  "The relative L2 error allowed in each output (default 1e-4)")
      ->type_name("X");
  add_model_flags(command, arguments.options, words);
  command.add_flag_callback(
      "--no-progress,--no_progress", [&arguments] { arguments.progress = false; },
      "Show no progress");
}

void add_run_flags(CLI::App& command, Arguments& arguments, Words& words) {
  add_list(command, "--input,--test-data,--test_data", arguments.input_files,
           ".npy, .npz, .pb or .bin files, in order or as NAME=FILE; generated if absent")
      ->type_name("FILES");
  command.add_option("-o,--output", arguments.output, "A folder for the outputs")->type_name("DIR");
  command.add_option("--outfmt", words.output_format, "NPY (default), BIN or TXT")
      ->type_name("FORMAT");
  command.add_option("--loop", arguments.loop, "The number of timed runs (default 1)")
      ->type_name("N");
  add_model_flags(command, arguments.options, words);
}

void add_commands(CLI::App& app, Arguments& arguments, Words& words) {
  const auto add = [&](Command which, const char* name, const char* help) -> CLI::App& {
    return add_command(app, which, name, help, arguments, words);
  };
  CLI::App& optimize = add(Command::kOptimize, "optimize", "Rewrite, tune and check a model");
  add_list(optimize, "--report", words.reports, "Write the report to a .json or .html file")
      ->type_name("FILE");
  optimize
      .add_option("--budget", arguments.options.budget,
                  cat("Seconds for timing and tuning (default {:g})", Options::kDefaultBudget))
      ->type_name("SECONDS");
  add_job_flags(optimize, arguments, words);

  add_job_flags(add(Command::kConvert, "convert", "Make an offline model, timing nothing"),
                arguments, words);
  add_run_flags(add(Command::kRun, "run", "Run a model and time it"), arguments, words);

  CLI::App& inspect = add(Command::kInspect, "inspect", "Describe a model, and all it lacks here");
  inspect.add_flag("--graph", arguments.graph, "Print the graph as text")
      ->excludes(inspect.add_flag("--json", arguments.json, "Print JSON"));
}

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
  if (lowercase(words.layout) == "plain") {
    options.disabled_passes.emplace_back(kPropagateLayouts.name);
  } else if (lowercase(words.layout) != "auto") {
    throw UsageError(cat("'{}' is not a layout; use auto or plain", words.layout));
  }
  try {
    options.level = parse_level(words.level);
    options.device = parse_device(words.device);
    check_options(options);
  } catch (const UnsupportedError&) {
    throw;  // Well said, though it cannot be done.
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

void interpret(const Words& words, Arguments& arguments) {
  if (words.model_flag) {
    if (!arguments.model.empty()) throw UsageError("give the model once, as MODEL or as --model");
    arguments.model = *words.model_flag;
  }
  if (arguments.model.empty()) throw UsageError("no model is given; name an ONNX or .burnish file");
  if (arguments.loop < 1 || arguments.loop > kMaxLoop) {
    throw UsageError(cat("--loop is {}; give a number from 1 to {}", arguments.loop, kMaxLoop));
  }
  for (const std::string& path : words.reports) arguments.reports.push_back(report_file(path));
  arguments.output_format = output_format(words.output_format);
  interpret_options(words, arguments.options);
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  Words words;
  CLI::App app("Burnish makes a trained model run as fast as this machine allows.", "burnish");
  app.set_version_flag("--version", "burnish " BURNISH_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  add_commands(app, arguments, words);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) {
    throw UsageError("no command is given; use optimize, convert, run or inspect");
  }
  interpret(words, arguments);
  return arguments;
}

}  // namespace burnish::cli
