// What shape rules are made of. A check rejects only what is wrong for all sizes: whatever it must
// let pass on symbols, it sees again on numbers when a plan is made.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "ops/axes.h"
#include "ops/op.h"

namespace burnish {

// No tensor is this long, so an index from here on means "the end".
constexpr int64_t kBeyondAnySize = (int64_t{1} << 48) + 1;

enum class Accepts : uint8_t {
  kAny,
  kNumbers,  // All but bool.
  kFloats,
  kIndices,  // int32 and int64.
  kBools,
};

// The element type of an input, which must be an accepted one.
DType expect_dtype(const Inference& in, size_t index, Accepts accepts);
// The one element type of all inputs from `first` on.
DType common_dtype(const Inference& in, Accepts accepts, size_t first = 0);

// These pass an input that is left out, or of unknown rank.
void expect_rank(const Inference& in, size_t index, int rank);
void expect_min_rank(const Inference& in, size_t index, int rank);
// One element of this type. Exporters write scalars with rank 1 too.
void expect_scalar(const Inference& in, size_t index, DType dtype);
// A vector of this length.
void expect_vector(const Inference& in, size_t index, const Dim& length);
// Exactly this element type and shape.
void expect_tensor(const Inference& in, size_t index, DType dtype, const Dims& shape);
// The input broadcasts to `shape` without enlarging it.
void expect_broadcasts_to(const Inference& in, size_t index, const Dims& shape);

// Two sizes that must be equal, as the more telling of the two. `what` names them in the error.
Dim unify(const Dim& a, const Dim& b, std::string_view what);
// The broadcast of all inputs' shapes.
std::optional<Dims> broadcast_inputs(const Inference& in);
// `count` symbols, each different.
Dims unknown_dims(size_t count);

// An attribute that is 0 or 1.
bool read_flag(const Attributes& attributes, std::string_view name, bool fallback = false);
// Which of `choices` a text attribute names. The first is its default.
int read_choice(const Attributes& attributes, std::string_view name,
                std::initializer_list<std::string_view> choices);

// The elements of an integer input, as far as the rule can know them.
std::optional<Dims> known_elements(const Inference& in, size_t index);

// The contents of a `type` whose every element is `element`, if it is small enough to have any.
std::optional<Dims> repeated_contents(const Dim& element, const Type& type);

// An input that lists integers, such as a shape or some axes.
struct List {
  std::optional<size_t> length;
  std::optional<Dims> elements;

  std::optional<Ints> numbers() const { return elements ? to_constants(*elements) : std::nullopt; }
  // For lists of sizes: a new symbol stands for each unknown element.
  std::optional<Dims> sizes() const;
};

// Checks the input's type, rank and length. One that is left out is empty.
List read_list(const Inference& in, size_t index, size_t max_length = kMaxRank);

// Arithmetic for contents, which unlike sizes may be negative. Dim's own operators give up with a
// new symbol, which would claim that they are not; these give nothing instead.
std::optional<Dim> exact_sum(const Dim& a, const Dim& b);
std::optional<Dim> exact_difference(const Dim& a, const Dim& b);
std::optional<Dim> exact_product(const Dim& a, const Dim& b);

// For Op::flops.
double no_flops(const Inference& in);
double elements_of(const Type& type);

}  // namespace burnish
