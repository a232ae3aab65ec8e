// The layers of a model: the nodes with weights, whose precision is chosen one by one.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

// From the widest to the narrowest.
enum class Precision : uint8_t {
  kFloat32,
  kHalfWeights,  // Stored as float16, and computed in float32.
  kBFloat16,
  kInt8,
};

// A precision for each layer.
using Assignment = std::vector<Precision>;

enum class LayerKind : uint8_t {
  kDense,      // A MatMul or a Gemm.
  kPointwise,  // A 1x1 convolution.
  kWindow,     // Any other convolution with one group.
  kDepthwise,
  // Its weights can be stored in 16 bits and no more: a table, an LSTM, a grouped convolution.
  kOther,
};

// One input of one node.
struct Port {
  int node = 0;
  size_t input = 0;
};

struct Layer {
  // Graphs are counted in the order of for_each_graph(), so 0 is the model and the rest are bodies.
  int graph = 0;
  int node = 0;
  Origin origin;
  LayerKind kind = LayerKind::kOther;
  double multiply_adds = 0;

  // The rest is not for kOther.

  ValueId input = kNoValue;
  // Each output channel has `taps` times `channels` weights. A depthwise one reads one channel.
  int64_t outputs = 0;
  int64_t taps = 1;
  int64_t channels = 0;
  int output_axis = 0;  // Of the weights.
  bool shares_weights = false;
  // A constant that is added to the product as it is, with an element for each output channel.
  std::optional<Port> bias;
  // The nodes that a kernel applies on the way out: bias, residual and activation, if present.
  std::vector<int> tail;
  // What the last of them gives.
  ValueId result = kNoValue;

  // The axis of the input that holds its channels.
  int channel_axis() const { return kind == LayerKind::kDense ? -1 : 1; }
};

// In the graph's order. Work is counted at the shapes of `sample`, and a loop's body once.
std::vector<Layer> find_layers(const Graph& graph, std::span<const Tensor> sample);

// For each value, the nodes that read it. An output of the graph counts as the reader kOutside.
using Readers = std::vector<std::vector<Port>>;
constexpr int kOutside = -1;
Readers find_readers(const Graph& graph);

// The graph and its bodies, as Layer::graph counts them.
std::vector<const Graph*> graphs_in(const Graph& graph);

}  // namespace burnish
