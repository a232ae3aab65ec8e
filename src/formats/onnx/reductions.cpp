// Reductions with a step before or after the sum, and the losses.
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"

namespace burnish::onnx {
namespace {

// Applies `op` over the axes of the node that is being expanded.
class Reducer {
 public:
  Reducer(const PendingNode& node, Emitter& emit) : attributes_(node.attributes) {
    if (attributes_.has("axes")) {
      axes_ = {emit.ints("axes", attributes_.get<Ints>("axes"))};
      attributes_.erase("axes");
    } else if (node.has_input(1)) {
      axes_ = {node.inputs[1]};
    }
  }

  Expr operator()(const char* op, const Expr& x) const { return x(op, axes_, attributes_); }

  Expr keeping_dims(const char* op, const Expr& x) const {
    Attributes attributes = attributes_;
    attributes.erase("keepdims");
    return x(op, axes_, attributes);
  }

 private:
  Attributes attributes_;
  std::vector<ValueId> axes_;
};

Expr as_floats(const Expr& x) { return is_float(x.dtype()) ? x : x.cast(DType::kFloat64); }

Expr l1(const Reducer& reduce, const Expr& x) { return reduce("ReduceSum", x("Abs")); }

Expr sum_square(const Reducer& reduce, const Expr& x) { return reduce("ReduceSum", x * x); }

Expr log_sum(const Reducer& reduce, const Expr& x) {
  return reduce("ReduceSum", as_floats(x))("Log");
}

// The largest element is taken out so that nothing overflows, unless it is infinite itself.
Expr log_sum_exp(const Reducer& reduce, const Expr& input) {
  const Expr x = as_floats(input);
  const Expr most = reduce.keeping_dims("ReduceMax", x);
  const Expr shift = where(most("IsInf"), x.like(0), most);
  const Expr result = reduce("ReduceSum", (x - shift)("Exp"))("Log");
  return result + reduce("ReduceSum", shift);
}

template <Expr (*kFormula)(const Reducer&, const Expr&)>
void expand_reduction(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  node.results = {kFormula(Reducer(node, emit), x.widened()).cast(x.dtype())};
}

Expr hardmax(const Expr& x, int64_t axis) {
  const Expr choice = x("ArgMax", {}, {{"axis", axis}});
  return choice("Equal", {x.positions(axis)}).cast(x.dtype());
}

// Before opset 13, `axis` and all that follow it were taken together.
void expand_hardmax(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const int64_t axis = node.attributes.get<int64_t>("axis", node.opset >= 13 ? -1 : 1);
  node.results = {node.opset >= 13
                      ? hardmax(x, axis)
                      : hardmax(x("Flatten", {}, {{"axis", axis}}), 1).reshape(x.shape())};
}

// The classes lie along axis 1.
Expr likelihood_loss(const PendingNode& node, Emitter& emit, const Expr& log_probabilities) {
  const Expr& x = log_probabilities;
  Expr labels = emit.input(1).cast(DType::kInt64);
  Expr ignored(emit, kNoValue);
  if (node.attributes.has("ignore_index")) {
    const auto index = node.attributes.get<int64_t>("ignore_index");
    ignored = labels("Equal", {emit.tensor("ignore_index", Tensor::of<int64_t>({}, {index}))});
    labels = where(ignored, labels.like(0), labels);
  }
  const auto unless_ignored = [&](const Expr& value) {
    return ignored.is_given() ? where(ignored, x.like(0), value) : value;
  };
  const Expr weights = node.has_input(2) ? emit.input(2).widened().gather(labels)
                                         : x.like(1)("Expand", {labels.shape()});
  const Expr picked = x("GatherElements", {labels.unsqueeze({1})}, {{"axis", int64_t{1}}});
  const Expr losses = unless_ignored(-picked.squeeze({1}) * weights);

  const auto reduction = node.attributes.get<std::string>("reduction", "mean");
  if (reduction == "none") return losses;
  const Expr sum = losses.reduce("ReduceSum", {}, false);
  if (reduction == "sum") return sum;
  if (reduction != "mean") fail("reduction is '{}', expected none, sum or mean", reduction);
  return sum / unless_ignored(weights).reduce("ReduceSum", {}, false);
}

void expand_likelihood_loss(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  node.results = {likelihood_loss(node, emit, x.widened()).cast(x.dtype())};
}

void expand_cross_entropy(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Expr logs = x.widened()("LogSoftmax", {}, {{"axis", int64_t{1}}});
  node.results = {likelihood_loss(node, emit, logs).cast(x.dtype())};
  if (node.needs(1)) node.results.push_back(logs.cast(x.dtype()));
}

constexpr Operator kReductionOperators[] = {
    {"CumProd", "exclusive reverse"},
    {"Det"},
    {"Hardmax", "axis", expand_hardmax},
    {"NegativeLogLikelihoodLoss", "ignore_index reduction", expand_likelihood_loss},
    {"ReduceL1", kReduce, expand_reduction<l1>},
    {"ReduceLogSum", kReduce, expand_reduction<log_sum>},
    {"ReduceLogSumExp", kReduce, expand_reduction<log_sum_exp>},
    {"ReduceSumSquare", kReduce, expand_reduction<sum_square>},
    {"SoftmaxCrossEntropyLoss", "ignore_index reduction", expand_cross_entropy},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace burnish::onnx
