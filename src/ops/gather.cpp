// Operators that read or write at the indices in a tensor. Negative ones count from the end.
#include <algorithm>
#include <string>

#include "ops/binary.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("index {} is out of range for size {}", index, size);
  return index < 0 ? index + size : index;
}

// Sets the output's element type, and tells whether there are ranks to go on with.
bool start_rule(const Inference& in) {
  expect_dtype(in, 1, Accepts::kIndices);
  in.outputs[0] = {in[0].dtype};
  return in[0].shape && in[1].shape;
}

int gather_axis(const Attributes& attributes, int rank) {
  return normalize_axis(attributes.get<int64_t>("axis", 0), rank);
}

void infer_gather(const Inference& in) {
  if (!start_rule(in)) return;
  const int axis = gather_axis(in.attributes(), in[0].rank());
  Dims& shape = in.outputs[0].shape.emplace(*in[0].shape);
  shape.insert(shape.erase(shape.begin() + axis), in[1].shape->begin(), in[1].shape->end());

  const std::optional<Dims>& all = in[0].contents;
  const std::optional<Ints> indices = in[1].contents ? to_constants(*in[1].contents) : std::nullopt;
  if (!all || !indices) return;
  Dims& contents = in.outputs[0].contents.emplace();
  for (const int64_t index : *indices)
    contents.push_back((*all)[checked_index(index, std::ssize(*all))]);
}

void evaluate_gather(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  const AxisSplit data = split_at(run[0].shape(), gather_axis(run.attributes(), run[0].rank()));
  Ints indices = to_ints(run[1]);
  for (int64_t& index : indices) index = checked_index(index, data.size);
  for (int64_t block = 0, written = 0; written < output.size(); ++block) {
    for (const int64_t index : indices) {
      copy_elements(run[0], (block * data.size + index) * data.inner, output, written, data.inner);
      written += data.inner;
    }
  }
}

void expect_element_indices(const Inference& in) {
  expect_rank(in, 1, in[0].rank());
  const int axis = gather_axis(in.attributes(), in[0].rank());
  for (int k = 0; k < in[0].rank(); ++k) {
    if (k != axis && ((*in[1].shape)[k] - (*in[0].shape)[k] - 1).is_nonnegative()) {
      fail("the indices {} are larger than the data {} along axis {}", in[1], in[0], k);
    }
  }
}

void infer_gather_elements(const Inference& in) {
  if (start_rule(in)) expect_element_indices(in);
  in.outputs[0].shape = in[1].shape;
}

// The element of the data that each index stands for.
Ints element_offsets(const Evaluation& run) {
  const int axis = gather_axis(run.attributes(), run[0].rank());
  Ints strides = strides_of(run[0].shape());
  const int64_t stride = std::exchange(strides[axis], 0);
  Ints offsets = strided_offsets(run[1].shape(), strides);
  const Ints indices = to_ints(run[1]);
  for (size_t i = 0; i < offsets.size(); ++i) {
    offsets[i] += checked_index(indices[i], run[0].shape()[axis]) * stride;
  }
  return offsets;
}

void evaluate_gather_elements(const Evaluation& run) {
  const Ints offsets = element_offsets(run);
  for (int64_t i = 0; i < run[1].size(); ++i)
    copy_elements(run[0], offsets[i], run.outputs[0], i, 1);
}

void infer_gather_nd(const Inference& in) {
  if (!start_rule(in)) return;
  const Dims& data = *in[0].shape;
  const Dims& indices = *in[1].shape;
  const auto batch = in.attributes().get<int64_t>("batch_dims", 0);
  if (batch < 0 || batch >= in[0].rank() || batch >= in[1].rank()) {
    fail("batch_dims {} is out of range for {} and {}", batch, in[0], in[1]);
  }
  if (!indices.back().is_constant()) return;
  const int64_t depth = indices.back().value();
  if (depth < 1 || depth > in[0].rank() - batch) {
    fail("an index has {} coordinates, expected 1 to {}", depth, in[0].rank() - batch);
  }
  Dims& shape = in.outputs[0].shape.emplace(indices.begin(), indices.end() - 1);
  for (int64_t k = 0; k < batch; ++k) shape[k] = unify(shape[k], data[k], "the batch sizes");
  shape.insert(shape.end(), data.begin() + batch + depth, data.end());
}

// The runs of the data's elements that lists of coordinates stand for.
struct Blocks {
  int64_t size = 0;
  Ints offsets;
};

Blocks indexed_blocks(const Evaluation& run, int batch) {
  const Shape& shape = run[0].shape();
  const auto depth = static_cast<int>(run[1].shape().back());
  const AxisSplit data = split_at(shape, batch, batch + depth);
  const Ints indices = to_ints(run[1]);
  const int64_t count = run[1].size() / depth;
  Blocks blocks = {data.inner, Ints(count)};
  for (int64_t i = 0; i < count; ++i) {
    int64_t block = i / (count / data.outer);
    for (int k = 0; k < depth; ++k) {
      block = block * shape[batch + k] + checked_index(indices[i * depth + k], shape[batch + k]);
    }
    blocks.offsets[i] = block * data.inner;
  }
  return blocks;
}

void evaluate_gather_nd(const Evaluation& run) {
  const auto batch = static_cast<int>(run.attributes().get<int64_t>("batch_dims", 0));
  const auto [size, offsets] = indexed_blocks(run, batch);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    copy_elements(run[0], offsets[i], run.outputs[0], i * size, size);
  }
}

// The scatters write where the gathers of the same name read.

