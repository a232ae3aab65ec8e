#include "formats/tensorflow/proto.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/error.h"
#include "formats/raw_tensor.h"
#include "formats/wire.h"

namespace burnish::tensorflow {
namespace {

// The fields of an AttrValue. A list has the same, but for its functions.
enum AttrField : uint8_t {
  kList = 1,
  kText = 2,
  kInteger = 3,
  kReal = 4,
  kFlag = 5,
  kType = 6,
  kShape = 7,
  kTensorValue = 8,
  kListedFunction = 9,
  kFunction = 10,
};

// A reference to a variable has the number of its element type, plus this.
constexpr int64_t kReference = 100;

// A tensor that repeats its last element takes a few bytes in the file, whatever its size.
constexpr int64_t kMaxRepeatedBytes = int64_t{1} << 31;

using enum DType;

// Quantized integers are plain ones, whose range travels in other tensors.
constexpr std::pair<int64_t, DType> kTypes[] = {
    {1, kFloat32}, {2, kFloat64}, {3, kInt32},   {4, kUint8},    {5, kInt16},   {6, kInt8},
    {9, kInt64},   {10, kBool},   {11, kInt8},   {12, kUint8},   {13, kInt32},  {14, kBFloat16},
    {15, kInt16},  {17, kUint16}, {16, kUint16}, {19, kFloat16}, {22, kUint32}, {23, kUint64}};

std::optional<DType> find_element_type(int64_t data_type) {
  for (const auto& [number, dtype] : kTypes) {
    if (number == data_type % kReference) return dtype;
  }
  return std::nullopt;
}

std::string_view value_of(const NodeDef& node, std::string_view attribute) {
  for (const auto& [name, value] : node.attributes) {
    if (name == attribute) return value;
  }
  return {};
}

// The AttrValue, or the list that it holds.
std::string_view elements_of(const NodeDef& node, std::string_view attribute) {
  const std::string_view value = value_of(node, attribute);
  const std::vector<std::string_view> lists = find_all(value, kList);
  return lists.empty() ? value : lists.back();
}

Ints find_integers(std::string_view message, uint32_t number) {
  Ints values;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == number) field.append_integers(values);
  });
  return values;
}

// The elements that a TensorProto lists one by one, as bytes.
std::string listed_elements(std::string_view message, DType dtype) {
  std::string bytes;
  Ints integers;
  for_each_field(message, [&](const Field& field) {
    constexpr uint32_t kIntegerLists[] = {7, 10, 11, 13, 16, 17};
    if (field.number() == 5) bytes += field.fixed_elements(Field::kFixed32);
    if (field.number() == 6) bytes += field.fixed_elements(Field::kFixed64);
    if (std::ranges::count(kIntegerLists, field.number()) > 0) field.append_integers(integers);
  });
  for (const int64_t& value : integers) {
    bytes.append(reinterpret_cast<const char*>(&value), size_of(dtype));
  }
  return bytes;
}

NodeDef parse_node(std::string_view message) {
  NodeDef node;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) node.name = field.text();
    if (field.number() == 2) node.op = field.text();
    if (field.number() == 3) node.sources.push_back(field.text());
    if (field.number() == 5) {
      node.attributes.emplace_back(find_bytes(field.bytes(), 1), find_bytes(field.bytes(), 2));
    }
  });
  if (node.name.empty() || node.op.empty()) fail("a node has no name or no operator");
  return node;
}

FunctionDef parse_function(std::string_view message) {
  const std::string_view signature = find_bytes(message, 1);
  FunctionDef function = {find_text(signature, 1)};
  for (const std::string_view argument : find_all(signature, 2)) {
    function.arguments.push_back(find_text(argument, 1));
  }
  std::map<std::string_view, std::string_view> returned;
  for (const std::string_view entry : find_all(message, 4)) {
    returned[find_text(entry, 1)] = find_text(entry, 2);
  }
  for (const std::string_view result : find_all(signature, 3)) {
    function.results.push_back(returned[find_text(result, 1)]);
  }
  for (const std::string_view entry : find_all(message, 6)) {
    function.effects.push_back(find_text(entry, 2));
  }
  for (const std::string_view node : find_all(message, 3)) {
    function.nodes.push_back(parse_node(node));
  }
  return function;
}

}  // namespace

DType element_type(int64_t data_type) {
  const std::optional<DType> dtype = find_element_type(data_type);
  if (!dtype) unsupported("{} values", element_type_name(data_type));
  return *dtype;
}

int64_t data_type_of(DType dtype) {
  return std::ranges::find(kTypes, dtype, &std::pair<int64_t, DType>::second)->first;
}

std::string element_type_name(int64_t data_type) {
  constexpr std::pair<int64_t, std::string_view> kOthers[] = {
      {7, "string"}, {8, "complex64"}, {18, "complex128"}, {20, "resource"}, {21, "variant"}};
  if (const std::optional<DType> dtype = find_element_type(data_type)) return cat("{}", *dtype);
  for (const auto& [number, name] : kOthers) {
    if (number == data_type % kReference) return std::string(name);
  }
  return cat("type {}", data_type);
}

