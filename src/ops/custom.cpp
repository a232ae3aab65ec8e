#include "ops/custom.h"

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "base/error.h"
#include "base/thread_pool.h"
#include "burnish/custom_operator.h"
#include "ops/lowered.h"
#include "ops/threads.h"

namespace burnish {
namespace {

struct Entry {
  CustomOperator custom;
  Op op;
};

// Entries are never removed, so pointers to them outlast the lock.
struct Registry {
  std::shared_mutex mutex;
  std::map<std::string, Entry, std::less<>> entries;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

const Entry* find_entry(std::string_view name) {
  const std::shared_lock lock(registry().mutex);
  const auto found = registry().entries.find(name);
  return found == registry().entries.end() ? nullptr : &found->second;
}

// Only Errors get the node's name added on their way out.
template <class Call>
auto call_user(const Call& call) {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(error.what());
  }
}

// Lends names to open sizes, by which they are known again when a rule hands them back.
class OpenSizes {
 public:
  TensorInfo describe(const Type& type) {
    TensorInfo info = {.dtype = type.dtype};
    if (!type.shape) return info;
    info.shape.emplace();
    for (const Dim& size : *type.shape) {
      info.shape->push_back(size.is_constant() ? Dimension{size.value()} : lend(size));
    }
    return info;
  }

  Type read(const TensorInfo& info) const {
    if (!dtype_from_number(static_cast<int64_t>(info.dtype))) fail("its rule gave no element type");
    if (!info.shape) return {info.dtype};
    Dims dims;
    for (const auto& [size, name] : *info.shape) {
      if (size < Dimension::kOpen) fail("its rule gave the size {}; check for open sizes", size);
      const auto lent = std::ranges::find(sizes_, name, &Lent::first);
      dims.push_back(size >= 0 ? Dim(size) : lent != sizes_.end() ? lent->second : Dim::unknown());
    }
    return {info.dtype, std::move(dims)};
  }

 private:
  using Lent = std::pair<std::string, Dim>;

  Dimension lend(const Dim& size) {
    const auto lent = std::ranges::find(sizes_, size, &Lent::second);
    if (lent != sizes_.end()) return {.name = lent->first};
    return {.name = sizes_.emplace_back(cat("size {}", sizes_.size()), size).first};
  }

  std::vector<Lent> sizes_;
};

void infer_custom(const Inference& in) {
  OpenSizes sizes;
  std::vector<TensorInfo> inputs;
  bool all_known = true;
  for (const Type* type : in.inputs) {
    inputs.push_back(sizes.describe(*type));
    all_known &= type->static_shape().has_value();
  }
  const std::vector<TensorInfo> outputs =
      call_user([&] { return find_entry(in.node.op)->custom.infer(CustomNode(in.node), inputs); });
  if (outputs.size() != in.outputs.size()) {
    fail("the node has {} outputs, but its rule gave {}", in.outputs.size(), outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    in.outputs[i] = sizes.read(outputs[i]);
    if (all_known && !in.outputs[i].static_shape()) {
      fail("its rule left output {} open, though all sizes of the inputs are known", i);
    }
  }
}

void evaluate_custom(const Evaluation& run) {
  std::vector<Tensor> inputs;
  for (const Tensor* input : run.inputs) inputs.push_back(*input);
  std::vector<Tensor> outputs(run.outputs.begin(), run.outputs.end());
  call_user([&] { find_entry(run.node.op)->custom.run(CustomNode(run.node), inputs, outputs); });
  const auto address = [](const Tensor& tensor) { return tensor.data(); };
  if (!std::ranges::equal(outputs, run.outputs, {}, address, address)) {
    fail("its kernel replaced an output; it must write into the tensors that it is given");
  }
}

}  // namespace

size_t CustomNode::output_count() const { return node_.outputs.size(); }

bool CustomNode::has(std::string_view name) const { return node_.attributes.has(name); }

int64_t CustomNode::get_int(std::string_view name) const {
  return node_.attributes.get<int64_t>(name);
}

float CustomNode::get_float(std::string_view name) const {
  return node_.attributes.get<float>(name);
}

const std::string& CustomNode::get_string(std::string_view name) const {
  return node_.attributes.get<std::string>(name);
}

const std::vector<int64_t>& CustomNode::get_ints(std::string_view name) const {
  return node_.attributes.get<Ints>(name);
}

const std::vector<float>& CustomNode::get_floats(std::string_view name) const {
  return node_.attributes.get<std::vector<float>>(name);
}

const Tensor& CustomNode::get_tensor(std::string_view name) const {
  return node_.attributes.get<Tensor>(name);
}

void CustomNode::parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
  std::mutex mutex;
  std::exception_ptr failure;
  const int threads = EvaluationThreads::allowed();
  const EvaluationThreads nested(1);
  burnish::parallel_for(count, threads, [&](int64_t index, int) {
    try {
      task(index);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void register_operator(CustomOperator custom) {
  const std::string name = custom.name;
  if (name.empty() || !custom.infer || !custom.run) {
    fail("the custom operator '{}' needs a name, a shape rule and a kernel", name);
  }
  const auto refuse = [&] { fail("there already is an operator '{}'; choose another name", name); };
  if (is_lowered(name) || find_op(name)) refuse();
  const std::lock_guard lock(registry().mutex);
  const auto [entry, is_new] = registry().entries.try_emplace(name, Entry{std::move(custom)});
  if (!is_new) refuse();
  entry->second.op = {.name = entry->first,
                      .inputs = {0, kVariadic},
                      .outputs = {1, kVariadic},
                      .infer = infer_custom,
                      .evaluate = evaluate_custom};
}

const Op* find_custom_op(std::string_view name) {
  const Entry* entry = find_entry(name);
  return entry ? &entry->op : nullptr;
}

}  // namespace burnish
