// Finding ONNX Runtime, which is never linked.
#pragma once

namespace burnish::gpu {

// The library's path, in place of the search.
constexpr const char* kLibraryVariable = "BURNISH_ONNXRUNTIME";

// Gives dlopen()'s handle, or throws. It looks among the Python packages beside Burnish and in the
// active environment, and then where the system does. For a real card it first loads the CUDA,
// cuDNN and TensorRT libraries of those packages, which the system would not find.
void* open_onnx_runtime(bool for_card);

}  // namespace burnish::gpu
