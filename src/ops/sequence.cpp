#include "ops/sequence.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "ir/elements.h"
#include "ops/bodies.h"
#include "ops/evaluate.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// An empty tensor may claim any length at no cost, but items do cost.
constexpr int64_t kMaxItems = kVariadic;

// The deleter of a sequence's owner, where get_deleter() can find it and tell it from any other.
struct Items {
  std::vector<Tensor> tensors;
  void operator()(const void* /*nothing*/) const {}
};

Tensor make_sequence(DType dtype, std::vector<Tensor> items) {
  return {dtype, {0}, nullptr, std::shared_ptr<const void>(nullptr, Items{std::move(items)})};
}

const std::vector<Tensor>& items_of(const Tensor& sequence) {
  return std::get_deleter<Items>(sequence.owner())->tensors;
}

const Type& expect_form(const Inference& in, size_t index, bool sequence) {
  if (in[index].is_sequence() != sequence) {
    fail("input {} is {}, but must be a {}", index, in[index], sequence ? "sequence" : "tensor");
  }
  return in[index];
}

void expect_position(const Inference& in, size_t index) {
  if (!in.has(index)) return;
  expect_form(in, index, false);
  expect_scalar(in, index, expect_dtype(in, index, Accepts::kIndices));
}

Type sequence_of(const Type& item) {
  return {.dtype = item.dtype, .shape = item.shape, .form = Form::kSequence};
}

// `extra` is 1 where the end is a position too. One that is left out is the last.
int64_t read_position(const Evaluation& run, size_t index, int64_t extra) {
  const int64_t length = std::ssize(items_of(run[0]));
  const int64_t position = run.has(index) ? to_ints(run[index])[0] : length + extra - 1;
  if (position < -length || position >= length + extra) {
    fail("position {} is outside a sequence of {} items", position, length);
  }
  return position < 0 ? position + length : position;
}

DType read_dtype(const Attributes& attributes) {
  const auto number = attributes.get<int64_t>("dtype", static_cast<int64_t>(DType::kFloat32));
  const std::optional<DType> dtype = dtype_from_number(number);
  if (!dtype) unsupported("element type {}", number);
  return *dtype;
}

void infer_empty(const Inference& in) {
  in.outputs[0] = {.dtype = read_dtype(in.attributes()), .form = Form::kEmptySequence};
}

void evaluate_empty(const Evaluation& run) {
  run.outputs[0] = make_sequence(read_dtype(run.attributes()), {});
}

void infer_construct(const Inference& in) {
  Type& output = in.outputs[0] = sequence_of(in[0]);
  for (const Type* item : in.inputs) output = common_type(output, sequence_of(*item));
}

void evaluate_construct(const Evaluation& run) {
  std::vector<Tensor> items;
  for (const Tensor* item : run.inputs) items.push_back(*item);
  run.outputs[0] = make_sequence(run[0].dtype(), std::move(items));
}

void infer_insert(const Inference& in) {
  expect_position(in, 2);
  in.outputs[0] = common_type(expect_form(in, 0, true), sequence_of(expect_form(in, 1, false)));
}

void evaluate_insert(const Evaluation& run) {
  std::vector<Tensor> items = items_of(run[0]);
  items.insert(items.begin() + read_position(run, 2, 1), run[1]);
  run.outputs[0] = make_sequence(run[0].dtype(), std::move(items));
}

void infer_erase(const Inference& in) {
  expect_position(in, 1);
  in.outputs[0] = expect_form(in, 0, true);
}

void evaluate_erase(const Evaluation& run) {
  std::vector<Tensor> items = items_of(run[0]);
  items.erase(items.begin() + read_position(run, 1, 0));
  run.outputs[0] = make_sequence(run[0].dtype(), std::move(items));
}

void infer_at(const Inference& in) {
  expect_position(in, 1);
  in.outputs[0] = with_own_sizes({expect_form(in, 0, true).dtype, in[0].shape});
}

void evaluate_at(const Evaluation& run) {
  run.outputs[0] = items_of(run[0])[read_position(run, 1, 0)];
}

void infer_length(const Inference& in) {
  expect_form(in, 0, true);
  in.outputs[0] = {DType::kInt64, Dims()};
}

void evaluate_length(const Evaluation& run) {
  run.outputs[0] = Tensor::of<int64_t>({}, {std::ssize(items_of(run[0]))});
}

