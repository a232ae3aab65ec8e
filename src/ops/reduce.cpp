// Operators that summarize the elements along some axes.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Each reduction starts from kStart, as near as the element type comes to it, and takes in one
// element at a time.
struct Sum {
  static constexpr double kStart = 0;
  template <class T>
  static T take(T total, T x) {
    return plus(total, x);
  }
};

struct Product {
  static constexpr double kStart = 1;
  template <class T>
  static T take(T total, T x) {
    return times(total, x);
  }
};

struct Minimum {
  static constexpr double kStart = kInfinity;
  template <class T>
  static T take(T total, T x) {
    return least(total, x);
  }
};

struct Maximum {
  static constexpr double kStart = -kInfinity;
  template <class T>
  static T take(T total, T x) {
    return greatest(total, x);
  }
};

template <class T>
std::vector<T> fold(const Tensor& input, const Ints& axes, double start, T (*take)(T, T)) {
  Shape kept = input.shape();
  for (const int64_t axis : axes) kept[axis] = 1;
  if (input.dtype() == DType::kBool) start = std::max(start, 0.0);
  std::vector<T> totals = load<T>(scalar_tensor(input.dtype(), start), kept);
  const std::vector<T> values = load<T>(input);
  const Ints targets = strided_offsets(input.shape(), broadcast_strides(kept, input.shape()));
  for (size_t i = 0; i < values.size(); ++i)
    totals[targets[i]] = take(totals[targets[i]], values[i]);
  return totals;
}

// The two ways to say which axes: by an input, or all after the channels.
using Axes = Ints (*)(const Evaluation&);

Ints listed_axes(const Evaluation& run) {
  return reduce_axes(run.attributes(), run.has(1) ? &run[1] : nullptr, run[0].rank());
}

Ints spatial_axes(const Evaluation& run) {
  const Ints axes = all_axes(run[0].rank());
  return {axes.begin() + 2, axes.end()};
}

template <class F, Axes kAxes = listed_axes>
void evaluate_reduction(const Evaluation& run) {
  visit_wide(run[0].dtype(), [&]<class T>(T) {
    store(fold<T>(run[0], kAxes(run), F::kStart, F::template take<T>), run.outputs[0]);
  });
}

template <Axes kAxes>
void evaluate_mean(const Evaluation& run) {
  std::vector<double> means = fold<double>(run[0], kAxes(run), 0, plus);
  if (means.empty()) return;
  const int64_t count = run[0].size() / std::ssize(means);
  for (double& mean : means) mean /= static_cast<double>(count);
  store(means, run.outputs[0]);
}

void evaluate_l2(const Evaluation& run) {
  const auto add_square = [](double total, double x) { return total + x * x; };
  std::vector<double> norms = fold<double>(run[0], listed_axes(run), 0, add_square);
  for (double& norm : norms) norm = std::sqrt(norm);
  store(norms, run.outputs[0]);
}

// `axes` are sorted.
Dims reduced_shape(Dims shape, const Ints& axes, bool keep_dims) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (keep_dims) {
      shape[*axis] = 1;
    } else {
      shape.erase(shape.begin() + *axis);
    }
  }
  return shape;
}

template <Accepts kAccepts>
void infer_reduction(const Inference& in) {
  const bool keep_dims = read_flag(in.attributes(), "keepdims", true);
  const std::optional<Ints> given = read_list(in, 1).numbers();
  Type& output = in.outputs[0];
  output = {expect_dtype(in, 0, kAccepts)};
  if (!in[0].shape) return;
  if (given) {
    const Tensor list(DType::kInt64, {std::ssize(*given)}, given->data());
    const Ints axes = reduce_axes(in.attributes(), &list, in[0].rank());
    output.shape = reduced_shape(*in[0].shape, axes, keep_dims);
  } else if (keep_dims) {
    output.shape = unknown_dims(in[0].rank());
  }
}

void infer_product(const Inference& in) {
  infer_reduction<Accepts::kNumbers>(in);
  Type& output = in.outputs[0];
  if (!in[0].contents || !output.shape || product(*output.shape) != 1) return;
  std::optional<Dim> total = 1;
  for (const Dim& element : *in[0].contents) {
    if (total) total = exact_product(*total, element);
  }
  if (total) output.contents = Dims{*total};
}

void infer_global_pool(const Inference& in) {
  expect_min_rank(in, 0, 3);
  Type& output = in.outputs[0];
  output = {expect_dtype(in, 0, Accepts::kFloats), in[0].shape};
  if (output.shape) std::fill(output.shape->begin() + 2, output.shape->end(), 1);
}

