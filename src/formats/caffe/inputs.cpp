#include "formats/caffe/inputs.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/raw_tensor.h"
#include "formats/shapes/names.h"
#include "formats/shapes/stated.h"

namespace burnish::caffe {
namespace {

// From the most open to the least. What the user varies is open in all.
enum class Openness : uint8_t { kBatchAndImage, kBatch, kNeeded };

// Names that match no input are for the job to refuse, in its own words.
std::vector<std::vector<Shape>> shapes_by_input(const Selection& selection,
                                                const std::vector<InputShapes>& given) {
  Graph names;
  for (const Selection::Port& input : selection.inputs) names.add_input(input.name, {});
  std::vector<std::vector<Shape>> shapes(selection.inputs.size());
  for (const InputShapes& one : given) {
    try {
      std::ranges::copy(one.shapes, std::back_inserter(shapes[find_inputs(names, {&one, 1})[0]]));
    } catch (const Error&) {
      continue;
    }
  }
  return shapes;
}

// Shape rules count on sizes that a tensor can have.
Dims checked_dims(Shape declared) {
  if (!declared.empty() && declared[0] == kOpenSize) declared[0] = 1;
  check_rank(declared.size());
  element_count(declared);
  return to_dims(declared);
}

// For a blob inside the net, what the layers before it make of the declared inputs.
std::optional<Shape> declared_shape(BlobId blob, const Supply& supply) {
  const Net& net = supply.net;
  if (net.layers[net.blobs[blob].layer].is_fed()) return net.blobs[blob].declared;
  const Selection before = select_between(net, {}, {{"", blob}});
  std::vector<Dims> shapes;
  for (const Selection::Port& input : before.inputs) {
    const std::optional<Shape>& shape = net.blobs[input.blob].declared;
    if (!shape) return std::nullopt;
    shapes.push_back(checked_dims(*shape));
  }
  const Built built = build_graph(before, shapes, {net, supply.weights, true});
  if (!built.unsupported.empty()) return std::nullopt;
  return built.graph[built.graph.outputs[0].value].type.static_shape();
}

void settle(InputSizes& input, const std::vector<Shape>& given) {
  if (given.empty() && !input.declared) {
    fail(
        "nothing tells the shape of the input '{}'; use a deploy prototxt that declares it, give "
        "test data, or state it as in --input_shape='{}:1,3,224,224'",
        input.name, input.name);
  }
  Shape& usual = input.usual = given.empty() ? *input.declared : given[0];
  check_rank(usual.size());
  const bool has_declared = input.declared && input.declared->size() == usual.size();
  for (size_t axis = 0; axis < usual.size(); ++axis) {
    const auto differs = [&](const Shape& shape) {
      return shape.size() == usual.size() && shape[axis] != usual[axis];
    };
    input.varies.push_back(usual[axis] == kOpenSize || std::ranges::any_of(given, differs));
    if (usual[axis] == kOpenSize && has_declared) usual[axis] = (*input.declared)[axis];
    if (usual[axis] == kOpenSize && axis == 0) usual[axis] = 1;
    if (usual[axis] < 1) {
      fail("the input '{}' has the shape {}; give it positive sizes", input.name, usual);
    }
  }
  element_count(usual);
}

std::string axis_name(size_t axis, size_t rank) {
  constexpr std::string_view kLast[] = {"width", "height", "depth"};
  if (axis < 2) return axis == 0 ? "batch" : "channels";
  return rank - axis <= std::size(kLast) ? std::string(kLast[rank - axis - 1])
                                         : cat("size_{}", axis);
}

// Sizes of one name must agree, so only the first input has plain names.
Dims open_dims(const InputSizes& input, Openness openness, bool is_first) {
  Dims dims = to_dims(input.usual);
  for (size_t axis = 0; axis < dims.size() && !input.is_pinned; ++axis) {
    const bool is_image = axis >= 2 && dims.size() >= 4;
    if (input.varies[axis] || (axis == 0 && openness <= Openness::kBatch) ||
        (is_image && openness == Openness::kBatchAndImage)) {
      dims[axis] = Dim::symbol((is_first ? "" : input.name + "_") + axis_name(axis, dims.size()));
    }
  }
  return dims;
}

}  // namespace

std::vector<InputSizes> find_input_sizes(const Selection& selection, const Supply& supply,
                                         const std::vector<InputShapes>& given) {
  const std::vector<std::vector<Shape>> shapes = shapes_by_input(selection, given);
  std::vector<InputSizes> inputs;
  for (const Selection::Port& port : selection.inputs) {
    const std::vector<Shape>& own = shapes[inputs.size()];
    inputs.push_back({.name = port.name,
                      .declared = declared_shape(port.blob, supply),
                      .is_pinned = own.empty() && !given.empty()});
    settle(inputs.back(), own);
  }
  return inputs;
}

Built build_usual(const Selection& selection, const std::vector<InputSizes>& inputs,
                  const Supply& supply) {
  std::vector<Dims> usual;
  std::vector<Shape> declared;
  std::vector<std::string> changes;
  for (const InputSizes& input : inputs) {
    usual.push_back(to_dims(input.usual));
    declared.push_back(input.declared.value_or(input.usual));
    if (input.usual == declared.back()) continue;
    changes.push_back(
        cat("'{}' as {}, where it declares {}", input.name, input.usual, declared.back()));
  }
  try {
    return build_graph(selection, usual, supply);
  } catch (const Error& error) {
    if (changes.empty()) throw;
    // This throws in turn if the fault is not the shapes'. An open size is the one that was tried.
    std::vector<Dims> own;
    for (const Shape& shape : declared) {
      const bool is_open = std::ranges::count(shape, kOpenSize) > 0;
      own.push_back(is_open ? usual[own.size()] : checked_dims(shape));
    }
    build_graph(selection, own, supply);
    const std::string_view fault = error.what();
    fail("the net cannot take {} ({}); give data of a shape that suits it", join(changes, " and "),
         fault.substr(0, fault.rfind("; ")));
  }
}

std::optional<Built> build_open(const Selection& selection, const std::vector<InputSizes>& inputs,
                                const Supply& supply) {
  for (const Openness openness : {Openness::kBatchAndImage, Openness::kBatch, Openness::kNeeded}) {
    std::vector<Dims> shapes;
    for (const InputSizes& input : inputs)
      shapes.push_back(open_dims(input, openness, shapes.empty()));
    try {
      Built built = build_graph(selection, shapes, supply);
      if (built.unsupported.empty()) return built;
    } catch (const Error&) {
      continue;  // The net takes the usual shapes, so it is the open sizes that a layer refuses.
    }
  }
  return std::nullopt;
}

}  // namespace burnish::caffe
