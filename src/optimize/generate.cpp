#include "optimize/generate.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <utility>

#include "base/error.h"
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
};

// 256 is for networks that halve an image more often than 224 allows.
constexpr Guess kGuesses[] = {{128, 224}, {64, 256}, {32, 128}, {16, 64}, {8, 32}, {4, 28}, {1, 1}};
constexpr int64_t kColors = 3;
constexpr int64_t kLargestVolume = 32;

bool mentions(std::string_view name, std::string_view word) {
  return lowercase(name).find(word) != std::string::npos;
}

int64_t usual_size(const Dims& shape, size_t axis, Guess guess) {
  const std::string name = shape[axis].name().value_or("");
  if (mentions(name, "batch")) return guess.batch;
  if (mentions(name, "seq") || mentions(name, "len")) return guess.length;
  if (mentions(name, "channel")) return kColors;
  if (axis == 0) return guess.batch;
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

std::vector<Input> study_inputs(const Graph& graph) {
  std::vector<Input> inputs;
  for (const ValueId id : graph.inputs) {
    const Value& value = graph[id];
    if (!value.type.shape) {
      fail("no data can be generated for input '{}', whose rank is unknown; {}", value.name,
           kAskForData);
    }
    inputs.push_back({value.name, value.type.dtype, *value.type.shape, find_use(graph, id)});
  }
  for (Input& input : inputs) input.fill = choose_fill(input, inputs);
  return inputs;
}

// A number for each open size. Inputs that share a symbol get the same one.
class Sizes {
 public:
  Sizes(const std::vector<Input>& inputs, Guess guess) {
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

  // Such as "batch=1, length=128".
  std::string describe() const {
    std::vector<std::string> parts;
    parts.reserve(assumed_.size());
    for (const Assumed& entry : assumed_) parts.push_back(cat("{}={}", entry.name, entry.size));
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

// Runs every sample, so it throws if the model refuses one.
bool gives_nan(Session& session, const std::vector<Tensors>& samples) {
  bool found = false;
  for (const Tensors& sample : samples) found |= std::ranges::any_of(session.run(sample), has_nan);
  return found;
}

// A rewrite that takes an open size for 1 would pass at the usual sizes.
void vary_last_sample(Session& session, const std::vector<Input>& inputs, Guess guess,
                      bool positive, std::vector<Tensors>& samples) {
  const Sizes sizes(inputs, {guess.length / 4 + 1, guess.image, 2});
  Tensors varied = make_samples(inputs, sizes, static_cast<int>(samples.size()), positive).back();
  try {
    if (!gives_nan(session, {varied})) samples.back() = std::move(varied);
  } catch (const Error&) {
    // Many exports declare a size open and then work for only one value.
  }
}

GeneratedData generate_at(Session& session, const std::vector<Input>& inputs, Guess guess,
                          int count) {
  const Sizes sizes(inputs, guess);
  const auto draw = [&](bool positive) { return make_samples(inputs, sizes, count, positive); };
  // Logarithms and roots want positive numbers.
  const bool positive = gives_nan(session, draw(false)) && !gives_nan(session, draw(true));
  GeneratedData data = {draw(positive)};
  if (count > 2) vary_last_sample(session, inputs, guess, positive, data.samples);
  if (const std::string assumed = sizes.describe(); !assumed.empty()) {
    data.warning = cat("assumed {} for the open dimensions; give data to use other sizes", assumed);
  }
  return data;
}

}  // namespace

GeneratedData generate_data(Session& session, int count) {
  const std::vector<Input> inputs = study_inputs(session.program().graph());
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
  fail("the model fails on generated data{}; {}", first_failure, kAskForData);
}

}  // namespace burnish