void infer_arg(const Inference& in) {
  expect_dtype(in, 0, Accepts::kNumbers);
  read_flag(in.attributes(), "select_last_index");
  const bool keep_dims = read_flag(in.attributes(), "keepdims", true);
  in.outputs[0] = {DType::kInt64};
  if (!in[0].shape) return;
  const int axis = normalize_axis(in.attributes().get<int64_t>("axis", 0), in[0].rank());
  if ((*in[0].shape)[axis] == 0) fail("axis {} of {} has no element to choose", axis, in[0]);
  in.outputs[0].shape = reduced_shape(*in[0].shape, {axis}, keep_dims);
}

void evaluate_arg(const Evaluation& run, bool largest) {
  const bool last = read_flag(run.attributes(), "select_last_index");
  const int axis = normalize_axis(run.attributes().get<int64_t>("axis", 0), run[0].rank());
  const AxisSplit split = split_at(run[0].shape(), axis);
  const std::span<int64_t> choices = run.outputs[0].values<int64_t>();
  visit_wide(run[0].dtype(), [&]<class T>(T) {
    const std::vector<T> values = load<T>(run[0]);
    for (int64_t lane = 0; lane < std::ssize(choices); ++lane) {
      const T* first = &values[lane_start(split, lane)];
      int64_t choice = 0;
      for (int64_t i = 1; i < split.size; ++i) {
        const T x = first[i * split.inner];
        const T best = first[choice * split.inner];
        if ((largest ? x > best : x < best) || (last && x == best)) choice = i;
      }
      choices[lane] = choice;
    }
  });
}

void evaluate_argmax(const Evaluation& run) { evaluate_arg(run, true); }
void evaluate_argmin(const Evaluation& run) { evaluate_arg(run, false); }

void infer_running(const Inference& in) {
  read_flag(in.attributes(), "exclusive");
  read_flag(in.attributes(), "reverse");
  expect_scalar(in, 1, expect_dtype(in, 1, Accepts::kIndices));
  const std::optional<Ints> axis = read_list(in, 1).numbers();
  if (axis && in[0].shape) normalize_axis(axis->front(), in[0].rank());
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kNumbers), in[0].shape};
}

template <class F>
void evaluate_running(const Evaluation& run) {
  if (run[0].size() == 0) return;
  const bool exclusive = read_flag(run.attributes(), "exclusive");
  const bool reverse = read_flag(run.attributes(), "reverse");
  const AxisSplit split =
      split_at(run[0].shape(), normalize_axis(to_ints(run[1])[0], run[0].rank()));
  visit_wide(run[0].dtype(), [&]<class T>(T) {
    std::vector<T> values = load<T>(run[0]);
    for (int64_t lane = 0; lane < split.outer * split.inner; ++lane) {
      auto total = static_cast<T>(F::kStart);
      for (int64_t i = 0; i < split.size; ++i) {
        T& x = values[lane_start(split, lane) + (reverse ? split.size - 1 - i : i) * split.inner];
        const T before = std::exchange(total, F::take(total, x));
        x = exclusive ? before : total;
      }
    }
    store(values, run.outputs[0]);
  });
}

double input_flops(const Inference& in) { return elements_of(in[0]); }

constexpr Op reduction(std::string_view name, void (*evaluate)(const Evaluation&),
                       void (*infer)(const Inference&) = infer_reduction<Accepts::kNumbers>) {
  return {name, {1, 2}, {}, OpKind::kOther, 0b10, infer, evaluate, input_flops};
}

constexpr Op kReduceOps[] = {
    reduction("ReduceSum", evaluate_reduction<Sum>),
    reduction("ReduceProd", evaluate_reduction<Product>, infer_product),
    reduction("ReduceMin", evaluate_reduction<Minimum>, infer_reduction<Accepts::kAny>),
    reduction("ReduceMax", evaluate_reduction<Maximum>, infer_reduction<Accepts::kAny>),
    reduction("ReduceMean", evaluate_mean<listed_axes>),
    reduction("ReduceL2", evaluate_l2),
    {"GlobalAveragePool",
     {},
     {},
     OpKind::kOther,
     0,
     infer_global_pool,
     evaluate_mean<spatial_axes>,
     input_flops},
    {"GlobalMaxPool",
     {},
     {},
     OpKind::kOther,
     0,
     infer_global_pool,
     evaluate_reduction<Maximum, spatial_axes>,
     input_flops},
    {"ArgMax", {}, {}, OpKind::kOther, 0, infer_arg, evaluate_argmax, input_flops},
    {"ArgMin", {}, {}, OpKind::kOther, 0, infer_arg, evaluate_argmin, input_flops},
    {"CumSum", {2, 2}, {}, OpKind::kOther, 0b10, infer_running, evaluate_running<Sum>},
    {"CumProd", {2, 2}, {}, OpKind::kOther, 0b10, infer_running, evaluate_running<Product>},
};

}  // namespace

std::span<const Op> reduce_ops() { return kReduceOps; }

}  // namespace burnish
