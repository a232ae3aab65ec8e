// `burnish optimize`, `tune`, `convert` and `export`: the commands that write a model.
#include <unistd.h>

#include <filesystem>
#include <set>
#include <utility>

#include "base/error.h"
#include "burnish/onnx.h"
#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/terminal.h"
#include "cli/tune_result.h"
#include "ir/weights.h"
#include "optimize/edge.h"
#include "optimize/exported/by_parts.h"
#include "optimize/exported/result_folder.h"
#include "optimize/needs.h"
#include "optimize/pipeline.h"
#include "optimize/words.h"
#include "runtime/model_access.h"

namespace burnish::cli {
namespace {

constexpr const char* kWorkspace = "burnish_workspace";

std::string name_of(const Arguments& arguments) {
  // A folder may be given as "model/" or as ".".
  const auto path = std::filesystem::absolute(arguments.model).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).stem();
}

std::string wrote(const std::string& path) { return cat("Wrote {}\n", visible(path)); }

// All but the model, the budget and the bank that makes one job another, on one line.
std::string describe_settings(const Options& options, const Schedule& source) {
  std::vector<std::string> parts = {
      cat("--threads={}", choose_threads(options.threads, source.threads))};
  const auto add = [&](std::string_view label, const auto& items) {
    if (!items.empty()) parts.push_back(cat("{}{}", label, join(items, ",")));
  };
  add("--inputs=", options.inputs);
  add("--outputs=", options.outputs);
  add("--tags=", options.tags);
  if (!options.signature.empty()) parts.push_back("--signature=" + options.signature);
  add("--disable-pass=", std::set(options.disabled_passes.begin(), options.disabled_passes.end()));
  if (options.level != Level::kLossless) parts.push_back(cat("--level={}", options.level));
  if (options.max_error) parts.push_back(cat("--max-error={}", *options.max_error));

  std::set<std::string> stated;
  for (const InputShapes& input : options.shapes) {
    stated.insert(input.name + join(input.shapes, input.is_range ? "~" : ""));
  }
  add("stated shapes ", stated);
  std::set<std::string> sampled;
  for (const Sample& sample : options.test_data) {
    std::string shapes;
    for (const Tensor& tensor : sample.tensors) shapes += cat("{}", tensor.shape());
    sampled.insert(shapes);
  }
  add("test data of shapes ", sampled);
  return visible(join(parts, "; "));
}

// A command from the check of its paths to the writing of its files.
class Job {
 public:
  // `suffix` follows the model's name in the default output path.
  Job(const Arguments& arguments, const std::string& suffix)
      : arguments_(arguments),
        output_(arguments.output.value_or(name_of(arguments) + suffix)),
        options_(options_of(arguments)) {
    if (arguments.progress) {
      options_.progress = [this](int percent, std::string_view phase) {
        display_->show(percent, phase);
      };
    }
    open();
    check_destinations();
  }

  Assembly convert() {
    if (parts_) return convert_by_parts(*parts_, options_);
    Progress progress(options_);
    return {{run_conversion(std::move(source_), options_, progress)}};
  }

  Assembly optimize() {
    if (parts_) return optimize_by_parts(*parts_, options_, arguments_.stages);
    Progress progress(options_);
    open_workspace(progress);
    try {
      const Route route = {arguments_.stages, workspace_.get()};
      Optimized result = run_pipeline(std::move(source_), options_, route, progress);
      return {{std::move(result.model)}, std::move(result.report)};
    } catch (const std::exception&) {
      if (workspace_ && workspace_->spent() == 0 && !arguments_.resume) workspace_->remove();
      throw;
    }
  }

  // Returns a line for each file.
  std::string save(const Assembly& result) {
    display_.reset();
    write_models(result.models);
    std::string written = wrote(output_);
    for (const ReportFile& file : arguments_.reports) {
      const bool is_json = file.format == ReportFormat::kJson;
      write_file(file.path, is_json ? result.report->to_json() : result.report->to_html());
      written += wrote(file.path);
    }
    if (workspace_) workspace_->finish();
    offer_to_resume(false);
    return written;
  }

 private:
  bool is_export() const { return arguments_.command == Command::kExport; }

  void open() {
    if (!needs_export(arguments_.source())) {
      source_ = open_source(arguments_.source(), options_);
      return;
    }
    const std::shared_ptr<const Export> exported = Export::make(arguments_.model, options_);
    if (!exported->model().is_folder || is_export()) {
      source_ = exported->open(options_);
      return;
    }
    if (arguments_.resume) {
      unsupported(
          "a model in several parts cannot be resumed; repeat the command without --resume, and "
          "the bank supplies the parts that were finished");
    }
    parts_ = exported;
    source_.info.files = exported->model().files;
  }

