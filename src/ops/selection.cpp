// Operators that choose elements by their values.
#include <algorithm>
#include <numeric>

#include "ops/compute.h"
#include "ops/evaluate.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// An order in which NaN is the largest, so that sorting is defined.
template <class T>
bool is_below(T a, T b) {
  return a < b || (a == a && b != b);  // NOLINT(misc-redundant-expression)
}

int top_k_axis(const Attributes& attributes, int rank) {
  return normalize_axis(attributes.get<int64_t>("axis", -1), rank);
}

void infer_top_k(const Inference& in) {
  read_flag(in.attributes(), "largest", true);
  read_flag(in.attributes(), "heap_order");
  expect_scalar(in, 1, DType::kInt64);
  std::optional<Dims> shape = in[0].shape;
  if (shape) {
    const std::optional<Dims> known = known_elements(in, 1);
    const Dim k = known ? known->front() : Dim::unknown();
    Dim& size = (*shape)[top_k_axis(in.attributes(), in[0].rank())];
    if ((k - size - 1).is_nonnegative()) fail("K is {}, but there are only {} elements", k, size);
    size = k;
  }
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kNumbers), shape};
  if (in.outputs.size() > 1) in.outputs[1] = {DType::kInt64, shape};
}

// Puts the first `count` of `order` in front, as a heap that each of the others had to pass.
template <class Order>
void select_by_heap(Ints& order, int64_t count, const Order& comes_first) {
  const auto end = order.begin() + count;
  std::make_heap(order.begin(), end + 1, comes_first);
  std::pop_heap(order.begin(), end + 1, comes_first);
  for (auto next = end + 1; next != order.end(); ++next) {
    if (!comes_first(*next, order[0])) continue;
    std::pop_heap(order.begin(), end, comes_first);
    end[-1] = *next;
    std::push_heap(order.begin(), end, comes_first);
  }
}

// The results are sorted, which sorted=0 permits. With heap_order=1, which is ours, they come as
// TensorFlow leaves them when it is told not to sort.
void evaluate_top_k(const Evaluation& run) {
  if (run.outputs[0].size() == 0) return;
  const int axis = top_k_axis(run.attributes(), run[0].rank());
  const AxisSplit from = split_at(run[0].shape(), axis);
  const AxisSplit to = split_at(run.outputs[0].shape(), axis);
  const bool largest = read_flag(run.attributes(), "largest", true);
  Ints order(from.size);
  Ints indices(run.outputs[0].size());
  visit_wide(run[0].dtype(), [&]<class T>(T) {
    const std::vector<T> values = load<T>(run[0]);
    for (int64_t lane = 0; lane < from.outer * from.inner; ++lane) {
      const int64_t first = lane_start(from, lane);
      const auto comes_first = [&](int64_t i, int64_t j) {
        const T a = values[first + i * from.inner];
        const T b = values[first + j * from.inner];
        return is_below(a, b) || is_below(b, a) ? is_below(a, b) != largest : i < j;
      };
      std::iota(order.begin(), order.end(), 0);
      if (read_flag(run.attributes(), "heap_order") && to.size < from.size) {
        select_by_heap(order, to.size, comes_first);
      } else {
        std::partial_sort(order.begin(), order.begin() + to.size, order.end(), comes_first);
      }
      for (int64_t i = 0; i < to.size; ++i) {
        const int64_t target = lane_start(to, lane) + i * to.inner;
        indices[target] = order[i];
        copy_elements(run[0], first + order[i] * from.inner, run.outputs[0], target, 1);
      }
    }
  });
  if (run.outputs.size() > 1) store(indices, run.outputs[1]);
}

// A scalar counts as a vector of one, as in NumPy and ONNX Runtime.
void infer_non_zero(const Inference& in) {
  const Dim rank = in[0].shape ? std::max(in[0].rank(), 1) : Dim::unknown();
  in.outputs[0] = {DType::kInt64, Dims{rank, Dim::unknown()}};
}

