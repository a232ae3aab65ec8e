// The module burnish._core: the C++ API with as little change as possible. The package in
// python/burnish makes it pleasant, and _core.pyi describes it.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

namespace burnish::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void bind_runtime(nb::module_& module);
void bind_optimize(nb::module_& module);

// Names and messages quote from files, so they need not be valid UTF-8.
nb::str to_str(std::string_view text);
nb::list to_strs(const std::vector<std::string>& texts);

// Paths arrive as bytes for the same reason.
inline std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

}  // namespace burnish::python
