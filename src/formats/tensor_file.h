// Tensors in files: NumPy's .npy and .npz, and ONNX's .pb.
#pragma once

#include <string>
#include <vector>

#include "burnish/tensor.h"

namespace burnish {

struct NamedTensor {
  std::string name;  // Empty if the file gives none.
  Tensor tensor;
};

// Tells the format by the contents. Fortran order, either byte order and compression all read as
// the plain form. The tensors own their elements.
std::vector<NamedTensor> read_tensors(const std::string& path);

// The file appears whole or not at all. bfloat16, which NumPy lacks, is written as float32.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace burnish
