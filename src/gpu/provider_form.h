// A graph as ONNX Runtime is given it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/settings.h"

namespace burnish::gpu {

// A model's own names may hold the colons and commas that separate TensorRT's profiles.
std::string input_name(size_t index);
std::string output_name(size_t index);
// A node's or a value's. ONNX Runtime writes these into JSON without escaping them.
std::string plain_name(std::string_view name);

// With those names, and with each size fixed that the settings' range allows one value.
Graph provider_form(Graph graph, const Settings& settings);

// The outputs' types, if runs at those shapes launch the same kernels on the same sizes whatever
// the data. Only such a run can be captured as a CUDA graph.
std::optional<std::vector<Type>> replayable_outputs(Graph graph, const ShapeRange& range);

// The names of the nodes of a provider_form() that work out sizes, which belongs on the CPU.
std::set<std::string> shape_arithmetic(const Graph& graph);

}  // namespace burnish::gpu
