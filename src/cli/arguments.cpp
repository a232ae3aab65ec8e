// CLI11 is slow to compile, so only this file and arguments_service.cpp include it.
#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "burnish/version.h"
#include "cli/interpret.h"
#include "cli/spelling.h"
#include "formats/import.h"

namespace burnish::cli {
namespace {

// CLI11 lists every word that is left over, backwards, and a mistyped flag leaves its value too.
void refuse_unknown_words(const CLI::App& app) {
  const CLI::App* command = &app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands()[0];
  std::vector<std::string> commands;
  for (const CLI::App* each : command->get_subcommands({})) commands.push_back(each->get_name());
  std::vector<std::string> flags;
  for (const CLI::Option* option : command->get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  for (const std::string& word : app.remaining(true)) {
    const std::string name = word.substr(0, word.find('='));
    if (name == "--metric" || name == "--max-drop" || name == "--max_drop") {
      throw UsageError(
          cat("{} goes with a function, which only Python and C++ can give; use "
              "--max-error",
              name));
    }
    if (name.starts_with("--") && name != "--")
      throw UsageError(describe_unknown("flag", name, flags));
    if (!commands.empty()) throw UsageError(describe_unknown("command", word, commands));
  }
}

// In `--input a.npy b.npy`, the second file is left over, or is taken for MODEL.
void refuse_spaced_inputs(const CLI::App& app, const Words& words, const Arguments& arguments) {
  if (arguments.input_files.empty()) return;
  const std::vector<std::string> left = app.remaining(true);
  const std::string& model = arguments.model;
  const bool is_stray = left.empty() ? model.ends_with(".npy") || model.ends_with(".npz") ||
                                           (words.model_flag && !model.empty())
                                     : !left[0].starts_with('-');
  if (is_stray) {
    throw UsageError("--input takes one value; separate files with commas, as in a.npy,b.npy");
  }
}

// One value for each use of the flag, or the list would swallow MODEL.
CLI::Option* add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                      const std::string& help) {
  return command.add_option(flag, values, help)->allow_extra_args(false);
}

void add_source_flags(CLI::App& command, Options& options, Words& words) {
  command
      .add_option("--framework", words.framework,
                  list_frameworks() + "; told from the model if absent")
      ->type_name("N");
  command
      .add_option("--weights,--weight", options.weights,
                  "The .caffemodel of a Caffe prototxt, or the checkpoint of a detector's config")
      ->type_name("FILE");
  command.add_option("--signature", options.signature, "The signature to take from a SavedModel")
      ->type_name("NAME");
  add_list(command, "--tags", options.tags, "The tags of the graph to take from a SavedModel")
      ->delimiter(',')
      ->type_name("NAMES");
  command
      .add_option("--python", options.python,
                  "The interpreter that exports a PyTorch model; else python3")
      ->type_name("PATH");
  command.add_flag("--trust-code,--trust_code", options.trust_code,
                   "Let a PyTorch model's files run the code that they bring");
}

CLI::App& add_command(CLI::App& app, Command which, const std::string& name,
                      const std::string& help, Arguments& arguments, Words& words) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&arguments, which] { arguments.command = which; });
  command
      .add_option("MODEL", arguments.model, "An ONNX, Caffe, TensorFlow, PyTorch or offline model")
      ->type_name("");
  command.add_option("--model", words.model_flag, "The same as MODEL")->type_name("FILE");
  add_source_flags(command, arguments.options, words);
  return command;
}

void add_bank_flag(CLI::App& command, Options& options) {
  command
      .add_option("--bank", options.bank,
                  "The folder of tuning results; else TUNE_BANK_PATH, else in the user's cache")
      ->type_name("DIR");
}

