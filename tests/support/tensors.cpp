#include "support/tensors.h"

#include <algorithm>
#include <cmath>

#include <utility>

#include "ir/elements.h"

namespace burnish::testing {

Tensor Random::floats(Shape shape, float low, float high) {
  Tensor tensor(DType::kFloat32, std::move(shape));
  for (float& value : tensor.values<float>()) value = low + (high - low) * uniform();
  return tensor;
}

Tensor Random::integers(DType dtype, Shape shape, int64_t low, int64_t high) {
  Tensor tensor(DType::kInt64, std::move(shape));
  for (int64_t& value : tensor.values<int64_t>()) value = between(low, high);
  return converted(tensor, dtype);
}

std::vector<Tensor> Random::inputs(const Graph& graph,
                                   const std::map<std::string, int64_t>& sizes) {
  std::vector<Tensor> tensors;
  for (const ValueId id : graph.inputs) {
    const Type& type = graph[id].type;
    Shape shape;
    for (const Dim& dim : type.shape.value()) {
      const auto size = sizes.find(to_string(dim));
      shape.push_back(dim.is_constant() ? dim.value() : size == sizes.end() ? 2 : size->second);
    }
    tensors.push_back(is_float(type.dtype) ? converted(floats(shape), type.dtype)
                                           : integers(type.dtype, shape, 0, 1));
  }
  return tensors;
}

bool is_close(const Tensor& got, const Tensor& want, double tolerance) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) return false;
  const std::vector<double> wanted = to_doubles(want);
  double size = 1;
  for (const double value : wanted) {
    if (std::isfinite(value)) size = std::max(size, std::abs(value));
  }
  return std::ranges::equal(to_doubles(got), wanted, [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= tolerance * size;
  });
}

}  // namespace burnish::testing
