// Folds a Pad into the convolution or pool that reads it, where the result is exactly the same.
//
//   p = Pad(x, [0,0,0,0,0,0,1,1])
//   y = Conv(p, w)                      =>   y = Conv(x, w) {pads=[0,0,1,1]}
#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "ops/axes.h"
#include "passes/constants.h"
#include "passes/passes.h"

namespace burnish {
namespace {

// Far more than any window spans, and far less than a window may have.
constexpr int64_t kMaxAmount = 1024;

struct Padding {
  ValueId x = kNoValue;
  double fill = 0;
  Ints pads;  // As a window has them: the spatial axes' beginnings, then their ends.
};

bool all_zero(std::span<const int64_t> values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 0; });
}

std::optional<Padding> match_spatial_padding(const Rewriter& graph, ValueId id) {
  const Node* pad = graph.producer(id, "Pad");
  if (!pad || pad->attributes.get<std::string>("mode", "constant") != "constant") {
    return std::nullopt;
  }
  const int rank = graph.type(pad->inputs[0]).rank();
  if (rank < 3) return std::nullopt;
  const Tensor* amounts = graph.constant(pad->input(1));
  const auto fill = pad->has_input(2) ? scalar_value(graph, pad->input(2)) : 0.0;
  const Tensor* axes = graph.constant(pad->input(3));
  if (!amounts || !fill || (pad->has_input(3) && !axes)) return std::nullopt;

  Padding padding = {pad->inputs[0], *fill};
  int index = 0;
  for (const int64_t amount : pad_amounts(*amounts, axes, rank)) {
    const bool spatial = index++ % rank >= 2;
    if (amount < 0 || amount > (spatial ? kMaxAmount : 0)) return std::nullopt;
    if (spatial) padding.pads.push_back(amount);
  }
  return padding;
}

bool is_nonnegative(const Rewriter& graph, ValueId id) {
  if (graph.producer(id, "Relu")) return true;
  const Node* clip = graph.producer(id, "Clip");
  return clip && scalar_value(graph, clip->input(1)) >= 0 &&
         (!clip->has_input(2) || scalar_value(graph, clip->input(2)) >= 0);
}

// Whether the pool keeps its windows, and each of them still holds an element of the input.
bool keeps_windows(const Attributes& pool, const Ints& added, const Ints& total) {
  const Ints& kernel = pool.get<Ints>("kernel_shape");
  for (size_t index = 0; index < total.size(); ++index) {
    if (total[index] >= kernel[index % kernel.size()]) return false;
  }
  const Ints dilations = pool.get<Ints>("dilations", {});
  if (std::ranges::count(dilations, 1) != std::ssize(dilations)) return false;
  // ceil_mode drops a last window that starts in the pool's own padding, but not in a Pad's.
  return pool.get<int64_t>("ceil_mode", 0) == 0 || all_zero(std::span(added).last(kernel.size()));
}

bool fold_pad_at(Rewriter& graph, const Node& root) {
  if (root.op != "Conv" && root.op != "AveragePool" && root.op != "MaxPool") return false;
  if (root.outputs.size() > 1) return false;  // A MaxPool's indices count the padding.
  const std::optional<Padding> padding = match_spatial_padding(graph, root.inputs[0]);
  if (!padding) return false;
  Attributes attributes = root.attributes;
  const auto auto_pad = attributes.get<std::string>("auto_pad", "NOTSET");
  if (auto_pad != "NOTSET" && auto_pad != "VALID") return false;
  if (auto_pad == "VALID" && attributes.get<int64_t>("ceil_mode", 0) != 0) return false;

  Ints own = auto_pad == "VALID" ? Ints() : attributes.get<Ints>("pads", {});
  own.resize(padding->pads.size());
  Ints total = padding->pads;
  for (size_t index = 0; index < total.size(); ++index) total[index] += own[index];
  if (root.op != "Conv" && !keeps_windows(attributes, padding->pads, total)) return false;

  if (root.op == "MaxPool") {
    // MaxPool ignores its own padding, so the Pad's must never win either.
    const bool never_wins =
        padding->fill == -INFINITY || (padding->fill <= 0 && is_nonnegative(graph, padding->x));
    if (!never_wins) return false;
  } else if (padding->fill != 0) {
    return false;
  }
  if (root.op == "AveragePool") {
    // The Pad's zeros count in the average, and one attribute speaks for all the padding.
    if (!all_zero(own) && attributes.get<int64_t>("count_include_pad", 0) == 0) return false;
    attributes.set("count_include_pad", int64_t{1});
  }

  attributes.erase("auto_pad");
  attributes.set("pads", std::move(total));
  std::vector<ValueId> inputs = root.inputs;
  inputs[0] = padding->x;
  return graph.replace(graph.rebuild(root, std::move(inputs), std::move(attributes)));
}

}  // namespace

int fold_padding(Graph& graph) { return Rewriter::run(graph, {fold_pad_at}); }

}  // namespace burnish
