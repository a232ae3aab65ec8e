// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <string_view>
#include <vector>

#include "formats/tensor_file.h"

namespace burnish {

// In the archive's order. The tensors own their elements.
std::vector<NamedTensor> parse_npz(std::string_view bytes);

}  // namespace burnish
