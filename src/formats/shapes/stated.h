// From the shapes that a user states, in any notation, to the sets of input shapes to tune.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "burnish/shapes.h"
#include "ir/graph.h"

namespace burnish {

constexpr int64_t kOpenSize = -1;
constexpr size_t kMaxStatedShapes = 100;

// For each of a graph's inputs, its shape if one is stated.
using StatedShapes = std::vector<std::optional<Shape>>;

struct TuningPoint {
  StatedShapes shapes;
  // Set inside a range, where the sizes are not the user's own and the model may refuse them: the
  // nearest that are multiples of whatever divides both ends.
  std::optional<StatedShapes> rounded;
};

// What is wrong with `input` whatever the model. Empty if nothing is.
std::string find_fault(const InputShapes& input);

// Whether what a user gave as Tensor Information is a path, rather than the text itself.
bool names_tensor_info_file(const std::string& value);

// One line of Tensor Information, with its end.
std::string tensor_info_line(const std::string& name, DType dtype, const Shape& shape);

// Each listed shape, or a range's ends and middle. Beside a list, a range takes as many even steps.
// Throws if a name, type or size does not suit `graph`.
std::vector<TuningPoint> tuning_points(const Graph& graph, std::span<const InputShapes> stated);

}  // namespace burnish
