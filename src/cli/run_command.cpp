// `burnish run`: inference on files or generated data, with its times.
#include <algorithm>
#include <filesystem>
#include <numeric>

#include "base/error.h"
#include "base/math.h"
#include "base/timer.h"
#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/run_inputs.h"
#include "cli/run_outputs.h"
#include "cli/terminal.h"
#include "optimize/exported/export.h"
#include "optimize/generate.h"
#include "optimize/pipeline.h"
#include "optimize/samples.h"
#include "optimize/source.h"
#include "optimize/words.h"
#include "runtime/model_access.h"

namespace burnish::cli {
namespace {

bool is_for(Device device, const OpenedSource& offline) {
  const Schedule& schedule = offline.recipe.schedule;
  if (is_gpu_machine(schedule.machine)) return device == Device::kGpu;
  return device == Device::kCpu || (device == Device::kEdge && !schedule.allows(kSpendMemory));
}

// An offline model is run as a deployment would run it, unless the flags ask to change it. A source
// model's usual shapes go into `options` if those state none, and its files into `files`.
Model open_model(const Arguments& arguments, Options& options, std::vector<std::string>& files) {
  const Source source = arguments.source();
  files = {source.path()};
  options.notice = show_notice;
  const bool as_it_is = options.level == Level::kLossless && !options.max_error &&
                        options.inputs.empty() && options.outputs.empty() &&
                        options.disabled_passes.empty();
  if (as_it_is && is_offline_file(source.path()) &&
      (!arguments.names_device || is_for(options.device, open_source(source, {})))) {
    return Model::load(source.path(), options.threads);
  }
  OpenedSource opened = open_source(source, options);
  files = opened.info.files;
  if (options.shapes.empty()) options.shapes = opened.notes.usual_shapes;
  Progress progress(options);
  return run_conversion(std::move(opened), options, progress);
}

// Shows the flag that gives these very shapes, for the user to edit.
void warn_of_sizes(const Program& program, const GeneratedData& data) {
  const Graph& graph = program.graph();
  std::vector<std::string> shapes;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Shape& shape = data.samples[0][i].shape();
    if (!shape.empty())
      shapes.push_back(cat("{}:{}", graph[graph.inputs[i]].name, join(shape, ",")));
  }
  const bool is_tuned = !program.schedule().machine.empty();
  complain("warning", cat("{}, as in --input_shape='{}'{}", data.warning, join(shapes, ";"),
                          is_tuned ? ". The model may have been tuned for others" : ""));
}

// At the first of the stated shapes, if there are any.
Tensors generate_inputs(Session& session, const Options& options) {
  const std::vector<TuningPoint> points = tuning_points(session.program().graph(), options.shapes);
  const GeneratedData data = generate_data(session, 1, points.empty() ? TuningPoint() : points[0]);
  if (!data.warning.empty()) warn_of_sizes(session.program(), data);
  complain("note", cat("running on generated data: {}",
                       describe_inputs(session.program().graph(), data.samples[0])));
  return data.samples[0];
}

// A path for each output, or none if the user wants no files.
std::vector<std::string> claim_outputs(const Arguments& arguments, const Graph& graph,
                                       const std::vector<std::string>& model_files,
                                       const std::vector<InputFile>& inputs) {
  if (!arguments.output) return {};
  const std::string& folder = *arguments.output;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("{}: cannot be made a folder: {}; choose another path", folder, error.message());

  Destinations destinations = protecting_inputs(arguments, model_files);
  for (const InputFile& input : inputs) destinations.protect({input.path}, "an input");
  std::vector<std::string> paths = output_paths(graph, folder, arguments.output_format);
  for (const std::string& path : paths) destinations.claim(path, "an output");
  return paths;
}

std::string time_runs(Session& session, const Tensors& inputs, int count) {
  std::vector<double> ms(count);
  for (double& time : ms) {
    const Timer timer;
    session.run(inputs);
    time = timer.seconds() * 1e3;
  }
  std::ranges::sort(ms);
  const double median = (ms[(count - 1) / 2] + ms[count / 2]) / 2;
  const double mean = std::accumulate(ms.begin(), ms.end(), 0.0) / count;
  const double p99 = ms[ceil_div(int64_t{99} * count, 100) - 1];
  const Program& program = session.program();
  return cat("{} on {}: min {}, median {}, mean {}, p99 {}, throughput {:.2f} runs/s\n",
             count_of(count, "run"),
             program.backend() ? "the GPU" : count_of(program.threads(), "thread"),
             milliseconds(ms.front()), milliseconds(median), milliseconds(mean), milliseconds(p99),
             1e3 / mean);
}

}  // namespace

void run_command(const Arguments& arguments) {
  Options options = arguments.options;
  if (arguments.calib_data) options.calib_data = stream_samples(*arguments.calib_data);
  if (needs_export(arguments.source()) && options.shapes.empty() &&
      !arguments.input_files.empty()) {
    options.test_data = {read_example(arguments.input_files)};
  }
  std::vector<std::string> model_files;
  const Model model = open_model(arguments, options, model_files);
  for (const std::string& warning : model.warnings()) complain("warning", warning);
  Session session(ModelAccess::program(model));
  const Graph& graph = session.program().graph();

  const std::vector<InputFile> files = parse_input_files(graph, arguments.input_files);
  const Tensors inputs = arguments.input_files.empty() ? generate_inputs(session, options)
                                                       : read_inputs(graph, files, options.shapes);
  // The first run checks the shapes and makes the plan, so it is not timed.
  Tensors outputs;
  for (const Tensor& output : session.run(inputs)) outputs.push_back(output.clone());
  const std::vector<std::string> paths = claim_outputs(arguments, graph, model_files, files);
  const std::string statistics = time_runs(session, inputs, arguments.loop);

  const DeferInterrupt defer;
  std::string text;
  for (size_t i = 0; i < outputs.size(); ++i) {
    text += visible(cat("{}: {}{}", graph.outputs[i].name, outputs[i].dtype(), outputs[i].shape()));
    if (!paths.empty()) {
      write_output(paths[i], outputs[i], arguments.output_format);
      text += " -> " + visible(paths[i]);
    }
    text += '\n';
  }
  print(text + statistics);
}

}  // namespace burnish::cli