void evaluate_non_zero(const Evaluation& run) {
  const Shape shape = run[0].rank() == 0 ? Shape{1} : run[0].shape();
  const Tensor truths = converted(run[0], DType::kBool);
  // As bytes, since a stored bool may be any.
  const std::span flags(static_cast<const uint8_t*>(truths.data()), truths.size());
  const int64_t count = truths.size() - std::ranges::count(flags, 0);
  run.outputs[0] = Tensor(DType::kInt64, {std::ssize(shape), count});
  const std::span<int64_t> coordinates = run.outputs[0].values<int64_t>();
  for (int64_t i = 0, found = 0; found < count; ++i) {
    if (!flags[i]) continue;
    for (int64_t axis = std::ssize(shape) - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
      coordinates[axis * count + found] = rest % shape[axis];
    }
    ++found;
  }
}

// The further outputs are each item's first position, each position's item, and the counts.
void infer_unique(const Inference& in) {
  read_flag(in.attributes(), "sorted", true);
  const Dim count = Dim::unknown();
  std::optional<Dims> shape = in.attributes().has("axis") ? in[0].shape : Dims{count};
  Dim total = in[0].shape ? product(*in[0].shape) : Dim::unknown();
  if (in.attributes().has("axis") && shape) {
    const int axis = normalize_axis(in.attributes().get<int64_t>("axis"), in[0].rank());
    total = std::exchange((*shape)[axis], count);
  }
  in.outputs[0] = {in[0].dtype, shape};
  for (size_t i = 1; i < in.outputs.size(); ++i) {
    in.outputs[i] = {DType::kInt64, Dims{i == 2 ? total : count}};
  }
}

// The positions along the split's axis, grouped by equal slices. The groups ascend.
template <class T>
std::vector<Ints> equal_slices(const std::vector<T>& values, const AxisSplit& split) {
  const auto is_less = [&](int64_t i, int64_t j) {
    for (int64_t lane = 0; lane < split.outer * split.inner; ++lane) {
      const T a = values[lane_start(split, lane) + i * split.inner];
      const T b = values[lane_start(split, lane) + j * split.inner];
      if (is_below(a, b) || is_below(b, a)) return is_below(a, b);
    }
    return false;
  };
  Ints order(split.size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, is_less);
  std::vector<Ints> groups;
  for (const int64_t position : order) {
    if (groups.empty() || is_less(groups.back()[0], position)) groups.emplace_back();
    groups.back().push_back(position);
  }
  return groups;
}

void evaluate_unique(const Evaluation& run) {
  const Tensor input = run.attributes().has("axis") ? run[0] : run[0].reshaped({run[0].size()});
  const int64_t axis = normalize_axis(run.attributes().get<int64_t>("axis", 0), input.rank());
  const AxisSplit split = split_at(input.shape(), static_cast<int>(axis));
  std::vector<Ints> groups;
  visit_wide(input.dtype(), [&]<class T>(T) { groups = equal_slices(load<T>(input), split); });
  if (!read_flag(run.attributes(), "sorted", true)) std::ranges::sort(groups);

  Ints firsts;
  Ints inverse(split.size);
  Ints counts;
  for (const Ints& group : groups) {
    for (const int64_t position : group) inverse[position] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  const Tensor results[] = {evaluate("Gather", {input, ints_tensor(firsts)}, {{"axis", axis}}),
                            ints_tensor(firsts), ints_tensor(inverse), ints_tensor(counts)};
  std::copy_n(results, run.outputs.size(), run.outputs.begin());
}

constexpr Op kSelectionOps[] = {
    {"TopK", {2, 2}, {1, 2}, OpKind::kOther, 0b10, infer_top_k, evaluate_top_k},
    {.name = "NonZero",
     .infer = infer_non_zero,
     .evaluate = evaluate_non_zero,
     .sizes_from_data = true},
    {.name = "Unique",
     .outputs = {1, 4},
     .infer = infer_unique,
     .evaluate = evaluate_unique,
     .sizes_from_data = true},
};

}  // namespace

std::span<const Op> selection_ops() { return kSelectionOps; }

}  // namespace burnish
