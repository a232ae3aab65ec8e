#include <algorithm>

#include "formats/tensorflow/rewrites.h"

namespace burnish::tensorflow {
namespace {

bool is_convolution(const Vertex& vertex) {
  return vertex.op == "Conv2D" || vertex.op == "Conv3D" || vertex.op == "DepthwiseConv2dNative";
}

bool all_ones(const Ints& values) { return std::ranges::count(values, 1) == std::ssize(values); }

// The vertices from a SpaceToBatchND on that lead to `end`, dilated. Nothing if they would then
// compute something else.
std::optional<std::vector<Vertex>> dilated_chain(const Network& network, const Vertex& end,
                                                 const Ints& block) {
  constexpr size_t kMaxLength = 8;
  std::vector<Vertex> chain;
  for (const Vertex* link = &end; link->op != "SpaceToBatchND";) {
    if (link->inputs.empty() || chain.size() == kMaxLength) return std::nullopt;
    link = &network[network.origin(link->inputs[0]).vertex];
    chain.insert(chain.begin(), *link);
  }
  if (chain[0].inputs.size() != 3 || network.constant(chain[0].inputs[1]) != block) {
    return std::nullopt;
  }
  // A 1-D convolution is a 2-D one over a single row.
  bool has_row = false;
  for (Vertex& link : std::span(chain).subspan(1)) {
    const bool is_last = link.text("data_format", "NHWC").ends_with('C');
    if (is_convolution(link) && is_last && link.text("padding") == "VALID" &&
        all_ones(link.ints("strides")) && all_ones(link.ints("dilations"))) {
      link.dilation = block;
      if (has_row) link.dilation.insert(link.dilation.begin(), 1);
      link.dilation.resize(link.op == "Conv3D" ? 3 : 2, 1);
      continue;
    }
    Ints axes = link.ints("squeeze_dims");
    if (link.op == "ExpandDims") axes = network.constant(link.inputs.back()).value_or(Ints());
    const bool is_row = block.size() == 1 && (axes == Ints{1} || axes == Ints{-3});
    if (is_row && link.op == (has_row ? "Squeeze" : "ExpandDims")) {
      has_row = !has_row;
    } else if (link.op != "BiasAdd" || !is_last) {
      return std::nullopt;
    }
  }
  const bool convolves = std::ranges::any_of(chain, is_convolution);
  return convolves && !has_row ? std::optional(chain) : std::nullopt;
}

}  // namespace

void recover_dilations(Network& network) {
  for (int index = 0, count = network.size(); index < count; ++index) {
    Vertex& end = network[index];
    if (end.op != "BatchToSpaceND" || end.inputs.size() != 3) continue;
    const std::optional<Ints> block = network.constant(end.inputs[1]);
    auto chain = block ? dilated_chain(network, end, *block) : std::nullopt;
    if (!chain) continue;
    // These are copies, as others may read the originals.
    Vertex& start = chain->front();
    start.become(kNetPad, {start.inputs[0], start.inputs[2], end.inputs[2]});
    Edge last = start.inputs[0];
    // Right before the convolution, the pads can become its own.
    if ((*chain)[1].op == "ExpandDims") {
      start.op = kNetPadOfRow;
      std::swap(start, (*chain)[1]);
    }
    for (Vertex& link : *chain) {
      link.inputs[0] = last;
      last = {network.add(std::move(link))};
    }
    end.become("Identity", {last});
  }
}

}  // namespace burnish::tensorflow
