#include "patterns.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/format.h"
#include "ir/elements.h"
#include "ops/evaluate.h"
#include "ops/op.h"
#include "runtime/session.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

std::string operators_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (op_of(node).kind != OpKind::kView) names.push_back(node.op);
  }
  return join(names, " ");
}

}  // namespace

void check_pattern(const Pattern& pattern) {
  const Graph graph = typed_graph(pattern.text);
  std::vector<Schedule> schedules = {{.machine = machine_key()}};
  for (const Program plain(graph, {}, 1); const Decision& decision : plain.decisions()) {
    for (const std::string_view option : decision.options) {
      schedules.emplace_back(schedules[0]).decisions[decision.key] = option;
    }
  }

  std::vector<std::string> lowerings;
  for (const Schedule& schedule : schedules) {
    Session session(std::make_shared<Program>(graph, schedule, 3));
    lowerings.push_back(operators_of(session.program().lowered()));
    for (const int64_t size : {1, 2, 3}) {
      const std::vector<Tensor> inputs = Random(size).inputs(graph, {{"n", size}, {"h", 5 * size}});
      const std::vector<Tensor> expected = evaluate_graph(graph, inputs);
      const std::span<const Tensor> outputs = session.run(inputs);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_LT(relative_error(outputs[i], expected[i]), 1e-6) << lowerings.back();
      }
    }
  }
  EXPECT_THAT(lowerings, ::testing::Contains(pattern.fused));
}

}  // namespace burnish::testing
