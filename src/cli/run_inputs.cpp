#include "cli/run_inputs.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "formats/shapes/stated.h"
#include "formats/tensor_file.h"
#include "optimize/words.h"
#include "runtime/inputs.h"

namespace burnish::cli {
namespace {

namespace fs = std::filesystem;

bool is_present(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error);
}

std::string first_sample(const std::string& path) {
  const std::vector<std::string> samples = sample_files(path);
  if (samples.size() > 1)
    complain("note", cat("running on the folder's first sample, {}", samples[0]));
  return samples[0];
}

std::vector<std::string> input_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const ValueId id : graph.inputs) names.push_back(graph[id].name);
  return names;
}

InputFile split_name(const Graph& graph, const std::string& item) {
  if (is_present(item)) return {.path = item};
  // An input's own name may hold the sign.
  for (const std::string& name : input_names(graph)) {
    if (item.starts_with(name + "=")) return {name, item.substr(name.size() + 1)};
  }
  const size_t sign = item.find('=');
  if (sign == std::string::npos) return {.path = item};
  return {item.substr(0, sign), item.substr(sign + 1)};
}

// The shapes that a raw file may have: any of a list, or any between two ends.
struct Allowed {
  std::vector<Shape> shapes;  // Their sizes may be open.
  bool is_range = false;
};

// What the user has stated for `input`, or else what the model declares.
Allowed allowed_shapes(const Graph& graph, const Value& input,
                       const std::vector<InputShapes>& stated) {
  const auto is_input = [&](ValueId id) { return graph[id].name == input.name; };
  const auto index = std::ranges::find_if(graph.inputs, is_input) - graph.inputs.begin();
  Allowed allowed;
  for (const TuningPoint& point : tuning_points(graph, stated)) {
    if (const std::optional<Shape>& shape = point.shapes[index]) allowed.shapes.push_back(*shape);
  }
  if (!allowed.shapes.empty()) {
    const std::vector<Shape> ends = {allowed.shapes.front(), allowed.shapes.back()};
    const auto spans = [&](const InputShapes& one) { return one.is_range && one.shapes == ends; };
    if (std::ranges::any_of(stated, spans)) allowed = {ends, true};
  }
  if (!input.type.shape) return allowed;

  const Dims& dims = *input.type.shape;
  if (allowed.shapes.empty()) allowed.shapes.emplace_back(dims.size(), kOpenSize);
  for (Shape& shape : allowed.shapes) {
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].is_constant()) shape[axis] = dims[axis].value();
    }
  }
  return allowed;
}

// `shape` with its one open size settled, if it has one. Nothing if no size gives `elements`.
std::optional<Shape> filled(Shape shape, int64_t elements) {
  if (const auto open = std::ranges::find(shape, kOpenSize); open != shape.end()) {
    *open = 1;
    *open = elements / std::max<int64_t>(element_count(shape), 1);
  }
  return element_count(shape) == elements ? std::optional(shape) : std::nullopt;
}

// The size of the file may settle one open dimension, or pick one of the allowed shapes.
Shape raw_shape(const Value& input, Allowed allowed, int64_t bytes) {
  const auto refuse = [&](std::string_view fault) {
    fail(
        "{} {} input '{}', which is {}; state its one shape with --input_shape, or use a .npy "
        "file, which records it",
        count_of(bytes, "byte"), fault, input.name, to_string(input.type));
  };
  const std::string wanted = join(allowed.shapes, allowed.is_range ? " to " : " or ");
  const auto width = static_cast<int64_t>(size_of(input.type.dtype));
  const int64_t elements = bytes / width;
  bool in_range = true;
  if (allowed.is_range) {
    Shape& low = allowed.shapes[0];
    const Shape high = allowed.shapes[1];
    in_range = std::ranges::count(low, kOpenSize) > 0 ||
               (element_count(low) <= elements && elements <= element_count(high));
    for (size_t axis = 0; axis < low.size(); ++axis) {
      if (low[axis] != high[axis]) low[axis] = kOpenSize;
    }
    allowed.shapes.pop_back();
  }

  const auto is_vague = [](const Shape& shape) { return std::ranges::count(shape, kOpenSize) > 1; };
  if (allowed.shapes.empty() || std::ranges::any_of(allowed.shapes, is_vague)) {
    refuse("cannot tell the shape of");
  }
  std::set<Shape> fitting;
  for (const Shape& shape : allowed.shapes) {
    if (const std::optional<Shape> whole = filled(shape, elements)) fitting.insert(*whole);
  }
  if (fitting.empty() || !in_range || bytes % width != 0) refuse(cat("cannot fill {} for", wanted));
  if (fitting.size() > 1) refuse(cat("could be {} for", join(fitting, " or ")));
  return *fitting.begin();
}