void add_shape_flags(CLI::App& command, Words& words) {
  CLI::Option* tensor_info =
      command
          .add_option("--tensor-info,--tensor_info", words.tensor_info,
                      "Input shapes, as 'ids:int64(1*4,1*384)' or a file of such lines")
          ->type_name("TEXT|FILE");
  const auto add = [&](const char* flag, std::optional<std::string>& value, const char* help) {
    command.add_option(flag, value, help)->type_name("TEXT")->excludes(tensor_info);
  };
  AtcShapes& shapes = words.atc_shapes;
  add("--input_shape,--input-shape", shapes.input_shape,
      "Input shapes, as 'a:1,3,224,224;b:1,4'; -1 is open and 1~8 a range");
  add("--dynamic_batch_size,--dynamic-batch-size", shapes.dynamic_batch_size,
      "Batch sizes for the -1s, as '1,2,4'");
  add("--dynamic_image_size,--dynamic-image-size", shapes.dynamic_image_size,
      "Heights and widths for the -1s, as '224,224;448,448'");
  add("--dynamic_dims,--dynamic-dims", shapes.dynamic_dims,
      "Groups of sizes that fill the -1s in order, as '1,128;8,256'");
}

void add_model_flags(CLI::App& command, Options& options, Words& words) {
  command
      .add_option("--level,--optimization-level,--optimization_level", words.level,
                  "lossless (default), fp16 or int8")
      ->type_name("NAME");
  command
      .add_option("--device,--device-type,--device_type", words.device,
                  "cpu (default), edge or gpu")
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
  add_bank_flag(command, options);
  add_shape_flags(command, words);
}

void add_accuracy_flags(CLI::App& command, Arguments& arguments, Words& words) {
  command
      .add_option(
          "--max-error,--max_error", arguments.options.max_error,
          "The relative L2 error allowed in each output (default 1e-4, more at lower levels)")
      ->type_name("X");
  command
      .add_option("--calib-data,--calib_data", arguments.calib_data,
                  "Typical inputs for int8: a .npz or .npy sample, or a folder of them")
      ->type_name("PATH");
  command.add_option("--calibration", words.calibration, "mse (default), min-max or percentile")
      ->type_name("METHOD");
}

void add_job_flags(CLI::App& command, Arguments& arguments, Words& words) {
  command
      .add_option("--test-data,--test_data", arguments.test_data,
                  "A .npz or .npy sample, or a folder of them")
      ->type_name("PATH");
  add_accuracy_flags(command, arguments, words);
  add_model_flags(command, arguments.options, words);
  command.add_flag_callback(
      "--no-progress,--no_progress", [&arguments] { arguments.progress = false; },
      "Show no progress");
}

void add_tuning_flags(CLI::App& command, Arguments& arguments, Words& words) {
  add_list(command, "--report", words.reports, "Write the report to a .json or .html file")
      ->type_name("FILE");
  command
      .add_option("--budget", arguments.budget,
                  cat("Seconds for timing and tuning (default {:g})", Options::kDefaultBudget))
      ->type_name("SECONDS");
  command.add_flag("--resume,--reload", arguments.resume,
                   "Go on with the job that was interrupted in this folder");
  add_job_flags(command, arguments, words);
}

// After add_job_flags. `fallback` is the name of the output if none is given.
void add_atc_flags(CLI::App& command, Arguments& arguments, Words& words,
                   const std::string& fallback) {
  CLI::Option* output =
      command.add_option("-o", arguments.output, cat("The offline model; {} if absent", fallback))
          ->type_name("FILE");
  command
      .add_option("--output", words.output_stem, "The same, with .burnish added if it is missing")
      ->type_name("NAME")
      ->excludes(output);
  command.add_option("--out_nodes,--out-nodes", words.out_nodes, "As --outputs, but 'n:0;m:1'")
      ->type_name("TEXT")
      ->excludes("--outputs");
}

void add_bank_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& bank = *app.add_subcommand("bank", "Look after banks of tuning results");
  bank.require_subcommand(1);
  const auto add = [&](BankAction action, const char* name, const char* help) -> CLI::App& {
    CLI::App& command = *bank.add_subcommand(name, help);
    command.callback([&arguments, action] {
      arguments.command = Command::kBank;
      arguments.bank.action = action;
    });
    add_bank_flag(command, arguments.options);
    return command;
  };
  add(BankAction::kList, "list", "Count the results for each stage and kind of machine")
      .add_flag("--entries", arguments.bank.entries, "Show every result");
  add(BankAction::kMerge, "merge", "Add the results of other banks")
      .add_option("SOURCE", arguments.bank.sources, "The folders of the other banks")
      ->type_name("")
      ->required();
  CLI::App& prune = add(BankAction::kPrune, "prune", "Remove damaged and outdated results");
  prune.add_flag("--other-machines,--other_machines", arguments.bank.other_machines,
                 "Also those of other kinds of machine");
  prune
      .add_option("--older-than,--older_than", arguments.bank.older_than_days,
                  "Also those saved longer ago")
      ->type_name("DAYS");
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
  add_accuracy_flags(command, arguments, words);
  add_model_flags(command, arguments.options, words);
  command.add_flag("--no-progress,--no_progress")->description("A run shows none anyway");
}

