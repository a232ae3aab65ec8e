#include "optimize/samples.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "formats/tensor_file.h"
#include "ir/elements.h"
#include "optimize/words.h"
#include "runtime/inputs.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

Sample read_sample(const std::string& path) {
  Sample sample = {.label = path};
  for (NamedTensor& entry : read_tensors(path)) {
    if (!entry.name.empty()) sample.names.push_back(std::move(entry.name));
    sample.tensors.push_back(std::move(entry.tensor));
  }
  return sample;
}

Tensors conform_sample(const Graph& graph, const Sample& sample) {
  if (sample.names.empty() || are_placeholder_names(graph, sample.names)) {
    return conform_inputs(graph, sample.tensors);
  }
  if (sample.names.size() != sample.tensors.size()) {
    fail("has {} for {}; name each tensor or none", count_of(std::ssize(sample.names), "name"),
         count_of(std::ssize(sample.tensors), "tensor"));
  }
  TensorMap by_name;
  for (size_t i = 0; i < sample.names.size(); ++i) {
    if (!by_name.emplace(sample.names[i], sample.tensors[i]).second) {
      fail("has two tensors named '{}'; keep one", sample.names[i]);
    }
  }
  return conform_inputs(graph, by_name);
}

}  // namespace

bool is_sample_file(const std::string& name) {
  const fs::path path = name;
  const std::string extension = lowercase(path.extension().string());
  // Archives made on macOS leave a hidden "._name.npz" beside each file.
  const bool hidden = path.filename().string().starts_with('.');
  return !hidden && (extension == ".npz" || extension == ".npy");
}

std::vector<std::string> sample_files(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};

  std::vector<std::string> files;
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    if (is_sample_file(entry->path())) files.push_back(entry->path().string());
  }
  if (error) fail("{}: cannot be read: {}", path, error.message());
  if (files.empty()) fail("{}: holds no .npz or .npy file; save one there for each sample", path);
  std::ranges::sort(files);
  return files;
}

std::vector<Sample> read_samples(const std::string& path) {
  std::vector<Sample> samples;
  for (const std::string& file : sample_files(path)) samples.push_back(read_sample(file));
  return samples;
}

SampleStream stream_samples(const std::string& path) {
  return [files = sample_files(path), next = size_t{0}]() mutable {
    return next < files.size() ? std::optional(read_sample(files[next++])) : std::nullopt;
  };
}

SampleStream stream_samples(std::vector<Sample> samples) {
  return [samples = std::move(samples), next = size_t{0}]() mutable {
    return next < samples.size() ? std::optional(samples[next++]) : std::nullopt;
  };
}

bool are_placeholder_names(const Graph& graph, std::span<const std::string> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != cat("arr_{}", i)) return false;
  }
  return std::ranges::none_of(graph.inputs,
                              [&](ValueId id) { return graph[id].name.starts_with("arr_"); });
}

std::string label_of(const Sample& sample, size_t index) {
  return sample.label.empty() ? cat("test_data[{}]", index) : sample.label;
}

std::vector<Tensors> conform_samples(const Graph& graph, std::span<const Sample> samples) {
  std::vector<Tensors> conformed;
  for (size_t i = 0; i < samples.size(); ++i) {
    try {
      conformed.push_back(conform_sample(graph, samples[i]));
    } catch (const Error&) {
      rethrow_with_context(label_of(samples[i], i));
    }
  }
  return conformed;
}

std::vector<Tensors> distinct_shapes(std::span<const Tensors> samples, size_t limit) {
  std::map<std::pair<int64_t, std::vector<Shape>>, const Tensors*> by_size;
  for (const Tensors& sample : samples) {
    int64_t size = 0;
    std::vector<Shape> shapes;
    for (const Tensor& tensor : sample) {
      size += tensor.size();
      shapes.push_back(tensor.shape());
    }
    by_size.try_emplace({size, std::move(shapes)}, &sample);
  }
  const size_t count = std::min(limit, by_size.size());
  std::vector<Tensors> chosen;
  for (size_t i = 0; i < count; ++i) {
    const size_t place = i * (by_size.size() - 1) / std::max<size_t>(count - 1, 1);
    chosen.push_back(*std::next(by_size.begin(), static_cast<ptrdiff_t>(place))->second);
  }
  return chosen;
}

bool has_nan(const Tensor& tensor) {
  return is_float(tensor.dtype()) &&
         std::ranges::any_of(to_doubles(tensor), [](double value) { return std::isnan(value); });
}

std::string describe_inputs(const Graph& graph, const Tensors& sample) {
  std::vector<std::string> inputs;
  for (size_t i = 0; i < sample.size(); ++i) {
    inputs.push_back(
        cat("{} {}{}", graph[graph.inputs[i]].name, sample[i].dtype(), sample[i].shape()));
  }
  return inputs.empty() ? "no inputs" : join(inputs, ", ");
}

}  // namespace burnish
