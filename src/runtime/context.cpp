#include <optional>

#include "burnish/model.h"
#include "ops/random.h"
#include "runtime/inputs.h"
#include "runtime/model_access.h"
#include "runtime/session.h"

namespace burnish {

struct Context::State {
  std::shared_ptr<const Program> program;
  // Made by the first run.
  std::optional<Session> session;
  Draws draws;
};

Context::Context(const Model& model) : state_(std::make_unique<State>()) {
  state_->program = ModelAccess::program(model);
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

std::span<const Tensor> Context::run(std::span<const Tensor> inputs) {
  const Draws::Scope scope(state_->draws);
  const Graph& graph = state_->program->graph();
  Session& session = state_->session ? *state_->session : state_->session.emplace(state_->program);
  if (inputs_conform(graph, inputs)) return session.run(inputs);
  return session.run(conform_inputs(graph, inputs));
}

TensorMap Context::run(const TensorMap& inputs) {
  const Graph& graph = state_->program->graph();
  const std::span<const Tensor> outputs = run(conform_inputs(graph, inputs));
  TensorMap named;
  for (size_t i = 0; i < outputs.size(); ++i) named.emplace(graph.outputs[i].name, outputs[i]);
  return named;
}

void Context::reset() {
  state_->session.reset();
  state_->draws = {};
}

}  // namespace burnish
