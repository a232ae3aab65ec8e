#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "burnish/model.h"
#include "runtime/inputs.h"
#include "runtime/model_access.h"
#include "runtime/session.h"

namespace burnish {
namespace {

// Whether an input is, or points into, one of `outputs`.
bool feeds_back(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const auto address = [](const Tensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.data());
  };
  for (const Tensor& input : inputs) {
    for (const Tensor& output : outputs) {
      if (&input == &output || address(input) - address(output) < output.byte_size()) return true;
    }
  }
  return false;
}

}  // namespace

struct Context::State {
  std::shared_ptr<const Program> program;
  // Made by the first run.
  std::optional<Session> session;
  std::span<const Tensor> outputs;

  std::span<const Tensor> run(std::span<const Tensor> inputs) {
    if (!session) session.emplace(program);
    outputs = {};  // In case the run fails.
    return outputs = session->run(inputs);
  }
};

Context::Context(const Model& model) : state_(std::make_unique<State>()) {
  state_->program = ModelAccess::program(model);
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

std::span<const Tensor> Context::run(std::span<const Tensor> inputs) {
  const Graph& graph = state_->program->graph();
  const bool recurrent = feeds_back(inputs, state_->outputs);
  if (!recurrent && inputs_conform(graph, inputs)) return state_->run(inputs);

  // Holding the last outputs keeps this run from writing over them while it reads them.
  std::vector<Tensor> held;
  if (recurrent) held.assign(state_->outputs.begin(), state_->outputs.end());
  return state_->run(conform_inputs(graph, inputs));
}

TensorMap Context::run(const TensorMap& inputs) {
  const Graph& graph = state_->program->graph();
  const std::span<const Tensor> outputs = run(conform_inputs(graph, inputs));
  TensorMap named;
  for (size_t i = 0; i < outputs.size(); ++i) named.emplace(graph.outputs[i].name, outputs[i]);
  return named;
}

void Context::reset() {
  state_->outputs = {};
  state_->session.reset();
}

}  // namespace burnish
