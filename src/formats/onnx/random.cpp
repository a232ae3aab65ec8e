// The random generators, on the two of ops/random.h.
#include <functional>
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "formats/onnx/tensors.h"

namespace burnish::onnx {
namespace {

// `like` gives the shape.
Expr draw(const PendingNode& node, std::string op, const Expr& like, Attributes attributes) {
  // A fresh value's number tells apart nodes of one name, such as those of an inlined function.
  const ValueId place = like.like(0);
  const size_t stream = std::hash<std::string>()(cat("{} {}", node.origins[0].node, place));
  attributes.set("stream", static_cast<int64_t>(stream));
  if (node.attributes.has("seed")) attributes.set("seed", node.attributes.get<float>("seed"));
  return like(std::move(op), {}, std::move(attributes));
}

void expand_like(PendingNode& node, Emitter& emit) {
  node.results = {draw(node, node.op, emit.input(0), node.attributes)};
}

void expand_shaped(PendingNode& node, Emitter& emit) {
  const Expr shape(emit, emit.ints("shape", node.attributes.get<Ints>("shape")));
  node.attributes.erase("shape");
  node.results = {draw(node, node.op + "Like", shape("ConstantOfShape"), node.attributes)};
}

DType output_dtype(const PendingNode& node, DType fallback) {
  return element_type(node.attributes.get<int64_t>("dtype", static_cast<int64_t>(fallback)));
}

void expand_bernoulli(PendingNode& node, Emitter& emit) {
  const Expr chance = emit.input(0).widened();
  const Expr hit = draw(node, "RandomUniformLike", chance, {})("Less", {chance});
  node.results = {hit.cast(output_dtype(node, emit.input(0).dtype()))};
}

// A sample is the number of classes whose running total lies below a uniform draw.
void expand_multinomial(PendingNode& node, Emitter& emit) {
  const Expr logits = emit.input(0).cast(DType::kFloat64);
  if (logits.rank() != 2) fail("the input must be a matrix");
  const Expr totals =
      logits("Softmax")("CumSum", {emit.scalar("axis", DType::kInt64, 1)}).unsqueeze({1});
  const auto samples = node.attributes.get<int64_t>("sample_size", 1);
  const Expr shape = concat({logits.size(0), logits.ints({samples, 1})});
  const Expr draws = draw(node, "RandomUniformLike", logits.like(0)("Expand", {shape}), {});
  const Expr passed = totals.slice(2, 0, -1)("LessOrEqual", {draws * totals.slice(2, -1)});
  node.results = {passed.cast(output_dtype(node, DType::kInt32)).reduce("ReduceSum", {2}, false)};
}

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", "dtype seed", expand_bernoulli},
    {"Multinomial", "dtype sample_size seed", expand_multinomial},
    {"RandomNormal", "dtype mean scale seed shape", expand_shaped},
    {"RandomNormalLike", "dtype mean scale seed", expand_like},
    {"RandomUniform", "dtype high low seed shape", expand_shaped},
    {"RandomUniformLike", "dtype high low seed", expand_like},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace burnish::onnx
