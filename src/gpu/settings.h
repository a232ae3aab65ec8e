// How a graph is run on a GPU, and how a schedule records it. A file is untrusted, and some of ONNX
// Runtime's options load code, so a schedule holds only these switches and never an option itself.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "lower/schedule.h"

namespace burnish::gpu {

// Each has a shape for every input.
struct ShapeRange {
  std::vector<Shape> smallest;
  std::vector<Shape> usual;
  std::vector<Shape> largest;

  bool holds(std::span<const Tensor> inputs) const;

  friend bool operator==(const ShapeRange&, const ShapeRange&) = default;
};

// The defaults are the baseline's: the CUDA provider as it comes, but for TF32.
struct Settings {
  bool tensorrt = false;
  bool heuristic_search = false;  // Of convolution algorithms, in place of timing them all.
  bool channels_last = false;
  bool tf32 = false;
  // These two let TensorRT use such kernels. The CUDA provider follows the graph's types.
  bool float16 = false;
  bool int8 = false;
  bool for_largest = false;  // TensorRT picks its kernels at those shapes, and not the usual ones.
  bool cuda_graph = false;
  ShapeRange range;

  // Whether they hold only within the range.
  bool needs_range() const { return tensorrt || cuda_graph; }

  friend bool operator==(const Settings&, const Settings&) = default;
};

// Such as "cuda channels_last cuda_graph". The range is left out.
std::string to_string(const Settings& settings);
// Throws UnsupportedError on a word that this release does not know.
Settings parse_settings(std::string_view words);

// Replaces the schedule's decisions.
void record(const Settings& settings, Schedule& schedule);
// Throws unless they are well formed, and their range suits the graph's inputs.
Settings read_settings(const Schedule& schedule, const Graph& graph);

}  // namespace burnish::gpu
