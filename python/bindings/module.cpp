#include <exception>

#include "bindings.h"
#include "burnish/error.h"
#include "burnish/version.h"
#include "kernels/peak.h"
#include "runtime/model_access.h"

namespace burnish::python {
namespace {

// Makes C++'s `Exception` arrive as a new Python class. Later ones are tried first.
template <class Exception>
nb::handle bind_exception(const char* name, const char* doc, nb::handle base) {
  PyObject* type = PyErr_NewExceptionWithDoc(name, doc, base.ptr(), nullptr);
  if (!type) throw nb::python_error();
  const auto translate = [](const std::exception_ptr& thrown, void* python_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Exception& error) {
      PyErr_SetObject(static_cast<PyObject*>(python_type), to_str(error.what()).ptr());
    }
  };
  nb::register_exception_translator(translate, type);
  return type;
}

void bind(nb::module_& module) {
  // A model that is still alive when the interpreter exits is no leak.
  nb::set_leak_warnings(false);

  const nb::handle error = bind_exception<Error>(
      "burnish.Error", "A bad model, bad data or a failed job.", PyExc_Exception);
  module.attr("Error") = error;
  module.attr("UnsupportedError") = bind_exception<UnsupportedError>(
      "burnish.UnsupportedError", "The request is valid, but Burnish cannot do it yet.", error);

  module.attr("__version__") = BURNISH_VERSION;
  module.def(
      "peak_gflops", [](int threads) { return measure_peak_gflops(choose_threads(threads)); },
      nb::arg("threads"), WithoutGil());
  bind_runtime(module);
  bind_optimize(module);
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (!result) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

nb::list to_strs(const std::vector<std::string>& texts) {
  nb::list result;
  for (const std::string& text : texts) result.append(to_str(text));
  return result;
}

}  // namespace burnish::python

NB_MODULE(_core, module) { burnish::python::bind(module); }
