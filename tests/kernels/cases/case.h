// The cases that the kernels' tests and micro-benchmarks share. A case names no tactic: it is tried
// on every one that fits it. A new family is a file in this folder and an entry in kFamilies.
#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "support/tensors.h"

namespace burnish::testing {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

// What fills a case's inputs, and its float constants of more than one element.
struct Data {
  // Small whole numbers add and multiply exactly, in any order. Integer inputs always get these.
  bool whole = true;
  float low = -3;
  float high = 3;
  // Put in place of a few of the floats.
  std::vector<float> specials;
  // Leaves all constants as the text has them.
  bool keeps_constants = false;
};

inline Data reals(float low, float high, std::vector<float> specials = {}) {
  return {false, low, high, std::move(specials)};
}

struct Case {
  // A graph with static shapes. Its last node is the site.
  std::string text;
  Data data;
  // For worst_error(). Zero asks for the reference's very numbers.
  double tolerance = 0;
  // A case with a name has a real model's sizes, and is timed instead of tested.
  std::string name;
  // Whether every tactic is expected to leave this to the reference.
  bool declined = false;
};

using Cases = std::vector<Case>;

// The line of a case that declares an input.
inline std::string input(std::string_view name, const Shape& shape, DType dtype = DType::kFloat32) {
  return cat("input {}: {}{}\n", name, dtype, shape);
}

// The line that declares a constant list of integers.
inline std::string list(std::string_view name, const Ints& values) {
  return cat("const {}: int64[{}] = {}\n", name, values.size(), values);
}

// Every remainder of 16 lanes, alone and after whole vectors, and sizes around the unrolled loops'.
std::vector<int64_t> tail_sizes();
Shape random_shape(Random& random, int64_t rank, int64_t largest);

Cases product_cases(Random& random);
Cases convolution_cases(Random& random);
Cases elementwise_cases(Random& random);
Cases movement_cases(Random& random);
Cases reduction_cases(Random& random);
Cases layer_cases(Random& random);
Cases narrow_cases(Random& random);

struct Family {
  std::string_view name;
  Cases (*generate)(Random&);

  Cases cases() const {
    Random random(1);
    return generate(random);
  }
};

constexpr Family kFamilies[] = {
    {"product", product_cases},         {"convolution", convolution_cases},
    {"elementwise", elementwise_cases}, {"movement", movement_cases},
    {"reduction", reduction_cases},     {"layer", layer_cases},
    {"narrow", narrow_cases},
};

}  // namespace burnish::testing
