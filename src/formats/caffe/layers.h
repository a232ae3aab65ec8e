// How each type of layer is spelled in the graph's operators. Close relatives share a file and a
// table.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/caffe/net.h"
#include "formats/caffe/weights.h"
#include "formats/expression.h"

namespace burnish::caffe {

// What all layers of a net draw on.
struct Supply {
  const Net& net;
  const Weights& weights;
  // Whether zeros may stand in for missing weights.
  bool needs_no_weights = false;
  std::vector<std::string> warnings;
};

// One layer on its way into the graph. Rules throw Error on what Caffe would refuse too, and
// UnsupportedError on what is beyond us, such as an open size where a fixed one is needed.
class Call {
 public:
  Call(const Layer& layer, const TextField& settings, Graph& graph, Emitter& emit, Supply& supply)
      : layer(layer), settings(settings), graph(graph), emit(emit), supply_(supply) {}

  Expr bottom(size_t index = 0) const { return emit.input(index); }
  std::vector<Expr> bottoms() const;
  const Blob& top(size_t index) const { return supply_.net.blobs[layer.tops[index]]; }

  // Settings, which must be of the right type and in range.
  bool flag(std::string_view name, bool fallback) const;
  double real(std::string_view name, double fallback) const;
  int64_t integer(std::string_view name, int64_t fallback, int64_t least = INT32_MIN) const;
  Ints integers(std::string_view name, int64_t least) const;
  // One that is required, and positive.
  int64_t count(std::string_view name) const;
  std::string_view choice(std::string_view name, std::span<const std::string_view> names,
                          std::string_view fallback) const;
  // An axis of the first bottom, from 0.
  int axis(std::string_view name, int64_t fallback) const;

  // The layer's next learned blob, which must have `shape`. A layer that the file lacks may be
  // made by the setting `filler` instead, if that is not random.
  Tensor take_blob(const Shape& shape, std::string_view filler = "");
  Expr learned(std::string_view role, const Shape& shape, std::string_view filler = "");
  // Throws if the file holds more blobs for the layer than it took.
  void expect_no_more_blobs() const;

  Expr constant(std::string_view role, Tensor value) const;
  void warn(std::string_view warning) const;

  const Layer& layer;
  const TextField& settings;
  Graph& graph;
  Emitter& emit;

 private:
  [[noreturn]] void refuse_missing_blob() const;

  Supply& supply_;
  size_t taken_ = 0;
};

// What a FillerParameter gives, unless it is random.
std::optional<Tensor> fill(const TextField& filler, const Shape& shape);

using Tops = std::vector<Expr>;

struct LayerKind {
  static constexpr size_t kMany = SIZE_MAX;

  struct Count {
    size_t least = 1;
    size_t most = 1;
  };

  std::string_view type;
  Tops (*convert)(Call&);
  // The block that holds its settings, and the fields in it that are known, parted by spaces.
  std::string_view block;
  std::string_view fields;
  Count bottoms;
};

std::span<const LayerKind> activation_layers();
std::span<const LayerKind> arithmetic_layers();
std::span<const LayerKind> movement_layers();
std::span<const LayerKind> normalization_layers();
std::span<const LayerKind> recurrent_layers();
std::span<const LayerKind> ssd_layers();
std::span<const LayerKind> window_layers();

// Null for a type that is not supported.
const LayerKind* find_kind(std::string_view type);

// `x` with its axes in [begin, end) replaced by `sizes`, where 0 copies a size and -1 takes the
// rest.
Expr reshape_axes(const Expr& x, int begin, int end, const Ints& sizes);
// The number of elements along the axes in [begin, end), which must be fixed.
int64_t fixed_count(const Expr& x, int begin, int end);

}  // namespace burnish::caffe
