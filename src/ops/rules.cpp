#include "ops/rules.h"

#include <algorithm>

#include "ir/elements.h"

namespace burnish {
namespace {

// What was wanted instead of `dtype`, or null if it will do.
const char* objection(DType dtype, Accepts accepts) {
  switch (accepts) {
    case Accepts::kNumbers:
      return dtype != DType::kBool ? nullptr : "numbers";
    case Accepts::kFloats:
      return is_float(dtype) ? nullptr : "floats";
    case Accepts::kIndices:
      return dtype == DType::kInt64 || dtype == DType::kInt32 ? nullptr : "int32 or int64";
    case Accepts::kBools:
      return dtype == DType::kBool ? nullptr : "bool";
    case Accepts::kAny:
      break;
  }
  return nullptr;
}

const Dims* shape_of(const Inference& in, size_t index) {
  return in.has(index) && in[index].shape ? &*in[index].shape : nullptr;
}

}  // namespace

DType expect_dtype(const Inference& in, size_t index, Accepts accepts) {
  if (const char* wanted = objection(in[index].dtype, accepts)) {
    fail("input {} is {}, expected {}", index, in[index], wanted);
  }
  return in[index].dtype;
}

DType common_dtype(const Inference& in, Accepts accepts, size_t first) {
  const DType dtype = expect_dtype(in, first, accepts);
  for (size_t i = first + 1; i < in.inputs.size(); ++i) {
    if (in.has(i) && in[i].dtype != dtype) {
      fail("input {} is {}, expected {} like input {}", i, in[i], dtype, first);
    }
  }
  return dtype;
}

void expect_rank(const Inference& in, size_t index, int rank) {
  if (shape_of(in, index) && in[index].rank() != rank) {
    fail("input {} is {}, expected rank {}", index, in[index], rank);
  }
}

void expect_min_rank(const Inference& in, size_t index, int rank) {
  if (shape_of(in, index) && in[index].rank() < rank) {
    fail("input {} is {}, expected rank {} or more", index, in[index], rank);
  }
}

void expect_scalar(const Inference& in, size_t index, DType dtype) {
  if (!in.has(index)) return;
  const Dims* shape = shape_of(in, index);
  if (in[index].dtype != dtype || (shape && (shape->size() > 1 || differ(product(*shape), 1)))) {
    fail("input {} is {}, expected a single {}", index, in[index], dtype);
  }
}

void expect_vector(const Inference& in, size_t index, const Dim& length) {
  const Dims* shape = shape_of(in, index);
  if (shape && (shape->size() != 1 || differ(shape->front(), length))) {
    fail("input {} is {}, expected the shape [{}]", index, in[index], length);
  }
}

void expect_tensor(const Inference& in, size_t index, DType dtype, const Dims& shape) {
  if (!in.has(index)) return;
  const Dims* own = shape_of(in, index);
  const auto fits = [](const Dim& a, const Dim& b) { return !differ(a, b); };
  if (in[index].dtype != dtype || (own && !std::ranges::equal(*own, shape, fits))) {
    fail("input {} is {}, expected {}", index, in[index], Type{dtype, shape});
  }
}

void expect_broadcasts_to(const Inference& in, size_t index, const Dims& shape) {
  const Dims* own = shape_of(in, index);
  const auto fits = [](const Dim& from, const Dim& to) {
    return !differ(from, 1) || !differ(from, to);
  };
  if (own && (own->size() > shape.size() ||
              !std::equal(own->rbegin(), own->rend(), shape.rbegin(), fits))) {
    fail("input {} is {}, which does not broadcast to {}", index, in[index], shape);
  }
}

Dim unify(const Dim& a, const Dim& b, std::string_view what) {
  if (differ(a, b)) fail("{} differ: {} and {}", what, a, b);
  return b.is_constant() ? b : a;
}

std::optional<Dims> broadcast_inputs(const Inference& in) {
  std::optional<Dims> shape = in[0].shape;
  for (size_t i = 1; shape && i < in.inputs.size(); ++i) {
    if (!in[i].shape) return std::nullopt;
    shape = broadcast_shapes(*shape, *in[i].shape);
  }
  return shape;
}

Dims unknown_dims(size_t count) {
  Dims dims(count);
  std::ranges::generate(dims, Dim::unknown);
  return dims;
}

bool read_flag(const Attributes& attributes, std::string_view name, bool fallback) {
  const auto value = attributes.get<int64_t>(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) fail("{} is {}, expected 0 or 1", name, value);
  return value == 1;
}

int read_choice(const Attributes& attributes, std::string_view name,
                std::initializer_list<std::string_view> choices) {
  if (!attributes.has(name)) return 0;
  const auto& value = attributes.get<std::string>(name);
  const auto* found = std::ranges::find(choices, value);
  if (found == choices.end())
    fail("{} is '{}', expected one of: {}", name, value, join(choices, ", "));
  return static_cast<int>(found - choices.begin());
}

std::optional<Dims> known_elements(const Inference& in, size_t index) {
  if (in[index].contents) return in[index].contents;
  if (const Tensor* constant = in.constant(index)) return to_dims(to_ints(*constant));
  return std::nullopt;
}

std::optional<Dims> repeated_contents(const Dim& element, const Type& type) {
  const std::optional<Shape> shape = type.static_shape();
  if (!shape || element_count(*shape) > kMaxContents) return std::nullopt;
  return Dims(element_count(*shape), element);
}

std::optional<Dims> List::sizes() const {
  if (elements || !length) return elements;
  return unknown_dims(*length);
}

List read_list(const Inference& in, size_t index, size_t max_length) {
  if (!in.has(index)) return {0, Dims()};
  expect_dtype(in, index, Accepts::kIndices);
  // Exporters write a list of one as a scalar too.
  if (in[index].rank() != 0) expect_rank(in, index, 1);
  const std::optional<Shape> shape = in[index].static_shape();
  if (!shape) return {};
  const auto length = static_cast<size_t>(element_count(*shape));
  if (length > max_length) {
    fail("input {} lists {} numbers, expected {} at most", index, length, max_length);
  }
  return {length, length == 0 ? Dims() : known_elements(in, index)};
}

std::optional<Dim> exact_sum(const Dim& a, const Dim& b) {
  const Dim sum = a + b;
  return sum - b == a ? std::optional(sum) : std::nullopt;
}

std::optional<Dim> exact_difference(const Dim& a, const Dim& b) {
  const Dim difference = a - b;
  return difference + b == a ? std::optional(difference) : std::nullopt;
}

std::optional<Dim> exact_product(const Dim& a, const Dim& b) {
  const Dim result = a * b;
  return b == 0 || exact_div(result, b) == a ? std::optional(result) : std::nullopt;
}

double no_flops(const Inference& /*in*/) { return 0; }

double elements_of(const Type& type) {
  return static_cast<double>(element_count(type.static_shape().value()));
}

}  // namespace burnish
