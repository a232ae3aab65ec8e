#include "runtime/signature.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace burnish {

Signature::Signature(const Graph& graph) : graph_(graph) {
  std::map<std::string, Axis> first_use;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const Type& type = graph[graph.inputs[input]].type;
    for (int index = 0; index < type.rank(); ++index) {
      const std::optional<std::string> name = (*type.shape)[index].name();
      if (!name) continue;
      const Axis axis = {input, static_cast<size_t>(index)};
      const auto [entry, is_new] = first_use.try_emplace(*name, axis);
      if (!is_new) ties_.push_back({entry->second, axis});
    }
  }
}

void Signature::check(std::span<const Tensor> inputs) const {
  if (inputs.size() != graph_.inputs.size()) {
    fail("the model takes {} inputs, but {} were given", graph_.inputs.size(), inputs.size());
  }
  const auto declared = [&](size_t input) -> const Value& { return graph_[graph_.inputs[input]]; };
  const auto fits = [](const Dim& dim, int64_t size) {
    return !dim.is_constant() || dim.value() == size;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = declared(i).type;
    const Tensor& given = inputs[i];
    if (given.dtype() != type.dtype ||
        (type.shape && !std::ranges::equal(*type.shape, given.shape(), fits))) {
      fail("input '{}' is {}{}, but the model takes {}; give it data of that type and shape",
           declared(i).name, given.dtype(), given.shape(), type);
    }
    if (given.rank() > kMaxRank) {
      fail("input '{}' has {} dimensions; the limit is {}", declared(i).name, given.rank(),
           kMaxRank);
    }
  }
  const auto size = [&](const Axis& axis) { return inputs[axis.input].shape()[axis.index]; };
  for (const auto& [first, other] : ties_) {
    if (size(first) == size(other)) continue;
    fail("the size '{}' is {} in input '{}' but {} in input '{}'; give them matching shapes",
         (*declared(first.input).type.shape)[first.index], size(first), declared(first.input).name,
         size(other), declared(other.input).name);
  }
}

}  // namespace burnish
