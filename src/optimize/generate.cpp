#include "optimize/generate.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "ir/elements.h"
#include "optimize/input_use.h"
#include "optimize/words.h"

namespace burnish {
namespace {

constexpr std::string_view kAskForData = "give the model real data (--test-data, or test_data=)";

struct Guess {
  int64_t length;
  int64_t image;
  int64_t batch = 1;
  // Whether each input's first open axis is the batch, as in a state of [layers, batch, hidden].
  bool batch_anywhere = false;
};

// 256 is for networks that halve an image more often than 224 allows.
constexpr Guess kGuesses[] = {{128, 224}, {64, 256}, {32, 128}, {16, 64},
                              {8, 32},    {4, 28},   {1, 1},    {128, 224, 1, true}};
constexpr int64_t kColors = 3;
constexpr int64_t kLargestVolume = 32;

bool mentions(std::string_view name, std::string_view word) {
  return has_part(lowercase(name), word);
}

int64_t usual_size(const Dims& shape, size_t axis, Guess guess) {
  const std::string name = shape[axis].name().value_or("");
  if (mentions(name, "batch")) return guess.batch;
  if (mentions(name, "seq") || mentions(name, "len")) return guess.length;
  if (mentions(name, "channel")) return kColors;
  const bool is_first_open = std::ranges::all_of(std::span(shape).first(axis), &Dim::is_constant);
  if (axis == 0 || (guess.batch_anywhere && is_first_open)) return guess.batch;
  if (shape.size() < 4) return guess.length;

  const bool channels_last = shape.back().is_constant() && shape.back().value() <= kColors + 1;
  if (axis == 1 && !channels_last) return kColors;
  return shape.size() == 4 ? guess.image : std::min(guess.image, kLargestVolume);
}

enum class Fill : uint8_t { kFloats, kIndices, kMask, kOnes, kBytes, kCounts };

struct Input {
  std::string name;
  DType dtype;
  Dims dims;
  InputUse use;
  Shape stated;  // Empty, or a size for each axis, which may be open.
  Fill fill = Fill::kFloats;
};

Fill choose_fill(const Input& input, const std::vector<Input>& all) {
  if (input.use.table_rows) return Fill::kIndices;
  if (input.use.decides_shapes) return Fill::kOnes;
  if (input.dtype == DType::kBool || mentions(input.name, "mask")) return Fill::kMask;
  if (is_float(input.dtype)) return Fill::kFloats;
  const bool beside_tokens = std::ranges::any_of(
      all, [&](const Input& other) { return other.use.table_rows && other.dims == input.dims; });
  if (beside_tokens) return Fill::kMask;
  return size_of(input.dtype) == 1 ? Fill::kBytes : Fill::kCounts;
}

std::vector<Input> study_inputs(const Graph& graph, const StatedShapes& shapes) {
  std::vector<Input> inputs;
  for (const ValueId id : graph.inputs) {
    const Value& value = graph[id];
    const std::optional<Shape> stated = shapes.empty() ? std::nullopt : shapes[inputs.size()];
    if (!value.type.shape && !stated) {
      fail("no data can be generated for input '{}', whose rank is unknown; state its shape, or {}",
           value.name, kAskForData);
    }
    Dims dims = value.type.shape.value_or(Dims());
    while (stated && dims.size() < stated->size()) dims.push_back(Dim::unknown());
    inputs.push_back(
        {value.name, value.type.dtype, dims, find_use(graph, id), stated.value_or(Shape())});
  }
  for (Input& input : inputs) input.fill = choose_fill(input, inputs);
  return inputs;
}

// A number for each open size. Inputs that share a symbol get the same one.
class Sizes {
 public:
  Sizes(const std::vector<Input>& inputs, Guess guess) {
    for (const Input& input : inputs) {
      for (size_t axis = 0; axis < input.stated.size(); ++axis) {
        if (input.stated[axis] != kOpenSize) assume(input, axis, input.stated[axis]);
      }
    }
    stated_ = assumed_.size();
    for (const Input& input : inputs) {
      for (const auto& [axis, size] : input.use.sizes) assume(input, axis, size);
    }
    for (const Input& input : inputs) {
      for (size_t axis = 0; axis < input.dims.size(); ++axis) {
        assume(input, axis, usual_size(input.dims, axis, guess));
      }
    }
  }

  Shape resolve(const Dims& dims) const {
    Shape shape;
    for (const Dim& dim : dims) shape.push_back(dim.is_constant() ? dim.value() : find(dim)->size);
    return shape;
  }

  // Of those that the user did not state, such as "batch=1, length=128".
  std::string describe() const {
    std::vector<std::string> parts;
    for (const Assumed& entry : std::span(assumed_).subspan(stated_)) {
      parts.push_back(cat("{}={}", entry.name, entry.size));
    }
    return join(parts, ", ");
  }

 private:
  struct Assumed {
    Dim dim;
    std::string name;
    int64_t size;
  };

  const Assumed* find(const Dim& dim) const {
    const auto entry = std::ranges::find(assumed_, dim, &Assumed::dim);
    return entry == assumed_.end() ? nullptr : &*entry;
  }

  void assume(const Input& input, size_t axis, int64_t size) {
    if (axis >= input.dims.size()) return;
    const Dim& dim = input.dims[axis];
    if (dim.is_constant() || find(dim)) return;
    assumed_.push_back({dim, dim.name().value_or(cat("{}[{}]", input.name, axis)), size});
  }

