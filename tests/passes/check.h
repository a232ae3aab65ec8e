// What every pass must keep, whatever it rewrites.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "passes/pass.h"
#include "support/tensors.h"

namespace burnish::testing {

// Runs `pass`, and checks that the graph is well formed, that its types are current and that the
// count of rewrites tells whether it changed.
inline int run_checked(const Pass& pass, Graph& graph) {
  const std::string before = to_text(graph);
  const int rewrites = pass.run(graph);
  check_structure(graph);
  const std::string after = to_text(graph);
  EXPECT_EQ(rewrites > 0, after != before) << pass.name << " gave\n" << after;
  Graph inferred = graph;
  infer_types(inferred);
  EXPECT_EQ(after, to_text(inferred)) << pass.name << " left stale types";
  return rewrites;
}

inline void expect_results(const Graph& graph, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& want) {
  const std::vector<Tensor> got = evaluate_graph(graph, inputs);
  ASSERT_EQ(got.size(), want.size());
  for (size_t index = 0; index < got.size(); ++index) {
    EXPECT_TRUE(is_close(got[index], want[index])) << "output " << index << " of\n"
                                                   << to_text(graph);
  }
}

}  // namespace burnish::testing