PartialShape parse_shape(std::string_view message) {
  if (find_integer(message, 3) != 0) return std::nullopt;
  Shape shape;
  for (const std::string_view dim : find_all(message, 2)) {
    shape.push_back(std::max<int64_t>(find_integer(dim, 1), -1));
  }
  check_rank(shape.size());
  return shape;
}

Tensor parse_tensor(std::string_view message, const std::shared_ptr<const void>& owner) {
  const DType dtype = element_type(find_integer(message, 1));
  Shape shape = parse_shape(find_bytes(message, 2)).value_or(Shape());
  if (const std::string_view content = find_bytes(message, 4); !content.empty()) {
    return tensor_from_bytes(dtype, std::move(shape), content, owner);
  }
  const std::string bytes = listed_elements(message, dtype);
  const size_t width = size_of(dtype);
  const size_t needed = element_count(shape) * width;
  if (bytes.size() >= needed) return tensor_from_bytes(dtype, std::move(shape), bytes);
  if (needed > kMaxRepeatedBytes) unsupported("constants that repeat a value over 2 GiB");
  const auto count = static_cast<int64_t>(bytes.size() / width);
  const Tensor given = tensor_from_bytes(dtype, {count}, bytes);
  Tensor tensor(dtype, std::move(shape));
  if (count == 0) return tensor;
  auto* elements = static_cast<char*>(tensor.data());
  std::memcpy(elements, given.data(), bytes.size());
  // Zeros are there already, and take no memory until they are written to.
  if (bytes.find_first_not_of('\0', bytes.size() - width) == std::string::npos) return tensor;
  for (size_t i = bytes.size(); i < needed; ++i) elements[i] = elements[i - width];
  return tensor;
}

std::vector<std::string_view> parse_strings(std::string_view message) {
  return find_all(message, 8);
}

std::string_view find_bytes(std::string_view message, uint32_t number) {
  const std::vector<std::string_view> all = find_all(message, number);
  return all.empty() ? std::string_view() : all.back();
}

std::string_view find_text(std::string_view message, uint32_t number) {
  const std::string_view text = find_bytes(message, number);
  if (!is_utf8(text)) fail("a name is not valid UTF-8");
  return text;
}

int64_t find_integer(std::string_view message, uint32_t number) {
  const Ints all = find_integers(message, number);
  return all.empty() ? 0 : all.back();
}

std::vector<std::string_view> find_all(std::string_view message, uint32_t number) {
  std::vector<std::string_view> values;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == number) values.push_back(field.bytes());
  });
  return values;
}

bool NodeDef::has(std::string_view attribute) const { return !value_of(*this, attribute).empty(); }

int64_t NodeDef::integer(std::string_view attribute, int64_t fallback) const {
  return has(attribute) ? find_integer(value_of(*this, attribute), kInteger) : fallback;
}

float NodeDef::real(std::string_view attribute, float fallback) const {
  for_each_field(value_of(*this, attribute), [&](const Field& field) {
    if (field.number() == kReal) fallback = field.real();
  });
  return fallback;
}

bool NodeDef::flag(std::string_view attribute, bool fallback) const {
  return has(attribute) ? find_integer(value_of(*this, attribute), kFlag) != 0 : fallback;
}

std::string_view NodeDef::text(std::string_view attribute, std::string_view fallback) const {
  return has(attribute) ? find_text(value_of(*this, attribute), kText) : fallback;
}

Ints NodeDef::ints(std::string_view attribute) const {
  return find_integers(elements_of(*this, attribute), kInteger);
}

Ints NodeDef::data_types(std::string_view attribute) const {
  return find_integers(elements_of(*this, attribute), kType);
}

DType NodeDef::dtype(std::string_view attribute, DType fallback) const {
  const Ints types = data_types(attribute);
  return types.empty() ? fallback : element_type(types[0]);
}

std::vector<PartialShape> NodeDef::shapes(std::string_view attribute) const {
  std::vector<PartialShape> shapes;
  for (const std::string_view shape : find_all(elements_of(*this, attribute), kShape)) {
    shapes.push_back(parse_shape(shape));
  }
  return shapes;
}

std::vector<std::string_view> NodeDef::functions(std::string_view attribute) const {
  const std::string_view value = value_of(*this, attribute);
  std::vector<std::string_view> names = find_all(value, kFunction);
  if (names.empty()) names = find_all(find_bytes(value, kList), kListedFunction);
  for (std::string_view& name : names) name = find_text(name, 1);
  return names;
}

std::string_view NodeDef::tensor(std::string_view attribute) const {
  return find_bytes(value_of(*this, attribute), kTensorValue);
}

GraphDef parse_graph_def(std::string_view message) {
  GraphDef graph;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) graph.nodes.push_back(parse_node(field.bytes()));
    if (field.number() == 4) graph.producer = find_integer(field.bytes(), 1);
    if (field.number() != 2) return;
    for (const std::string_view function : find_all(field.bytes(), 1)) {
      graph.functions.push_back(parse_function(function));
    }
  });
  return graph;
}

}  // namespace burnish::tensorflow
