// What is known about a value before the model runs.
#pragma once

#include <optional>
#include <string>

#include "burnish/tensor.h"
#include "ir/dim.h"

namespace burnish {

// No tensor has more dimensions than this.
constexpr int kMaxRank = 16;
// Integer tensors are followed element by element up to this size, enough for any list of pads.
constexpr int kMaxContents = 2 * kMaxRank;

// What kind of thing a value is. Sequences exist only inside a graph: see ops/sequence.h.
enum class Form : uint8_t { kTensor, kSequence, kEmptySequence };

struct Type {
  DType dtype = DType::kFloat32;
  // Absent when even the rank is unknown.
  std::optional<Dims> shape;
  // The elements of a small int32, int64 or bool tensor of rank 0 or 1, where they follow from
  // shapes and constants. This is how sizes are followed through Shape, Gather and Concat.
  std::optional<Dims> contents;
  // For a sequence, `dtype` and the rank and constant sizes of `shape` hold for every item.
  Form form = Form::kTensor;

  bool is_sequence() const { return form != Form::kTensor; }
  // -1 when unknown.
  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }
  std::optional<Shape> static_shape() const { return shape ? to_constants(*shape) : std::nullopt; }

  friend bool operator==(const Type&, const Type&) = default;
};

// With contents, where the tensor qualifies.
Type type_of(const Tensor& tensor);
// The tensor that a type's contents spell out, if they hold no symbols.
std::optional<Tensor> tensor_from_contents(const Type& type);

// Either kind of 16-bit float.
inline bool is_half(const Type& type) { return is_float(type.dtype) && size_of(type.dtype) == 2; }

// Such as "float32[batch,3,224,224]", or "float32[...]" for an unknown rank.
std::string to_string(const Type& type);

}  // namespace burnish
