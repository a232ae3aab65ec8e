// `burnish inspect`: what a model holds.
#include "base/format.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "ir/text.h"
#include "optimize/build.h"
#include "optimize/generate.h"
#include "optimize/source.h"
#include "optimize/source_options.h"
#include "optimize/words.h"
#include "runtime/model_access.h"

namespace burnish::cli {
namespace {

// The sizes that a job would assume, which are found by running the model.
std::string runnable_shapes(const Arguments& arguments) {
  const OpenedSource source = open_source(arguments.source(), arguments.options);
  const Graph& graph = source.recipe.graph;
  Progress progress(arguments.options);
  const Options options = suit_options(arguments.options, graph, source.notes, progress);
  const std::vector<TuningPoint> points = tuning_points(graph, options.shapes);
  Build build(source.recipe, choose_threads(0), progress);
  const Tensors sample =
      generate_data(build.session(), 1, points.empty() ? TuningPoint() : points[0]).samples[0];

  std::string text;
  for (size_t i = 0; i < sample.size(); ++i) {
    text += tensor_info_line(graph[graph.inputs[i]].name, sample[i].dtype(), sample[i].shape());
  }
  return text;
}

}  // namespace

void inspect_command(const Arguments& arguments) {
  if (arguments.shapes) return print(visible_lines(runnable_shapes(arguments)));
  if (arguments.graph) {
    const OpenedSource source = open_source(arguments.source(), arguments.options);
    return print(visible_lines(to_text(source.recipe.graph)));
  }
  const ModelInfo info = inspect(arguments.source(), arguments.options);
  print(arguments.json ? info.to_json() : info.to_text());
}

}  // namespace burnish::cli
