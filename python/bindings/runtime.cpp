#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>
#include <vector>

#include "base/error.h"
#include "bindings.h"
#include "burnish/model.h"
#include "burnish/onnx.h"

namespace burnish::python {
namespace {

// Elements cross as plain bytes, which serves every type, even those that NumPy knows only through
// an extension.
using ConstBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Bytes = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>;

Tensor view_of(std::string_view dtype_name, Shape shape, const ConstBytes& bytes) {
  const std::optional<DType> dtype = dtype_from_name(dtype_name);
  if (!dtype) fail("its type is {}; pass an array of floats, integers or bools", dtype_name);
  Tensor view(*dtype, std::move(shape), bytes.size() > 0 ? bytes.data() : nullptr,
              std::make_shared<ConstBytes>(bytes));
  BURNISH_CHECK(view.byte_size() == bytes.size());
  return view;
}

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def(nb::new_(&view_of))
      .def_prop_ro("dtype", [](const Tensor& tensor) { return to_string(tensor.dtype()); })
      .def_prop_ro("shape", &Tensor::shape)
      .def(
          "elements", [](Tensor& tensor) { return Bytes(tensor.data(), {tensor.byte_size()}); },
          nb::rv_policy::reference_internal);
}

// A size, a name, or None.
nb::object to_python(const Dimension& dim) {
  if (dim.size != Dimension::kOpen) return nb::int_(dim.size);
  return dim.name.empty() ? nb::none() : nb::object(to_str(dim.name));
}

nb::list to_python(const std::vector<TensorInfo>& infos) {
  nb::list result;
  for (const TensorInfo& info : infos) {
    nb::object shape = nb::none();
    if (info.shape) {
      nb::list sizes;
      for (const Dimension& dim : *info.shape) sizes.append(to_python(dim));
      shape = nb::tuple(sizes);
    }
    result.append(nb::make_tuple(to_str(info.name), to_string(info.dtype), shape));
  }
  return result;
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static(
          "load",
          [](const nb::bytes& path, int threads) { return Model::load(from_bytes(path), threads); },
          WithoutGil())
      .def(
          "save",
          [](const Model& model, const nb::bytes& path, bool keep_packed) {
            model.save(from_bytes(path), {keep_packed});
          },
          WithoutGil())
      .def(
          "export",
          [](const Model& model, const nb::bytes& path) { export_onnx(model, from_bytes(path)); },
          WithoutGil())
      .def_prop_ro("inputs", [](const Model& model) { return to_python(model.inputs()); })
      .def_prop_ro("outputs", [](const Model& model) { return to_python(model.outputs()); })
      .def("metadata",
           [](const Model& model, const std::string& key) {
             return to_str(model.metadata().contains(key) ? model.metadata().at(key) : "");
           })
      .def_prop_ro("threads", &Model::threads)
      .def_prop_ro("warnings", [](const Model& model) { return to_strs(model.warnings()); });
}

// Gives the outputs in the model's order, however the inputs came.
struct Runner {
  explicit Runner(const Model& source) : model(source), context(source) {}

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    const std::span<const Tensor> outputs = context.run(inputs);
    return {outputs.begin(), outputs.end()};
  }

  std::vector<Tensor> run_named(const TensorMap& inputs) {
    const TensorMap named = context.run(inputs);
    std::vector<Tensor> outputs;
    for (const TensorInfo& output : model.outputs()) outputs.push_back(named.at(output.name));
    return outputs;
  }

  Model model;
  Context context;
};

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_tensor(module);
  bind_model(module);
  nb::class_<Runner>(module, "Context")
      .def(nb::init<const Model&>())
      .def("run", &Runner::run, WithoutGil())
      .def("run_named", &Runner::run_named, WithoutGil());
}

}  // namespace burnish::python