Tensor read_raw(const std::string& path, const Value& input, const Allowed& allowed) {
  const auto file = MappedFile::open(path);
  const std::string_view bytes = file->bytes();
  try {
    const bool is_bool = input.type.dtype == DType::kBool;
    Tensor tensor(is_bool ? DType::kUint8 : input.type.dtype,
                  raw_shape(input, allowed, std::ssize(bytes)));
    std::ranges::copy(bytes, static_cast<char*>(tensor.data()));
    return tensor;  // Bytes become bools later, where values other than 0 and 1 are refused.
  } catch (const Error&) {
    rethrow_with_context(path);
  }
}

// A tensor on its way to an input. A raw file is read only once its input is known.
struct Offer {
  std::string name;
  std::string path;
  std::optional<Tensor> tensor;
};

std::vector<Offer> read_offers(const Graph& graph, const InputFile& file) {
  const fs::path path = file.path;
  std::vector<Offer> offers;
  std::vector<std::string> names;
  if (lowercase(path.extension().string()) == ".bin") {
    offers.push_back({.path = file.path});
  } else {
    for (const NamedTensor& entry : read_tensors(file.path)) {
      offers.push_back({entry.name, file.path, entry.tensor});
      names.push_back(entry.name);
    }
  }
  if (are_placeholder_names(graph, names)) {
    for (Offer& offer : offers) offer.name.clear();
  }

  if (!file.name.empty()) {
    if (offers.size() != 1) std::erase_if(offers, [&](auto& o) { return o.name != file.name; });
    if (offers.empty()) fail("{}: holds no tensor named '{}'", file.path, file.name);
    offers[0].name = file.name;
  } else if (offers.size() == 1 && offers[0].name.empty()) {
    if (const std::string stem = path.stem(); find_input(graph, stem)) offers[0].name = stem;
  }
  return offers;
}

void name_the_rest(const Graph& graph, std::vector<Offer>& offers) {
  std::vector<std::string> left = input_names(graph);
  const std::string all = join(left, ", ");
  for (Offer& offer : offers) {
    if (offer.name.empty()) continue;
    const Value* input = find_input(graph, offer.name);
    if (!input) {
      fail("{}: the model has no input named '{}'; its inputs are: {}", offer.path, offer.name,
           all);
    }
    offer.name = input->name;
    if (std::erase(left, offer.name) == 0) {
      fail("{}: input '{}' is given twice; keep one", offer.path, offer.name);
    }
  }
  auto next = left.begin();
  for (Offer& offer : offers) {
    if (!offer.name.empty()) continue;
    if (next == left.end())
      fail("{}: is one too many; the model's inputs are: {}", offer.path, all);
    offer.name = *next++;
  }
}

}  // namespace

std::vector<InputFile> parse_input_files(const Graph& graph,
                                         const std::vector<std::string>& items) {
  std::vector<InputFile> files;
  for (const std::string& item : items) {
    if (const InputFile whole = split_name(graph, item); is_present(whole.path)) {
      files.push_back({whole.name, first_sample(whole.path)});
      continue;
    }
    std::istringstream list(item);
    for (std::string part; std::getline(list, part, ',');) {
      if (!part.empty()) files.push_back(split_name(graph, part));
    }
  }
  return files;
}

Sample read_example(const std::vector<std::string>& items) {
  Sample example;
  for (const InputFile& file : parse_input_files({}, items)) {
    const Sample sample = read_samples(file.path).at(0);
    for (size_t i = 0; i < sample.tensors.size(); ++i) {
      const std::string own = i < sample.names.size() ? sample.names[i] : "";
      const std::string name = file.name.empty() ? own : file.name;
      example.names.push_back(name.empty() ? cat("input_{}", example.tensors.size()) : name);
      example.tensors.push_back(sample.tensors[i]);
    }
  }
  return example;
}

Tensors read_inputs(const Graph& graph, const std::vector<InputFile>& files,
                    const std::vector<InputShapes>& stated) {
  std::vector<Offer> offers;
  for (const InputFile& file : files) {
    std::ranges::move(read_offers(graph, file), std::back_inserter(offers));
  }
  name_the_rest(graph, offers);

  TensorMap by_name;
  for (const Offer& offer : offers) {
    const Value& input = *find_input(graph, offer.name);
    by_name[offer.name] = offer.tensor
                              ? *offer.tensor
                              : read_raw(offer.path, input, allowed_shapes(graph, input, stated));
  }
  return conform_inputs(graph, by_name);
}

}  // namespace burnish::cli
