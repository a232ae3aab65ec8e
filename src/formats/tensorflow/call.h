// One TensorFlow node on its way into the graph, and the tables that say how each is spelled.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/tensorflow/network.h"

namespace burnish::tensorflow {

struct ListWatch;

// What an edge holds, in terms of the graph under construction. A variable is its value.
struct Item {
  enum Kind : uint8_t {
    kTensor,
    // A TensorList, or the flow of a TensorArray. `id` is, in this order: the int64 length of a
    // list that nothing was written to; a tensor with the items along its first axis; a sequence.
    kBlankList,
    kStackedList,
    kSequenceList,
    // What could not be converted. That matters only if it reaches an output of the model.
    kFault,
  };

  Item() = default;
  Item(const Expr& tensor) : id(tensor) {}  // NOLINT(google-explicit-constructor)
  Item(Kind kind, int id) : kind(kind), id(id) {}

  bool is_list() const { return kind != kTensor && kind != kFault; }

  Kind kind = kTensor;
  // A ValueId, or the number of a fault.
  int id = kNoValue;

  // Of a list: what is declared about its items, and whether writing past its end lengthens it.
  DType dtype = DType::kFloat32;
  PartialShape item_shape;
  bool grows = false;
  std::shared_ptr<ListWatch> watch;
};

using Items = std::vector<Item>;

// The node that computes `id`, if it applies `op`. Holds while values are numbered in the order of
// their nodes. Adding nodes moves it.
const Node* find_producer(const Graph& graph, ValueId id, std::string_view op);

class Call {
 public:
  Call(Graph& graph, const Vertex& node, Items inputs);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Inputs. These throw if one is missing, or of the wrong kind.
  Expr operator[](size_t index);
  Expr indices(size_t index) { return (*this)[index].cast(DType::kInt64); }
  const Item& list(size_t index) const;
  // For a number or two per axis, which must be known before the model runs. Throws
  // UnsupportedError otherwise.
  Ints ints(size_t index);
  int64_t integer(size_t index);

  Expr value(ValueId id) { return {emit, id}; }
  Expr constant(Tensor tensor) { return value(emit.tensor("constant", std::move(tensor))); }
  Expr scalar(DType dtype, double number) { return value(emit.scalar("number", dtype, number)); }
  Expr vector(const Ints& numbers) { return value(emit.ints("list", numbers)); }
  std::vector<Expr> several(std::string op, std::vector<ValueId> operands, size_t count,
                            Attributes attributes = {});
  // An ONNX operator that the graph does not have, as that importer spells it.
  Expr composite(std::string op, std::vector<ValueId> operands, Attributes attributes = {});
  const Node* producer(ValueId id, std::string_view op) const {
    return find_producer(graph, id, op);
  }

  Graph& graph;
  const Vertex& node;
  const Items inputs;
  const Origin origin;
  Emitter emit;
};

// The elements of a small integer tensor, if they are known.
std::optional<Ints> known_ints(const Expr& x);
// The one element of a constant.
std::optional<double> known_number(const Expr& x);
// `x`, whose rank is `rank` although its type may not say so.
Expr with_rank(const Expr& x, int rank);
// An integer as an int64 vector of one element.
Expr as_size(const Expr& x);
// The order of axes that moves the channels from last to second place.
Ints channels_first(int rank);
bool has_channels_first(const Call& call);
// `x` with its channels last, or back where the node's data_format has them.
Expr from_data_format(const Call& call, const Expr& x);
Expr to_data_format(const Call& call, const Expr& x);
// `x` with its axes in this order. Quantized weights move before they are dequantized.
Expr transposed_weights(Call& call, const Expr& x, const Ints& order);
// `x` backwards along `axes`.
Expr reversed(const Expr& x, const Ints& axes);
Expr floor_mod(const Expr& a, const Expr& b);

struct Operator {
  constexpr Operator(std::string_view name, Expr (*convert)(Call&)) : name(name), one(convert) {}
  constexpr Operator(std::string_view name, Items (*convert)(Call&)) : name(name), many(convert) {}
  // One that the graph has as `ours`, with the same inputs.
  constexpr Operator(std::string_view name, std::string_view ours) : name(name), ours(ours) {}
  constexpr Operator(const char* name) : name(name), ours(name) {}  // NOLINT(google-explicit-*)

  Items convert(Call& call) const;

  std::string_view name;
  std::string_view ours;
  Expr (*one)(Call&) = nullptr;
  Items (*many)(Call&) = nullptr;
};

// Null if there is none.
const Operator* find_operator(std::string_view name);
// By name.
std::span<const Operator* const> all_operators();

// One table for each file of close relatives.
std::span<const Operator> array_operators();
std::span<const Operator> audio_operators();
std::span<const Operator> cell_operators();
std::span<const Operator> image_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> list_operators();
std::span<const Operator> math_operators();

}  // namespace burnish::tensorflow
