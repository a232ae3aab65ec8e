#include "cli/run_inputs.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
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

std::vector<std::string> input_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const ValueId id : graph.inputs) names.push_back(graph[id].name);
  return names;
}

const Value* find_input(const Graph& graph, std::string_view name) {
  for (const ValueId id : graph.inputs) {
    if (graph[id].name == name) return &graph[id];
  }
  return nullptr;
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

// The size of the file settles one open dimension. Of two, the first is taken for a batch of 1.
Shape raw_shape(const Value& input, int64_t bytes) {
  const auto refuse = [&](std::string_view fault) {
    fail("{} {} input '{}', which is {}; use a .npy file, which records its shape",
         count_of(bytes, "byte"), fault, input.name, to_string(input.type));
  };
  Shape shape;
  std::vector<size_t> open;
  for (const Dim& dim : input.type.shape.value_or(Dims())) {
    if (!dim.is_constant()) open.push_back(shape.size());
    shape.push_back(dim.is_constant() ? dim.value() : 1);
  }
  if (!input.type.shape || open.size() > 2 || (open.size() == 2 && open[0] != 0)) {
    refuse("cannot tell the shape of");
  }
  const auto byte_size = [&] {
    return element_count(shape) * static_cast<int64_t>(size_of(input.type.dtype));
  };
  if (!open.empty() && byte_size() > 0) shape[open.back()] = bytes / byte_size();
  if (byte_size() != bytes) refuse("cannot fill");
  return shape;
}

Tensor read_raw(const std::string& path, const Value& input) {
  const auto file = MappedFile::open(path);
  const std::string_view bytes = file->bytes();
  try {
    const bool is_bool = input.type.dtype == DType::kBool;
    Tensor tensor(is_bool ? DType::kUint8 : input.type.dtype, raw_shape(input, std::ssize(bytes)));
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
  for (const Offer& offer : offers) {
    if (offer.name.empty()) continue;
    if (!find_input(graph, offer.name)) {
      fail("{}: the model has no input named '{}'; its inputs are: {}", offer.path, offer.name,
           all);
    }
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
      files.push_back(whole);
      continue;
    }
    std::istringstream list(item);
    for (std::string part; std::getline(list, part, ',');) {
      if (!part.empty()) files.push_back(split_name(graph, part));
    }
  }
  return files;
}

Tensors read_inputs(const Graph& graph, const std::vector<InputFile>& files) {
  std::vector<Offer> offers;
  for (const InputFile& file : files) {
    std::ranges::move(read_offers(graph, file), std::back_inserter(offers));
  }
  name_the_rest(graph, offers);

  TensorMap by_name;
  for (const Offer& offer : offers) {
    by_name[offer.name] =
        offer.tensor ? *offer.tensor : read_raw(offer.path, *find_input(graph, offer.name));
  }
  return conform_inputs(graph, by_name);
}

}  // namespace burnish::cli
