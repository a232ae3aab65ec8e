// The back end for NVIDIA's GPUs, over ONNX Runtime's CUDA and TensorRT providers. Linking this
// offers it to the runtime, after which a GPU's schedule builds and runs like any other.
#pragma once

#include <span>
#include <string>

#include "gpu/device.h"
#include "gpu/settings.h"

namespace burnish::gpu {

struct Target {
  Card card;
  std::string runtime;  // Such as "ONNX Runtime 1.24.2".
};

// Throws, naming the cause, unless there are a card, a driver and a CUDA provider that loads.
Target find_target();

// Why `settings` cannot run `graph` here. Empty if nothing is known to stand in the way.
std::string find_obstacle(const Target& target, const Graph& graph, const Settings& settings);

// ONNX Runtime's profile of so many runs, in the Trace Event format, with the node names of
// provider_form(). A CUDA graph would hide the nodes, so none is used.
std::string trace_runs(const Graph& graph, const Schedule& schedule, int threads,
                       std::span<const Tensor> inputs, int runs);

}  // namespace burnish::gpu