// How an update meets the element in its place. Null where it replaces it.
const BinaryFunction* scatter_function(const Attributes& attributes) {
  const auto reduction = attributes.get<std::string>("reduction", "none");
  if (reduction == "none") return nullptr;
  const BinaryFunction* function = find_reduction(reduction);
  if (!function) unsupported("the reduction '{}'", reduction);
  return function;
}

// Returns whether all ranks are known.
bool start_scatter_rule(const Inference& in) {
  scatter_function(in.attributes());
  if (in[2].dtype != in[0].dtype) fail("the updates are {}, but the data is {}", in[2], in[0]);
  expect_dtype(in, 1, Accepts::kIndices);
  in.outputs[0] = {in[0].dtype, in[0].shape};
  return in[0].shape && in[1].shape && in[2].shape;
}

void expect_updates(const Inference& in, const Dims& shape) {
  const auto may_equal = [](const Dim& a, const Dim& b) { return !differ(a, b); };
  if (!std::ranges::equal(*in[2].shape, shape, may_equal)) {
    fail("the updates are {}, expected the shape {}", in[2], shape);
  }
}

// Block i of the updates goes to the element at offsets[i].
void scatter(const Evaluation& run, const Ints& offsets, int64_t block) {
  Tensor& output = run.outputs[0];
  const BinaryFunction* function = scatter_function(run.attributes());
  if (!function) {
    copy_elements(run[0], 0, output, 0, output.size());
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      copy_elements(run[2], i * block, output, offsets[i], block);
    }
    return;
  }
  visit_wide(output.dtype(), [&]<class T>(T) {
    const auto apply = std::get<BinaryFunction::Apply<T>>(function->apply);
    std::vector<T> values = load<T>(run[0]);
    const std::vector<T> updates = load<T>(run[2]);
    for (int64_t i = 0; i < std::ssize(updates); ++i) {
      T& value = values[offsets[i / block] + i % block];
      value = apply(value, updates[i]);
    }
    store(values, output);
  });
}

void infer_scatter_elements(const Inference& in) {
  if (!start_scatter_rule(in)) return;
  expect_element_indices(in);
  expect_updates(in, *in[1].shape);
}

void evaluate_scatter_elements(const Evaluation& run) { scatter(run, element_offsets(run), 1); }

void infer_scatter_nd(const Inference& in) {
  if (!start_scatter_rule(in)) return;
  expect_min_rank(in, 1, 1);
  Dims shape = *in[1].shape;
  if (!shape.back().is_constant()) return;
  const int64_t depth = shape.back().value();
  if (depth < 1 || depth > in[0].rank()) {
    fail("an index has {} coordinates, expected 1 to {}", depth, in[0].rank());
  }
  shape.pop_back();
  shape.insert(shape.end(), in[0].shape->begin() + depth, in[0].shape->end());
  expect_updates(in, shape);
}

void evaluate_scatter_nd(const Evaluation& run) {
  const Blocks blocks = indexed_blocks(run, 0);
  scatter(run, blocks.offsets, blocks.size);
}

int time_axis(const Attributes& attributes) {
  const int time = read_flag(attributes, "time_axis") ? 1 : 0;
  if (attributes.get<int64_t>("batch_axis", 1) != 1 - time) {
    fail("batch_axis and time_axis must be 0 and 1, in either order");
  }
  return time;
}

void infer_reverse_sequence(const Inference& in) {
  const int time = time_axis(in.attributes());
  expect_min_rank(in, 0, 2);
  expect_tensor(in, 1, DType::kInt64, {in[0].shape ? (*in[0].shape)[1 - time] : Dim::unknown()});
  in.outputs[0] = {in[0].dtype, in[0].shape};
}

void evaluate_reverse_sequence(const Evaluation& run) {
  const int time = time_axis(run.attributes());
  const int64_t steps = run[0].shape()[time];
  const Ints strides = strides_of(run[0].shape());
  const Ints lengths = to_ints(run[1]);
  for (int64_t item = 0; item < std::ssize(lengths); ++item) {
    const int64_t length = lengths[item];
    if (length < 0 || length > steps) fail("a length is {}, expected 0 to {}", length, steps);
    const auto offset = [&](int64_t step) {
      return item * strides[1 - time] + step * strides[time];
    };
    for (int64_t step = 0; step < steps; ++step) {
      copy_elements(run[0], offset(step < length ? length - 1 - step : step), run.outputs[0],
                    offset(step), strides[1]);
    }
  }
}

constexpr Op kGatherOps[] = {
    {"ReverseSequence",
     {2, 2},
     {},
     OpKind::kMovement,
     0,
     infer_reverse_sequence,
     evaluate_reverse_sequence,
     no_flops},
    {"Gather", {2, 2}, {}, OpKind::kMovement, 0, infer_gather, evaluate_gather, no_flops},
    {"GatherElements",
     {2, 2},
     {},
     OpKind::kMovement,
     0,
     infer_gather_elements,
     evaluate_gather_elements,
     no_flops},
    {"GatherND", {2, 2}, {}, OpKind::kMovement, 0, infer_gather_nd, evaluate_gather_nd, no_flops},
    {"ScatterElements",
     {3, 3},
     {},
     OpKind::kOther,
     0,
     infer_scatter_elements,
     evaluate_scatter_elements},
    {"ScatterND", {3, 3}, {}, OpKind::kOther, 0, infer_scatter_nd, evaluate_scatter_nd},
};

}  // namespace

std::span<const Op> gather_ops() { return kGatherOps; }

}  // namespace burnish
