#include "burnish/c_api.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <new>
#include <span>
#include <vector>

#include "base/error.h"
#include "burnish/model.h"
#include "ir/type.h"

struct burnish_model {
  burnish::Model model;
  // The sizes as C wants them.
  std::vector<burnish::Shape> input_shapes;
  std::vector<burnish::Shape> output_shapes;
};

struct burnish_context {
  burnish::Model model;
  burnish::Context context;
  // Kept between runs, so that a run on the same buffers allocates nothing.
  std::vector<burnish::Tensor> inputs;
};

namespace burnish {
namespace {

// Of a fixed size, so that reporting a failure cannot fail.
thread_local char last_error[2048];

burnish_status record(burnish_status status, const char* message) {
  std::snprintf(last_error, sizeof(last_error), "%s", message);
  return status;
}

template <class Body>
burnish_status guarded(const Body& body) noexcept {
  try {
    body();
    return BURNISH_OK;
  } catch (const UnsupportedError& error) {
    return record(BURNISH_UNSUPPORTED, error.what());
  } catch (const InternalError& error) {
    return record(BURNISH_INTERNAL_ERROR, error.what());
  } catch (const Error& error) {
    return record(BURNISH_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return record(BURNISH_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return record(BURNISH_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(BURNISH_INTERNAL_ERROR, "an unknown exception");
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (!pointer) fail("`{}` is NULL", name);
  return pointer;
}

std::vector<Shape> shapes_of(const std::vector<TensorInfo>& infos) {
  std::vector<Shape> shapes;
  for (const TensorInfo& info : infos) {
    Shape& shape = shapes.emplace_back();
    if (!info.shape) continue;
    for (const Dimension& dim : *info.shape) shape.push_back(dim.size);
  }
  return shapes;
}

burnish_tensor_info info_at(const std::vector<TensorInfo>& infos, const std::vector<Shape>& shapes,
                            size_t index) {
  if (index >= infos.size()) fail("`index` is {}, and must be below {}", index, infos.size());
  const TensorInfo& info = infos[index];
  return {info.name.c_str(), static_cast<burnish_dtype>(info.dtype),
          info.shape ? static_cast<int32_t>(info.shape->size()) : -1, shapes[index].data()};
}

void update_view(const burnish_tensor& source, Tensor& view) {
  const std::optional<DType> dtype = dtype_from_number(source.dtype);
  if (!dtype) fail("{} is not an element type", source.dtype);
  if (source.rank < 0 || source.rank > kMaxRank) {
    fail("the rank is {}, and must be from 0 to {}", source.rank, kMaxRank);
  }
  if (source.rank > 0) required(source.shape, "shape");
  const std::span<const int64_t> shape(source.shape, source.rank);
  if (view.dtype() != *dtype || view.data() != source.data ||
      !std::ranges::equal(view.shape(), shape)) {
    view = Tensor(*dtype, {shape.begin(), shape.end()}, source.data);
  }
}

void run(burnish_context& context, std::span<const burnish_tensor> inputs,
         std::span<burnish_tensor> outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    try {
      update_view(inputs[i], context.inputs[i]);
    } catch (const Error&) {
      rethrow_with_context(cat("input '{}'", context.model.inputs()[i].name));
    }
  }
  std::ranges::transform(context.context.run(context.inputs), outputs.begin(),
                         [](const Tensor& tensor) -> burnish_tensor {
                           return {static_cast<burnish_dtype>(tensor.dtype()), tensor.rank(),
                                   tensor.shape().data(), tensor.data()};
                         });
}

void check_array(const void* array, const char* name, size_t count,
                 const std::vector<TensorInfo>& expected) {
  if (count != expected.size()) {
    fail("`{}` has {} entries, but the model has {}: {}", name, count, expected.size(),
         join(expected, ", "));
  }
  if (count > 0) required(array, name);
}

}  // namespace
}  // namespace burnish

using burnish::guarded;
using burnish::required;

const char* burnish_version() { return BURNISH_VERSION; }

const char* burnish_last_error() { return burnish::last_error; }

size_t burnish_dtype_size(burnish_dtype dtype) {
  const auto known = burnish::dtype_from_number(dtype);
  return known ? size_of(*known) : 0;
}

burnish_status burnish_model_load(const char* path, int threads, burnish_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    const burnish::Model loaded = burnish::Model::load(required(path, "path"), threads);
    *model = new burnish_model{loaded, burnish::shapes_of(loaded.inputs()),
                               burnish::shapes_of(loaded.outputs())};
  });
}

void burnish_model_free(burnish_model* model) { delete model; }

size_t burnish_model_input_count(const burnish_model* model) {
  return model ? model->model.inputs().size() : 0;
}

size_t burnish_model_output_count(const burnish_model* model) {
  return model ? model->model.outputs().size() : 0;
}

int burnish_model_threads(const burnish_model* model) { return model ? model->model.threads() : 0; }

burnish_status burnish_model_input(const burnish_model* model, size_t index,
                                   burnish_tensor_info* info) {
  return guarded([&] {
    required(model, "model");
    *required(info, "info") = burnish::info_at(model->model.inputs(), model->input_shapes, index);
  });
}

burnish_status burnish_model_output(const burnish_model* model, size_t index,
                                    burnish_tensor_info* info) {
  return guarded([&] {
    required(model, "model");
    *required(info, "info") = burnish::info_at(model->model.outputs(), model->output_shapes, index);
  });
}

const char* burnish_model_warning(const burnish_model* model, size_t index) {
  if (!model || index >= model->model.warnings().size()) return nullptr;
  return model->model.warnings()[index].c_str();
}

burnish_status burnish_context_create(const burnish_model* model, burnish_context** context) {
  return guarded([&] {
    *required(context, "context") = nullptr;
    const burnish::Model& shared = required(model, "model")->model;
    *context = new burnish_context{shared, burnish::Context(shared),
                                   std::vector<burnish::Tensor>(shared.inputs().size())};
  });
}

void burnish_context_free(burnish_context* context) { delete context; }

burnish_status burnish_context_run(burnish_context* context, const burnish_tensor* inputs,
                                   size_t input_count, burnish_tensor* outputs,
                                   size_t output_count) {
  return guarded([&] {
    const burnish::Model& model = required(context, "context")->model;
    burnish::check_array(inputs, "inputs", input_count, model.inputs());
    burnish::check_array(outputs, "outputs", output_count, model.outputs());
    burnish::run(*context, {inputs, input_count}, {outputs, output_count});
  });
}

burnish_status burnish_context_reset(burnish_context* context) {
  return guarded([&] { required(context, "context")->context.reset(); });
}
