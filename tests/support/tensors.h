// Seeded tensors for tests.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish::testing {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool chance(double probability) { return uniform() < probability; }
  template <class T>
  T pick(const std::vector<T>& options) {
    return options[between(0, options.size() - 1)];
  }

  // Float32 in [low, high).
  Tensor floats(Shape shape, float low = -1, float high = 1);
  // Whole numbers in [low, high]. Small ones add and multiply exactly in float32, in any order.
  Tensor integers(DType dtype, Shape shape, int64_t low = -3, int64_t high = 3);
  // A value for each input: floats in [-1, 1), otherwise 0 or 1. Symbols not in `sizes` are 2.
  std::vector<Tensor> inputs(const Graph& graph, const std::map<std::string, int64_t>& sizes = {});

 private:
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  std::mt19937_64 engine_;
};

// Up to `tolerance` times the size of the largest element, or times 1 if that is more.
bool is_close(const Tensor& got, const Tensor& want, double tolerance = 1e-5);

}  // namespace burnish::testing
