// Comparisons, operators on bools, and the choice between two tensors.
#include <functional>

#include "ops/binary.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

template <class Predicate>
struct Holds {
  template <class T>
  static T apply(T a, T b) {
    return Predicate()(a, b) ? 1 : 0;
  }
};

template <class Relation>
struct Comparison : Holds<Relation> {
  // Decided if every sign that a - b can have gives the same answer.
  static std::optional<Dim> follow(const Dim& a, const Dim& b) {
    const std::optional<Dim> gap = exact_difference(a, b);
    if (!gap) return std::nullopt;
    const bool negative = !gap->is_nonnegative();
    const bool zero = !differ(*gap, 0);
    const bool positive = !(0 - *gap).is_nonnegative();
    const auto can_give = [&](bool answer) {
      return (negative && Relation()(-1, 0) == answer) || (zero && Relation()(0, 0) == answer) ||
             (positive && Relation()(1, 0) == answer);
    };
    if (can_give(true) == can_give(false)) return std::nullopt;
    return can_give(true) ? 1 : 0;
  }
};

// The contents of bools are never symbolic.
template <class Predicate>
struct Connective : Holds<Predicate>, Opaque {};

template <class F, Accepts kAccepts>
void infer_predicate(const Inference& in) {
  common_dtype(in, kAccepts);
  infer_binary(in, DType::kBool, kBinary<F>);
}

template <class F, Accepts kAccepts>
constexpr Op predicate(std::string_view name) {
  return {
      name, {2, 2}, {}, OpKind::kElementwise, 0, infer_predicate<F, kAccepts>, evaluate_with<F>};
}

void infer_not(const Inference& in) {
  Type& output = in.outputs[0];
  output = {expect_dtype(in, 0, Accepts::kBools), in[0].shape, in[0].contents};
  if (!output.contents) return;
  for (Dim& element : *output.contents) element = 1 - element;
}

void evaluate_not(const Evaluation& run) {
  Ints values = to_ints(run[0]);
  for (int64_t& value : values) value = 1 - value;
  store(values, run.outputs[0]);
}

void infer_where(const Inference& in) {
  expect_dtype(in, 0, Accepts::kBools);
  Type& output = in.outputs[0];
  output = {common_dtype(in, Accepts::kAny, 1), broadcast_inputs(in)};
  if (!in[0].contents || !in[1].contents || !in[2].contents) return;
  const auto element = [&](size_t input, size_t i) {
    return (*in[input].contents)[i % in[input].contents->size()];
  };
  Dims chosen(product(*output.shape).value());
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = element(element(0, i) == 1 ? 1 : 2, i);
  output.contents = std::move(chosen);
}

void evaluate_where(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  const Ints condition = load<int64_t>(run[0], output.shape());
  const Tensor yes = broadcast_to(run[1], output.shape());
  const Tensor no = broadcast_to(run[2], output.shape());
  for (int64_t i = 0; i < output.size(); ++i) {
    copy_elements(condition[i] != 0 ? yes : no, i, output, i, 1);
  }
}

constexpr Op kLogicOps[] = {
    predicate<Comparison<std::equal_to<>>, Accepts::kAny>("Equal"),
    predicate<Comparison<std::less<>>, Accepts::kNumbers>("Less"),
    predicate<Comparison<std::less_equal<>>, Accepts::kNumbers>("LessOrEqual"),
    predicate<Comparison<std::greater<>>, Accepts::kNumbers>("Greater"),
    predicate<Comparison<std::greater_equal<>>, Accepts::kNumbers>("GreaterOrEqual"),
    predicate<Connective<std::logical_and<>>, Accepts::kBools>("And"),
    predicate<Connective<std::logical_or<>>, Accepts::kBools>("Or"),
    predicate<Connective<std::not_equal_to<>>, Accepts::kBools>("Xor"),
    {"Not", {}, {}, OpKind::kElementwise, 0, infer_not, evaluate_not},
    {"Where", {3, 3}, {}, OpKind::kElementwise, 0, infer_where, evaluate_where},
};

}  // namespace

std::span<const Op> logic_ops() { return kLogicOps; }

}  // namespace burnish
