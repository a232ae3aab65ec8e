#include "gpu/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/error.h"

namespace burnish::gpu {
namespace {

struct Switch {
  std::string_view word;
  bool Settings::*is_on;
};

constexpr Switch kSwitches[] = {{"tensorrt", &Settings::tensorrt},
                                {"heuristic_search", &Settings::heuristic_search},
                                {"channels_last", &Settings::channels_last},
                                {"tf32", &Settings::tf32},
                                {"float16", &Settings::float16},
                                {"int8", &Settings::int8},
                                {"for_largest", &Settings::for_largest},
                                {"cuda_graph", &Settings::cuda_graph}};

constexpr const char* kWordsKey = "settings";

struct Bound {
  const char* key;
  std::vector<Shape> ShapeRange::*shapes;
};

constexpr Bound kBounds[] = {{"smallest", &ShapeRange::smallest},
                             {"usual", &ShapeRange::usual},
                             {"largest", &ShapeRange::largest}};

[[noreturn]] void damaged_settings(std::string_view what) {
  fail("the model's GPU settings are damaged: {}; optimize it again", what);
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), piece.size() + 1));
  return piece;
}

// "1x3x224x224;;1x4;" has a scalar in the middle.
std::vector<Shape> parse_shapes(std::string_view text) {
  std::vector<Shape> shapes;
  while (!text.empty()) {
    Shape& shape = shapes.emplace_back();
    for (std::string_view sizes = take_until(text, ';'); !sizes.empty();) {
      const std::string_view digits = take_until(sizes, 'x');
      // ONNX Runtime reads a profile's sizes in 32 bits.
      int32_t size = 0;
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size);
      if (error != std::errc() || end != digits.end() || size < 0) {
        damaged_settings("a size is not a number of elements");
      }
      shape.push_back(size);
    }
  }
  return shapes;
}

bool is_within(const Shape& shape, const Shape& smallest, const Shape& largest) {
  return std::ranges::equal(shape, smallest, std::greater_equal()) &&
         std::ranges::equal(shape, largest, std::less_equal());
}

void check_range(const ShapeRange& range, const Graph& graph) {
  for (const Bound& bound : kBounds) {
    if ((range.*bound.shapes).size() != graph.inputs.size()) {
      damaged_settings("there is not one shape for each input");
    }
  }
  const auto allows = [](const Dim& dim, int64_t size) {
    return !dim.is_constant() || dim.value() == size;
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Value& input = graph[graph.inputs[i]];
    const auto fits = [&](const Shape& shape) {
      return input.type.shape ? std::ranges::equal(*input.type.shape, shape, allows)
                              : shape.size() <= kMaxRank;
    };
    if (!fits(range.smallest[i]) || !fits(range.largest[i]) ||
        !is_within(range.usual[i], range.smallest[i], range.largest[i])) {
      damaged_settings(cat("the shapes do not suit input '{}'", input.name));
    }
  }
}

}  // namespace

bool ShapeRange::holds(std::span<const Tensor> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_within(inputs[i].shape(), smallest[i], largest[i])) return false;
  }
  return true;
}

std::string to_string(const Settings& settings) {
  std::vector<std::string_view> words;
  if (!settings.tensorrt) words.emplace_back("cuda");
  for (const Switch& each : kSwitches) {
    if (settings.*each.is_on) words.push_back(each.word);
  }
  return join(words, " ");
}

Settings parse_settings(std::string_view words) {
  Settings settings;
  while (!words.empty()) {
    const std::string_view word = take_until(words, ' ');
    if (word == "cuda") continue;
    const Switch* found = std::ranges::find(kSwitches, word, &Switch::word);
    if (found == std::end(kSwitches)) {
      unsupported("the model uses the unknown GPU setting '{}'; upgrade Burnish", word);
    }
    settings.*found->is_on = true;
  }
  return settings;
}

void record(const Settings& settings, Schedule& schedule) {
  schedule.decisions = {{kWordsKey, to_string(settings)}};
  if (!settings.needs_range()) return;
  for (const Bound& bound : kBounds) {
    std::string& text = schedule.decisions[bound.key];
    for (const Shape& shape : settings.range.*bound.shapes) text += join(shape, "x") + ';';
  }
}

Settings read_settings(const Schedule& schedule, const Graph& graph) {
  const auto text_of = [&](const char* key) -> const std::string& {
    const auto found = schedule.decisions.find(key);
    if (found == schedule.decisions.end()) damaged_settings(cat("'{}' is missing", key));
    return found->second;
  };
  Settings settings = parse_settings(text_of(kWordsKey));
  if (!settings.needs_range()) return settings;
  for (const Bound& bound : kBounds) {
    settings.range.*bound.shapes = parse_shapes(text_of(bound.key));
  }
  check_range(settings.range, graph);
  return settings;
}

}  // namespace burnish::gpu
