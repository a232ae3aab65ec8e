#include "ops/binary.h"

#include "ops/compute.h"
#include "ops/rules.h"

namespace burnish {
namespace {

bool is_huge(const Dim& dim) {
  return dim.is_constant() && (dim.value() <= -kBeyondAnySize || dim.value() >= kBeyondAnySize);
}

std::optional<Dim> follow_element(const Dim& a, const Dim& b, const BinaryFunction& function) {
  if (a.is_constant() && b.is_constant()) {
    return std::get<BinaryFunction::Apply<int64_t>>(function.apply)(a.value(), b.value());
  }
  // The real result might wrap around, which a polynomial does not.
  if (is_huge(a) || is_huge(b)) return std::nullopt;
  return function.follow(a, b);
}

std::optional<Dims> follow(const Dims& a, const Dims& b, const BinaryFunction& function) {
  Dims result(a.size() == 1 ? b.size() : a.size());
  for (size_t i = 0; i < result.size(); ++i) {
    const std::optional<Dim> element = follow_element(a[i % a.size()], b[i % b.size()], function);
    if (!element) return std::nullopt;
    result[i] = *element;
  }
  return result;
}

}  // namespace

void infer_binary(const Inference& in, DType dtype, const BinaryFunction& function) {
  Type& output = in.outputs[0];
  output = {dtype, broadcast_inputs(in), in[0].contents};
  for (size_t i = 1; output.contents && i < in.inputs.size(); ++i) {
    const std::optional<Dims>& next = in[i].contents;
    output.contents =
        output.shape && next ? follow(*output.contents, *next, function) : std::nullopt;
  }
}

void evaluate_binary(const Evaluation& run, const BinaryFunction& function) {
  Tensor& output = run.outputs[0];
  // Only Pow mixes types: an integer to a float's power is computed on floats.
  const DType last = run.inputs.back()->dtype();
  visit_wide(is_float(last) ? last : run[0].dtype(), [&]<class T>(T) {
    const auto apply = std::get<BinaryFunction::Apply<T>>(function.apply);
    std::vector<T> result = load<T>(run[0], output.shape());
    for (const Tensor* input : run.inputs.subspan(1)) {
      const std::vector<T> operand = load<T>(*input, output.shape());
      for (size_t i = 0; i < result.size(); ++i) result[i] = apply(result[i], operand[i]);
    }
    store(result, output);
  });
}

}  // namespace burnish
