#include "formats/shapes/stated.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "formats/shapes/names.h"

namespace burnish {
namespace {

constexpr size_t kRangePoints = 3;

std::string find_shape_fault(Shape shape) {
  if (shape.size() > kMaxRank) return cat("a shape has at most {} sizes", kMaxRank);
  std::ranges::replace(shape, kOpenSize, int64_t{1});
  try {
    element_count(shape);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

// Data of a like type is converted, so only the kind has to be right.
bool is_alike(DType a, DType b) {
  return is_float(a) == is_float(b) && (a == DType::kBool) == (b == DType::kBool);
}

void check_fit(const InputShapes& stated, const Value& input) {
  if (const std::string fault = find_fault(stated); !fault.empty()) {
    fail("the shapes of '{}': {}", stated.name, fault);
  }
  const Type& type = input.type;
  if (stated.dtype && !is_alike(*stated.dtype, type.dtype)) {
    fail("input '{}' is stated as {}, but the model takes {}", input.name, *stated.dtype, type);
  }
  const auto fits = [](const Dim& dim, int64_t size) {
    return size == kOpenSize || !dim.is_constant() || dim.value() == size;
  };
  for (const Shape& shape : stated.shapes) {
    if (!type.shape || std::ranges::equal(*type.shape, shape, fits)) continue;
    fail("input '{}' is stated as {}{}, but the model takes {}; only its open sizes can be chosen",
         input.name, stated.is_range ? "a range with the end " : "", shape, type);
  }
}

size_t count_points(std::span<const InputShapes> stated) {
  const InputShapes* list = nullptr;
  for (const InputShapes& input : stated) {
    if (input.is_range || input.shapes.size() == 1) continue;
    if (list && list->shapes.size() != input.shapes.size()) {
      fail("'{}' has {} shapes but '{}' has {}; they advance together, so give as many for each",
           list->name, list->shapes.size(), input.name, input.shapes.size());
    }
    list = &input;
  }
  if (list) return list->shapes.size();
  return std::ranges::any_of(stated, &InputShapes::is_range) ? kRangePoints : 1;
}

Shape shape_at(const InputShapes& input, int64_t point, int64_t points, bool rounded) {
  if (!input.is_range) return input.shapes[input.shapes.size() == 1 ? 0 : point];
  Shape shape = input.shapes[0];
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t largest = input.shapes[1][axis];
    const int64_t step = rounded ? std::max<int64_t>(1, std::gcd(shape[axis], largest)) : 1;
    shape[axis] += (largest - shape[axis]) * point / (points - 1) / step * step;
  }
  return shape;
}

// Rewrites rely on sizes of one name being equal.
void check_ties(const Graph& graph, const StatedShapes& shapes) {
  std::map<std::string, std::pair<int64_t, std::string>> seen;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Value& input = graph[graph.inputs[i]];
    for (int axis = 0; shapes[i] && axis < input.type.rank(); ++axis) {
      const std::optional<std::string> name = (*input.type.shape)[axis].name();
      const int64_t size = (*shapes[i])[axis];
      if (!name || size == kOpenSize) continue;
      const auto& [first, owner] = seen.try_emplace(*name, size, input.name).first->second;
      if (first == size) continue;
      fail("the size '{}' is stated as {} for input '{}' but {} for input '{}'; make them equal",
           *name, first, owner, size, input.name);
    }
  }
}

}  // namespace

std::string find_fault(const InputShapes& input) {
  const std::vector<Shape>& shapes = input.shapes;
  if (shapes.empty() || shapes.size() > kMaxStatedShapes) {
    return cat("there are {} shapes; give from 1 to {}", shapes.size(), kMaxStatedShapes);
  }
  for (const Shape& shape : shapes) {
    if (std::string fault = find_shape_fault(shape); !fault.empty()) return fault;
  }
  if (!input.is_range) return "";
  if (shapes.size() != 2 || shapes[0].size() != shapes[1].size()) {
    return "a range must have two ends, with as many sizes in each";
  }
  const auto ascends = [](int64_t a, int64_t b) { return a == b || (a >= 0 && a < b); };
  if (std::ranges::equal(shapes[0], shapes[1], ascends)) return "";
  return cat("the range from {} to {} shrinks; put the smallest shape first", shapes[0], shapes[1]);
}

std::string tensor_info_line(const std::string& name, DType dtype, const Shape& shape) {
  const std::string_view type = dtype == DType::kFloat32 ? "float" : to_string(dtype);
  return cat("{}:{}({})\n", name, type, join(shape, "*"));
}

std::vector<TuningPoint> tuning_points(const Graph& graph, std::span<const InputShapes> stated) {
  if (stated.empty()) return {};
  const std::vector<size_t> owners = find_inputs(graph, stated);
  for (size_t i = 0; i < stated.size(); ++i) check_fit(stated[i], graph[graph.inputs[owners[i]]]);

  const auto count = static_cast<int64_t>(count_points(stated));
  const bool has_range = std::ranges::any_of(stated, &InputShapes::is_range);
  const auto shapes_at = [&](int64_t point, bool rounded) {
    StatedShapes shapes(graph.inputs.size());
    for (size_t i = 0; i < stated.size(); ++i) {
      shapes[owners[i]] = shape_at(stated[i], point, count, rounded);
    }
    return shapes;
  };
  std::vector<TuningPoint> points;
  for (int64_t index = 0; index < count; ++index) {
    TuningPoint point = {shapes_at(index, false)};
    check_ties(graph, point.shapes);
    if (has_range && index > 0 && index + 1 < count) point.rounded = shapes_at(index, true);
    if (std::ranges::find(points, point.shapes, &TuningPoint::shapes) == points.end()) {
      points.push_back(std::move(point));
    }
  }
  return points;
}

}  // namespace burnish
