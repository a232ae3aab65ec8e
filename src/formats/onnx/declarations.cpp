#include "formats/onnx/declarations.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "formats/onnx/tensors.h"
#include "formats/raw_tensor.h"

namespace burnish::onnx {
namespace {

// `uses` is the number of sizes that have this name, over all inputs.
bool is_placeholder(std::string_view name, int uses) {
  constexpr std::string_view kWords[] = {"none", "null", "any", "dyn", "dynamic"};
  const std::string text = lowercase(name);
  return text.find_first_not_of("?*-_ 0123456789") == std::string::npos ||
         std::ranges::find(kWords, text) != std::end(kWords) ||
         (text.starts_with("unk") && uses > 1);
}

bool is_fixed(const DimensionProto& dimension) { return dimension.value.value_or(-1) >= 0; }

}  // namespace

std::string declared_type_text(const ValueInfoProto& info) {
  if (info.kind != "tensor") return std::string(info.kind.empty() ? "?" : info.kind);
  if (!info.shape) return element_type_name(info.elem_type) + "[...]";
  std::vector<std::string> sizes;
  for (const DimensionProto& dimension : *info.shape) {
    const std::string_view name = dimension.param.empty() ? "?" : dimension.param;
    sizes.push_back(is_fixed(dimension) ? cat("{}", *dimension.value) : std::string(name));
  }
  return cat("{}{}", element_type_name(info.elem_type), sizes);
}

InputTypes::InputTypes(const std::vector<ValueInfoProto>& inputs) {
  std::unordered_map<std::string_view, int> uses;
  // A name that one tensor has twice was not chosen with care: [batch,3,size,size] is fed any
  // image.
  std::unordered_set<std::string_view> repeated;
  for (const ValueInfoProto& input : inputs) {
    if (!input.shape) continue;
    std::unordered_set<std::string_view> own;
    for (const DimensionProto& dimension : *input.shape) {
      ++uses[dimension.param];
      if (!own.insert(dimension.param).second) repeated.insert(dimension.param);
    }
  }
  for (const auto& [name, count] : uses) {
    taken_.emplace(name);
    if (!repeated.contains(name) && !is_placeholder(name, count)) meaningful_.insert(name);
  }
}

Type InputTypes::declared(const ValueInfoProto& info) {
  if (info.kind.empty()) fail("it has no type; export the model again");
  if (info.kind != "tensor") unsupported("{} values", info.kind);
  Type type = {element_type(info.elem_type)};
  if (!info.shape) return type;
  check_rank(info.shape->size());

  Dims& dims = type.shape.emplace();
  Shape least;
  for (const DimensionProto& dimension : *info.shape) {
    least.push_back(is_fixed(dimension) ? *dimension.value : 1);
    if (is_fixed(dimension)) {
      dims.emplace_back(*dimension.value);
    } else if (meaningful_.contains(dimension.param)) {
      dims.push_back(Dim::symbol(dimension.param));
    } else {
      dims.push_back(new_symbol(info.name, dims.size()));
    }
  }
  element_count(least);  // Throws if no memory could hold the input.
  return type;
}

Type InputTypes::detached(std::string_view name, const Type& inferred) {
  if (inferred.is_sequence()) fail("'{}' is a sequence, so it cannot become an input", name);
  Type type = {inferred.dtype, inferred.shape};
  for (int axis = 0; axis < type.rank(); ++axis) {
    Dim& dim = (*type.shape)[axis];
    if (!dim.is_constant() && !dim.name()) dim = new_symbol(name, axis);
  }
  return type;
}

Dim InputTypes::new_symbol(std::string_view input, size_t axis) {
  std::string name = cat("{}_dim{}", input, axis);
  while (!taken_.insert(name).second) name += '_';
  return Dim::symbol(name);
}

}  // namespace burnish::onnx
