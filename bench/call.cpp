// The fixed cost of a call through the public API, on a model of one node.
#include <benchmark/benchmark.h>

#include <memory>

#include "burnish/model.h"
#include "runtime/model_access.h"
#include "support/graphs.h"

namespace burnish::testing {
namespace {

Model one_node_model() {
  Graph graph = typed_graph("input x: float32[batch,4]\ny = Relu(x)\noutput y");
  return ModelAccess::make(
      std::make_shared<const Program>(std::move(graph), Schedule(), choose_threads(0)));
}

void call_in_order(benchmark::State& state) {
  Context context(one_node_model());
  const Tensor x(DType::kFloat32, {1, 4});
  for ([[maybe_unused]] auto call : state) benchmark::DoNotOptimize(context.run({x}));
}

void call_by_name(benchmark::State& state) {
  Context context(one_node_model());
  const TensorMap inputs = {{"x", Tensor(DType::kFloat32, {1, 4})}};
  for ([[maybe_unused]] auto call : state) benchmark::DoNotOptimize(context.run(inputs));
}

BENCHMARK(call_in_order);
BENCHMARK(call_by_name);

}  // namespace
}  // namespace burnish::testing

BENCHMARK_MAIN();
