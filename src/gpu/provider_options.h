// Settings, in the words of ONNX Runtime's providers. docs/gpu.md lists them.
#pragma once

#include <map>
#include <string>

#include "gpu/settings.h"

namespace burnish::gpu {

using ProviderOptions = std::map<std::string, std::string>;

// Under TensorRT, this provider takes the nodes that it leaves.
ProviderOptions cuda_options(const Settings& settings);
// For a graph in provider_form(). Without a `cache` folder, engines are not kept.
ProviderOptions tensorrt_options(const Settings& settings, const std::string& cache);

}  // namespace burnish::gpu
