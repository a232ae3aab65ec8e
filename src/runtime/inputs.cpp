#include "runtime/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "base/error.h"
#include "ir/elements.h"

namespace burnish {
namespace {

template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T> || std::is_class_v<T>;

// An element as a type that C++ computes with. A stored bool may be any byte.
template <class T>
auto element(const void* data, int64_t index) {
  if constexpr (std::is_same_v<T, bool>) {
    return static_cast<const uint8_t*>(data)[index] != 0;
  } else if constexpr (std::is_class_v<T>) {
    return static_cast<float>(static_cast<const T*>(data)[index]);
  } else {
    return static_cast<const T*>(data)[index];
  }
}

template <class From, class To>
std::optional<double> first_lost(const void* from, const void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const auto before = element<From>(from, i);
    const auto after = element<To>(to, i);
    if constexpr (kIsFloat<From> && kIsFloat<To>) {
      if (std::isinf(after) && !std::isinf(before)) return before;
    } else if (static_cast<long double>(before) != static_cast<long double>(after)) {
      return before;
    }
  }
  return std::nullopt;
}

// The first value of `from` that did not survive its conversion.
std::optional<double> first_lost(const Tensor& from, const Tensor& to) {
  return visit_dtype(from.dtype(), [&]<class From>(From) {
    return visit_dtype(to.dtype(), [&]<class To>(To) {
      return first_lost<From, To>(from.data(), to.data(), from.size());
    });
  });
}

Tensor conform(const Value& input, const Tensor& tensor) {
  const DType dtype = input.type.dtype;
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = converted(tensor, dtype);
  if (const std::optional<double> lost = first_lost(tensor, result)) {
    fail("input '{}' takes {}, which cannot hold the value {} in the {} data given; pass {} data",
         input.name, dtype, *lost, tensor.dtype(), dtype);
  }
  return result;
}

std::string expectation(const Graph& graph) {
  std::vector<std::string> inputs;
  for (const ValueId id : graph.inputs) {
    inputs.push_back(cat("'{}' ({})", graph[id].name, graph[id].type));
  }
  return cat("the model takes {}", inputs.empty() ? "no inputs" : join(inputs, ", "));
}

// The same tensors, under the inputs' own names.
TensorMap match_names(const Graph& graph, const TensorMap& tensors) {
  TensorMap matched;
  std::vector<std::string> faults;
  for (const auto& [name, tensor] : tensors) {
    const Value* input = find_input(graph, name);
    if (!input) {
      faults.push_back(cat("there is no input '{}'", name));
    } else if (!matched.emplace(input->name, tensor).second) {
      faults.push_back(cat("input '{}' is given twice", input->name));
    }
  }
  for (const ValueId id : graph.inputs) {
    const std::string& name = graph[id].name;
    if (!matched.contains(name)) faults.push_back(cat("input '{}' is missing", name));
  }
  if (!faults.empty()) fail("{}; {}", join(faults, ", "), expectation(graph));
  return matched;
}

}  // namespace

const Value* find_input(const Graph& graph, std::string_view name) {
  const auto plain = [](std::string_view text) {
    return text.ends_with(":0") ? text.substr(0, text.size() - 2) : text;
  };
  const Value* found = nullptr;
  for (const ValueId id : graph.inputs) {
    if (graph[id].name == name) return &graph[id];
    if (plain(graph[id].name) == plain(name)) found = &graph[id];
  }
  return found;
}

std::vector<Tensor> conform_inputs(const Graph& graph, std::span<const Tensor> tensors) {
  if (tensors.size() != graph.inputs.size()) {
    fail("{} {} given; {}", tensors.size(), tensors.size() == 1 ? "input was" : "inputs were",
         expectation(graph));
  }
  std::vector<Tensor> inputs;
  for (const ValueId id : graph.inputs)
    inputs.push_back(conform(graph[id], tensors[inputs.size()]));
  return inputs;
}

std::vector<Tensor> conform_inputs(const Graph& graph, const TensorMap& tensors) {
  const TensorMap matched = match_names(graph, tensors);
  std::vector<Tensor> inputs;
  for (const ValueId id : graph.inputs) {
    inputs.push_back(conform(graph[id], matched.at(graph[id].name)));
  }
  return inputs;
}

bool inputs_conform(const Graph& graph, std::span<const Tensor> tensors) {
  return std::ranges::equal(graph.inputs, tensors, [&](ValueId id, const Tensor& tensor) {
    return graph[id].type.dtype == tensor.dtype();
  });
}

}  // namespace burnish
