// What every pass must keep, whatever it rewrites.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "passes/pass.h"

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

// Up to float32 rounding at the size of the largest element, or of 1 if that is more.
inline bool is_close(const Tensor& got, const Tensor& want) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) return false;
  const std::vector<double> wanted = to_doubles(want);
  double size = 1;
  for (const double value : wanted) {
    if (std::isfinite(value)) size = std::max(size, std::abs(value));
  }
  return std::ranges::equal(to_doubles(got), wanted, [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= 1e-5 * size;
  });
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