void infer_split_to_sequence(const Inference& in) {
  if (in.has(1)) expect_dtype(in, 1, Accepts::kIndices);
  if (in.has(1) && in[1].rank() > 1) fail("split is {}, but must be a number or a list", in[1]);
  const bool keeps = read_flag(in.attributes(), "keepdims", true);
  std::optional<Dims>& shape = (in.outputs[0] = sequence_of(in[0])).shape;
  if (!shape) return;
  const int axis = normalize_axis(in.attributes().get<int64_t>("axis", 0), in[0].rank());
  (*shape)[axis] = in.has(1) ? varying_size() : 1;
  if (!in.has(1) && !keeps) shape->erase(shape->begin() + axis);
}

// `split` lists the sizes, or is the size of all but the last.
Ints piece_sizes(const Tensor& split, int64_t length) {
  if (split.rank() == 1) return to_ints(split);
  const int64_t size = to_ints(split)[0];
  if (size < 1) fail("pieces cannot be of size {}", size);
  if (length / size >= kMaxItems) unsupported("a sequence of {} items or more", kMaxItems);
  Ints sizes(length / size, size);
  if (length % size > 0) sizes.push_back(length % size);
  return sizes;
}

void evaluate_split_to_sequence(const Evaluation& run) {
  const int axis = normalize_axis(run.attributes().get<int64_t>("axis", 0), run[0].rank());
  const int64_t length = run[0].shape()[axis];
  const Ints sizes = piece_sizes(run.has(1) ? run[1] : scalar_tensor(DType::kInt64, 1), length);
  const Tensor axes = ints_tensor({axis});
  const bool keeps = run.has(1) || read_flag(run.attributes(), "keepdims", true);
  std::vector<Tensor> items;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > length - start) break;
    const Tensor item =
        evaluate("Slice", {run[0], ints_tensor({start}), ints_tensor({start + size}), axes});
    items.push_back(keeps ? item : evaluate("Squeeze", {item, axes}));
    start += size;
  }
  if (items.size() < sizes.size() || start < length) {
    fail("the sizes {} do not add up to {}", sizes, length);
  }
  run.outputs[0] = make_sequence(run[0].dtype(), std::move(items));
}

void infer_concat_from_sequence(const Inference& in) {
  Type output = {expect_form(in, 0, true).dtype, in[0].shape};
  const auto given = in.attributes().get<int64_t>("axis");
  const int added = read_flag(in.attributes(), "new_axis") ? 1 : 0;
  if (output.shape) {
    const int axis = normalize_axis(given, output.rank() + added);
    output.shape->insert(output.shape->begin() + axis, added, Dim());
    (*output.shape)[axis] = varying_size();
  }
  in.outputs[0] = with_own_sizes(std::move(output));
}

void evaluate_concat_from_sequence(const Evaluation& run) {
  std::vector<Tensor> items = items_of(run[0]);
  if (items.empty()) fail("the sequence is empty, so there is nothing to join");
  const auto axis = run.attributes().get<int64_t>("axis");
  if (read_flag(run.attributes(), "new_axis")) {
    for (Tensor& item : items) item = evaluate("Unsqueeze", {item, ints_tensor({axis})});
  }
  run.outputs[0] = evaluate("Concat", items, {{"axis", axis}});
}

constexpr Op sequence_op(std::string_view name, Arity inputs, bool takes_sequences,
                         void (*infer)(const Inference&), void (*evaluate)(const Evaluation&)) {
  return {.name = name,
          .inputs = inputs,
          .infer = infer,
          .evaluate = evaluate,
          .flops = no_flops,
          .sizes_from_data = true,
          .takes_sequences = takes_sequences};
}

constexpr Op kSequenceOps[] = {
    sequence_op("SequenceEmpty", {0, 0}, false, infer_empty, evaluate_empty),
    sequence_op("SequenceConstruct", {1, kVariadic}, false, infer_construct, evaluate_construct),
    sequence_op("SplitToSequence", {1, 2}, false, infer_split_to_sequence,
                evaluate_split_to_sequence),
    sequence_op("SequenceInsert", {2, 3}, true, infer_insert, evaluate_insert),
    sequence_op("SequenceErase", {1, 2}, true, infer_erase, evaluate_erase),
    sequence_op("SequenceAt", {2, 2}, true, infer_at, evaluate_at),
    sequence_op("SequenceLength", {1, 1}, true, infer_length, evaluate_length),
    sequence_op("ConcatFromSequence", {1, 1}, true, infer_concat_from_sequence,
                evaluate_concat_from_sequence),
};

}  // namespace

bool is_sequence(const Tensor& value) {
  return value.size() == 0 && std::get_deleter<Items>(value.owner());
}

Type actual_type(const Tensor& value) {
  if (is_sequence(value)) return {.dtype = value.dtype(), .form = Form::kSequence};
  return {value.dtype(), to_dims(value.shape())};
}

std::span<const Op> sequence_ops() { return kSequenceOps; }

}  // namespace burnish
