// The input shapes that a model is tuned for. It still runs at any other shape that it allows.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/export.h"
#include "burnish/tensor.h"

namespace burnish {

// The shapes of one input. Those of several inputs advance together, and a lone shape stays.
struct InputShapes {
  // One of the model's input names, or an element such as "input_0" or "input_1[0][image]".
  std::string name;
  std::optional<DType> dtype;
  // A size of -1 is left to the test data, or else assumed.
  std::vector<Shape> shapes;
  // Whether `shapes` are the smallest and the largest of a range, rather than a list.
  bool is_range = false;

  friend bool operator==(const InputShapes&, const InputShapes&) = default;
};

// Reads Tensor Information, a line such as "ids:int64(1*4,1*384)" for each input, in UTF-8 or
// UTF-16. Errors give the line and column. docs/shapes.md has the grammar.
BURNISH_API std::vector<InputShapes> parse_tensor_info(std::string_view text);
// The same for a file.
BURNISH_API std::vector<InputShapes> read_tensor_info(const std::string& path);

}  // namespace burnish