  void write_models(const std::vector<Model>& models) const {
    // That it is tuned for another CPU is then no news.
    if (!plans_for_device(options_)) {
      for (const std::string& warning : models[0].warnings()) complain("warning", warning);
    }
    if (is_export()) return export_onnx(models[0], output_);
    if (!parts_) return models[0].save(output_, arguments_.saving);
    write_result_folder(output_, [&](const std::string& folder) {
      parts_->write_rest(folder);
      for (size_t i = 0; i < models.size(); ++i) {
        models[i].save(cat("{}/{}.burnish", folder, parts_->model().parts[i].name),
                       arguments_.saving);
      }
    });
  }

  void check_destinations() const {
    if (arguments_.saving.keep_packed && plans_for_device(options_)) {
      fail(
          "weights packed here are of no use on the device; convert the result there instead, "
          "with --keep-packed");
    }
    Destinations destinations = protecting_inputs(arguments_, source_.info.files);
    if (parts_) {
      check_result_folder(output_);
    } else {
      destinations.claim(output_, is_export() ? "the exported model" : "the offline model");
      check_suffix(output_, is_export());
    }
    for (const ReportFile& report : arguments_.reports) destinations.claim(report.path, "a report");
    check_disk(output_,
               weight_bytes(source_.recipe.graph) * (arguments_.saving.keep_packed ? 2 : 1));
  }

  void open_workspace(Progress& progress) {
    const std::string settings = describe_settings(options_, source_.recipe.schedule);
    if (arguments_.resume) {
      workspace_ = Workspace::resume(kWorkspace, source_.info, arguments_.stages, settings);
      options_.budget = arguments_.budget.value_or(workspace_->budget());
      progress.tell(cat("resuming, with {:.1f} s of the {:g} s budget spent", workspace_->spent(),
                        options_.budget));
    } else if (options_.budget > 0 && !plans_for_device(options_)) {
      workspace_ = Workspace::start(kWorkspace, source_.info, arguments_.stages, settings,
                                    options_.budget, progress);
    }
    offer_to_resume(workspace_ != nullptr);
  }

  const Arguments& arguments_;
  std::string output_;
  Options options_;
  std::unique_ptr<ProgressDisplay> display_ = std::make_unique<ProgressDisplay>();
  OpenedSource source_;
  // Set in place of the source, if the result is a folder.
  std::shared_ptr<const Export> parts_;
  std::unique_ptr<Workspace> workspace_;
};

// The model matters more, so a working folder that cannot be written is only worth a warning.
std::string write_result_file(const Report& report, const std::string& name,
                              const std::string& time) {
  const std::string id = cat("{}_{}", time, getpid());
  const std::string path = cat("burnish_result_opat_{}.json", id);
  try {
    write_file(path, result_json(report, report.optimizations.back(), name, id));
    return wrote(path);
  } catch (const Error& error) {
    complain("warning", error.what());
    return "";
  }
}

}  // namespace

void optimize_command(const Arguments& arguments) {
  Job job(arguments, ".burnish");
  const Assembly result = job.optimize();
  const DeferInterrupt defer;
  print(result.report->to_text(wants_color()) + "\n" + job.save(result));
}

void tune_command(const Arguments& arguments) {
  if (plans_for_device(arguments.options)) {
    fail(
        "tuning is timing, so it must be done on the device; use `burnish optimize --device edge` "
        "here, and tune its result there");
  }
  const std::string time = timestamp();
  Job job(arguments, cat("_{}_tune.burnish", time));
  const Assembly result = job.optimize();
  const DeferInterrupt defer;
  std::string text = result.report->to_text(wants_color()) + "\n" + job.save(result);

  // The last two steps are subgraph tuning and operator tuning.
  const bool operators = arguments.stages == Stages::kOperators;
  const StepReport& step = result.report->optimizations.rbegin()[operators ? 0 : 1];
  if (operators) text += write_result_file(*result.report, name_of(arguments), time);
  print(text + closing_lines(step, name_of(arguments)));
}

void convert_command(const Arguments& arguments) {
  Job job(arguments, ".burnish");
  const Assembly result = job.convert();
  const DeferInterrupt defer;
  print(job.save(result));
}

}  // namespace burnish::cli
