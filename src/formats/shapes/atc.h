// Shapes and output nodes, as the flags of Ascend's ATC and AOE spell them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/shapes.h"

namespace burnish {

struct AtcShapes {
  // "a:1,3,224,224;b:1,4". A size may be open, -1, or a range, 1~8.
  std::optional<std::string> input_shape;
  // At most one of these lists the values of the open sizes.
  std::optional<std::string> dynamic_batch_size;  // "1,2,4"
  std::optional<std::string> dynamic_image_size;  // "224,224;448,448"
  std::optional<std::string> dynamic_dims;        // "1,128;8,256"
};

// Empty if no flag is given. Errors name the flag and the column.
std::vector<InputShapes> parse_atc_shapes(const AtcShapes& flags);

// "n:0;m:1", as names at which an importer can cut a graph.
std::vector<std::string> parse_out_nodes(std::string_view text);

}  // namespace burnish
