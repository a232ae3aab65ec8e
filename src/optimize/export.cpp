#include <algorithm>
#include <utility>

#include "burnish/onnx.h"
#include "formats/onnx_writer.h"
#include "ops/rules.h"
#include "optimize/generate.h"
#include "runtime/model_access.h"

namespace burnish {
namespace {

// ONNX wants each output's rank. Where an If leaves it open, as PyTorch's squeeze() does, the model
// is asked. The rank stays open if no data suits the model, or if the answers differ.
void declare_ranks(Graph& graph, const std::shared_ptr<const Program>& program) {
  const auto is_open = [&](const Output& output) { return !graph[output.value].type.shape; };
  if (std::ranges::none_of(graph.outputs, is_open)) return;
  constexpr int kSamples = 3;
  std::vector<Tensors> answers;
  try {
    Session session(program);
    answers = generate_data(session, kSamples).answers;
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return;
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const int rank = answers[0][i].rank();
    const auto agrees = [&](const Tensors& answer) { return answer[i].rank() == rank; };
    if (is_open(graph.outputs[i]) && std::ranges::all_of(answers, agrees)) {
      graph[graph.outputs[i].value].type.shape = unknown_dims(rank);
    }
  }
}

}  // namespace

void export_onnx(const Model& model, const std::string& path) {
  ModelAccess::expect_not_source(model, path);
  ModelAccess::expect_not_source(model, external_data_path(path));
  ModelAccess::program(model)->expect_files_unchanged();
  Graph graph = ModelAccess::program(model)->graph();
  declare_ranks(graph, ModelAccess::program(model));
  write_onnx(std::move(graph), path);
}

}  // namespace burnish