  std::vector<Assumed> assumed_;
  size_t stated_ = 0;  // The first so many.
};

// Draws from the engine's bits alone, since the standard distributions differ between libraries.
class Sampler {
 public:
  explicit Sampler(bool positive) : positive_(positive) {}

  Tensor make(const Input& input, const Shape& shape, bool padded) {
    Tensor tensor(DType::kFloat64, shape);
    const int64_t row = shape.empty() ? 1 : shape.back();
    const int64_t kept = padded ? row - row / 4 : row;
    int64_t position = 0;
    for (double& element : tensor.values<double>()) element = draw(input, position++ % row < kept);
    return converted(tensor, input.dtype);
  }

 private:
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double below(int64_t limit) { return std::floor(uniform() * static_cast<double>(limit)); }

  double draw(const Input& input, bool kept) {
    switch (input.fill) {
      case Fill::kFloats:
        return positive_ ? 0.1 + 0.8 * uniform() : 2 * uniform() - 1;
      case Fill::kIndices:
        return below(input.use.table_rows.value_or(1));
      case Fill::kMask:
        return kept ? 1 : 0;
      case Fill::kBytes:
        return below(256) - (input.dtype == DType::kInt8 ? 128 : 0);
      case Fill::kCounts:
        return 1 + below(4);  // Never zero, as it may be a divisor.
      case Fill::kOnes:
        break;
    }
    return 1;
  }

  bool positive_;
  std::mt19937_64 engine_;
};

std::vector<Tensors> make_samples(const std::vector<Input>& inputs, const Sizes& sizes, int count,
                                  bool positive) {
  Sampler sampler(positive);
  std::vector<Tensors> samples(count);
  for (int i = 0; i < count; ++i) {
    for (const Input& input : inputs) {
      samples[i].push_back(sampler.make(input, sizes.resolve(input.dims), i > 0));
    }
  }
  return samples;
}

// Throws if the model refuses a sample.
GeneratedData run_all(Session& session, std::vector<Tensors> samples) {
  GeneratedData data = {std::move(samples)};
  for (const Tensors& sample : data.samples) {
    const std::span<const Tensor> outputs = session.run(sample);
    data.answers.emplace_back(outputs.begin(), outputs.end());
  }
  return data;
}

bool gives_nan(const GeneratedData& data) {
  return std::ranges::any_of(
      data.answers, [](const Tensors& outputs) { return std::ranges::any_of(outputs, has_nan); });
}

// A rewrite that takes an open size for 1 would pass at the usual sizes.
void vary_last_sample(Session& session, std::vector<Input> inputs, Guess guess, bool positive,
                      GeneratedData& data) {
  for (Input& input : inputs) input.stated.clear();
  const Sizes sizes(inputs, {guess.length / 4 + 1, guess.image, 2, guess.batch_anywhere});
  if (sizes.describe().empty()) return;
  try {
    const auto count = static_cast<int>(data.samples.size());
    GeneratedData varied = run_all(session, {make_samples(inputs, sizes, count, positive).back()});
    if (gives_nan(varied)) return;
    data.samples.back() = std::move(varied.samples[0]);
    data.answers.back() = std::move(varied.answers[0]);
  } catch (const Error&) {
    // Many exports declare a size open and then work for only one value.
  }
}

GeneratedData generate_at(Session& session, const std::vector<Input>& inputs, Guess guess,
                          int count) {
  const Sizes sizes(inputs, guess);
  GeneratedData data = run_all(session, make_samples(inputs, sizes, count, false));
  bool positive = false;
  if (gives_nan(data)) {
    // Logarithms and roots want positive numbers.
    GeneratedData other = run_all(session, make_samples(inputs, sizes, count, true));
    positive = !gives_nan(other);
    if (positive) data = std::move(other);
  }
  if (count > 2) vary_last_sample(session, inputs, guess, positive, data);
  if (const std::string assumed = sizes.describe(); !assumed.empty()) {
    data.warning =
        cat("assumed {} for the open dimensions; give data or shapes to use other sizes", assumed);
  }
  return data;
}

std::string describe_stated(const std::vector<Input>& inputs) {
  std::vector<std::string> parts;
  for (const Input& input : inputs) {
    if (!input.stated.empty()) parts.push_back(cat("{} {}", input.name, input.stated));
  }
  return parts.empty() ? "" : " at the stated " + join(parts, ", ");
}

GeneratedData search_sizes(Session& session, int count, const StatedShapes& shapes) {
  const std::vector<Input> inputs = study_inputs(session.program().graph(), shapes);
  std::optional<std::string> tried;
  std::string first_failure;
  for (const Guess guess : kGuesses) {
    const std::string assumed = Sizes(inputs, guess).describe();
    if (std::exchange(tried, assumed) == assumed) continue;
    try {
      return generate_at(session, inputs, guess, count);
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      if (!first_failure.empty()) continue;
      first_failure = cat("{}: {}", assumed.empty() ? "" : " with " + assumed, error.what());
    }
  }
  fail("the model fails on generated data{}{}; {}", describe_stated(inputs), first_failure,
       kAskForData);
}

}  // namespace

GeneratedData generate_data(Session& session, int count, const TuningPoint& point) {
  try {
    return search_sizes(session, count, point.shapes);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    if (!point.rounded) throw;
  }
  return search_sizes(session, count, *point.rounded);
}

}  // namespace burnish