void add_profile_flags(CLI::App& command, Arguments& arguments, Words& words) {
  ProfileFiles& files = arguments.profile;
  command.add_option("--json", files.json, "Write the whole profile as JSON")->type_name("FILE");
  command.add_option("--html", files.html, "Write it as one page, with charts and source")
      ->type_name("FILE");
  command.add_option("--trace", files.trace, "Write one run as a trace for Perfetto")
      ->type_name("FILE");
  add_job_flags(command, arguments, words);
}

void add_commands(CLI::App& app, Arguments& arguments, Words& words) {
  const auto add = [&](Command which, const char* name, const char* help) -> CLI::App& {
    return add_command(app, which, name, help, arguments, words);
  };
  CLI::App& optimize = add(Command::kOptimize, "optimize", "Rewrite, tune and check a model");
  optimize
      .add_option("-o,--output", arguments.output, "The offline model; <model>.burnish if absent")
      ->type_name("FILE");
  add_tuning_flags(optimize, arguments, words);

  CLI::App& tune = add(Command::kTune, "tune", "Run one stage of tuning");
  tune.add_option("--job_type,--job-type", words.job_type, "1 for subgraphs, 2 for operators")
      ->type_name("N")
      ->required();
  add_tuning_flags(tune, arguments, words);
  add_atc_flags(tune, arguments, words, "<model>_<timestamp>_tune.burnish");

  CLI::App& convert = add(Command::kConvert, "convert", "Build from the bank, timing nothing");
  add_job_flags(convert, arguments, words);
  add_atc_flags(convert, arguments, words, "<model>.burnish");
  convert.add_flag("--resume,--reload")->description("A conversion has nothing to resume");

  for (CLI::App* writer : {&optimize, &tune, &convert}) {
    writer->add_flag("--keep-packed,--keep_packed", arguments.saving.keep_packed,
                     "Write a larger file that opens sooner on this CPU");
  }

  CLI::App& exporter = add(Command::kExport, "export", "Write the simplified graph as ONNX");
  exporter.add_option("-o,--output", arguments.output, "The ONNX file")
      ->type_name("FILE")
      ->required();
  add_job_flags(exporter, arguments, words);

  add_run_flags(add(Command::kRun, "run", "Run a model and time it"), arguments, words);

  CLI::App& inspect = add(Command::kInspect, "inspect", "Describe a model, and all it lacks here");
  CLI::Option* json = inspect.add_flag("--json", arguments.json, "Print JSON");
  inspect.add_flag("--graph", arguments.graph, "Print the graph as text")->excludes(json);
  inspect
      .add_flag("--shapes", arguments.shapes, "Print Tensor Information that the model runs with")
      ->excludes(json, "--graph");
  add_shape_flags(inspect, words);

  add_profile_flags(
      add(Command::kProfile, "profile", "Show where the time goes, and what to change"), arguments,
      words);
  add_bank_commands(app, arguments);
  add_service_commands(app, arguments.service);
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
    const std::vector<std::string> line = as_meant(argc, argv);
    app.parse(std::vector(line.rbegin(), line.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    refuse_unknown_words(app);
    refuse_spaced_inputs(app, words, arguments);
    throw UsageError(error.what());
  }
  refuse_spaced_inputs(app, words, arguments);
  if (app.get_subcommands().empty()) {
    throw UsageError(
        "no command is given; use optimize, tune, convert, export, run, inspect, profile, bank, "
        "serve, task or model");
  }
  if (arguments.service.command) {
    arguments.command = Command::kService;
  } else {
    interpret(words, arguments);
  }
  return arguments;
}

}  // namespace burnish::cli
