#include "ops/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

thread_local Draws* current_draws = nullptr;

// SplitMix64, and not the standard's distributions, whose numbers differ from library to library.
class Generator {
 public:
  explicit Generator(uint64_t key) : state_(key) {}

  uint64_t bits() {
    uint64_t x = state_ += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  // In [0, 1), even after rounding to a type with this many significant bits.
  double unit(int precision = 53) {
    return static_cast<double>(bits() >> (64 - precision)) /
           static_cast<double>(uint64_t{1} << precision);
  }

 private:
  uint64_t state_;
};

int precision_of(DType dtype) {
  if (dtype == DType::kBFloat16) return 8;
  if (dtype == DType::kFloat16) return 11;
  return dtype == DType::kFloat32 ? 24 : 53;
}

void infer_random(const Inference& in) {
  for (const char* name : {"high", "low", "mean", "scale", "seed"}) {
    in.attributes().get<float>(name, 0);
  }
  in.attributes().get<int64_t>("stream", 0);
  const auto number = in.attributes().get<int64_t>("dtype", static_cast<int64_t>(in[0].dtype));
  const std::optional<DType> dtype = dtype_from_number(number);
  if (!dtype || !is_float(*dtype)) fail("dtype {} is not a float type", number);
  in.outputs[0] = {*dtype, in[0].shape};
}

void evaluate_uniform(const Evaluation& run) {
  const double low = run.attributes().get<float>("low", 0);
  const double high = run.attributes().get<float>("high", 1);
  const int precision = precision_of(run.outputs[0].dtype());
  Generator generator(Draws::next_key(run.node));
  std::vector<double> values(run.outputs[0].size());
  for (double& value : values) value = low + (high - low) * generator.unit(precision);
  store(values, run.outputs[0]);
}

// Box and Muller's method makes two at a time.
void evaluate_normal(const Evaluation& run) {
  const double mean = run.attributes().get<float>("mean", 0);
  const double scale = run.attributes().get<float>("scale", 1);
  Generator generator(Draws::next_key(run.node));
  std::vector<double> values(run.outputs[0].size());
  for (size_t i = 0; i < values.size(); i += 2) {
    const double radius = scale * std::sqrt(-2 * std::log(1 - generator.unit()));
    const double angle = 2 * std::numbers::pi * generator.unit();
    values[i] = mean + radius * std::cos(angle);
    if (i + 1 < values.size()) values[i + 1] = mean + radius * std::sin(angle);
  }
  store(values, run.outputs[0]);
}

constexpr Op kRandomOps[] = {
    {"RandomNormalLike", {}, {}, OpKind::kOther, 0, infer_random, evaluate_normal},
    {"RandomUniformLike", {}, {}, OpKind::kOther, 0, infer_random, evaluate_uniform},
};

}  // namespace

std::span<const Op> random_ops() { return kRandomOps; }

bool is_random(const Node& node) {
  const auto holds_one = [](const Graph& body) {
    return std::ranges::any_of(body.nodes, is_random);
  };
  return std::ranges::find(kRandomOps, node.op, &Op::name) != std::end(kRandomOps) ||
         std::ranges::any_of(node.bodies, holds_one);
}

Draws::Scope::Scope(Draws& draws) : outer_(std::exchange(current_draws, &draws)) {}

Draws::Scope::Scope() : outer_(current_draws) {
  if (outer_) return;
  own_ = std::make_unique<Draws>();
  own_->entropy_ = 1;
  current_draws = own_.get();
}

Draws::Scope::~Scope() { current_draws = outer_; }

uint64_t Draws::next_key(const Node& node) {
  const auto stream = node.attributes.get<int64_t>("stream", 0);
  Draws* draws = current_draws;
  uint64_t seed = stream;
  if (node.attributes.has("seed")) {
    seed = std::bit_cast<uint32_t>(node.attributes.get<float>("seed"));
  } else if (draws) {
    if (draws->entropy_ == 0) {
      std::random_device device;
      draws->entropy_ = uint64_t{device()} << 32 | device();
    }
    seed ^= draws->entropy_;
  }
  const uint64_t run = draws ? draws->runs_[stream]++ : 0;
  return Generator(Generator(seed).bits() + run).bits();
}

}  // namespace burnish
