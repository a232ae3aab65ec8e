// The narrow operators. Scales are powers of two and all else is whole, so results are exact.
#include <cmath>
#include <limits>

#include "cases/case.h"

namespace burnish::testing {
namespace {

enum class Format : uint8_t {
  kSmallBytes,   // Weights whose sums just fit 16 bits, against the largest inputs.
  kFullBytes,    // Weights from all of int8.
  kOffsetBytes,  // uint8 weights with zero points.
  kLateBytes,    // The input's levels are known only at run time.
  kRoundedRows,
  kBFloats,
  kHalves,
  kFloats,
  kDepthwise,
};

const Data kAnyByte = {.low = 0, .high = 255, .keeps_constants = true};

struct Layer {
  Shape x;
  Shape w;
  Shape y;
  std::string attributes;
};

std::string numbers(Random& random, std::string_view name, DType dtype, const Shape& shape,
                    int64_t low, int64_t high) {
  Ints values(element_count(shape));
  for (int64_t& value : values) {
    value = random.chance(0.5) ? random.between(low, high) : random.pick<int64_t>({low, high});
  }
  return cat("const {}: {}{} = {}\n", name, dtype, shape, values);
}

std::string levels(Random& random, std::string_view name, double scale) {
  return cat("const {0}s: float32[] = [{1}]\nconst {0}z: uint8[] = [{2}]\n", name, scale,
             random.pick<int64_t>({0, 255, random.between(1, 254)}));
}

// The lines that make x, and its scale and zero point as operands.
std::pair<std::string, std::string> make_input(Random& random, Format format, const Shape& shape) {
  switch (format) {
    case Format::kLateBytes:
      return {input("x", shape, DType::kUint8) + input("xz", {}, DType::kUint8) +
                  "const half: float32[] = [0.5]\nxs = Identity(half)\n",
              "xs, xz"};
    case Format::kRoundedRows: {
      // Each row spans 255 steps of a whole size, and so is not changed by rounding.
      Shape rows = shape;
      rows.back() = 1;
      Shape rest = shape;
      rest.back() -= 2;
      return {input("rest", rest) + input("step", rows) + list("last", {-1}) +
                  list("after", {0, 1}) +
                  "const low: float32[] = [0]\nconst high: float32[] = [255]\n"
                  "const shift: float32[] = [77]\n"
                  "p = Pad(rest, after, low, last)\nq = Pad(p, after, high, last)\n"
                  "s = Sub(q, shift)\nd = Div(step, shift)\nn = Floor(d)\nx = Mul(s, n)\n",
              "_, _"};
    }
    case Format::kBFloats:
      return {input("x", shape, DType::kBFloat16), "_, _"};
    case Format::kHalves:
    case Format::kFloats:
      return {input("x", shape), "_, _"};
    default:
      return {input("x", shape, DType::kUint8) + levels(random, "x", 0.5), "xs, xz"};
  }
}

std::pair<std::string, std::string> make_weights(Random& random, Format format,
                                                 const Layer& layer) {
  const int64_t outputs = layer.y.back();
  if (format >= Format::kBFloats) {
    const DType dtype = format == Format::kBFloats  ? DType::kBFloat16
                        : format == Format::kHalves ? DType::kFloat16
                                                    : DType::kFloat32;
    return {numbers(random, "w", dtype, layer.w, -5, 5), "_, _"};
  }
  const std::string scales = random.chance(0.7)
                                 ? numbers(random, "ws", DType::kFloat32, {outputs}, 1, 2)
                                 : std::string("const ws: float32[] = [0.25]\n");
  if (format == Format::kOffsetBytes) {
    return {numbers(random, "w", DType::kUint8, layer.w, 0, 255) +
                numbers(random, "wz", DType::kUint8, {}, 0, 255) + "const ws: float32[] = [0.25]\n",
            "ws, wz"};
  }
  const bool full =
      format == Format::kFullBytes || (format > Format::kSmallBytes && random.chance(0.5));
  return {numbers(random, "w", DType::kInt8, layer.w, full ? -128 : -32, full ? 127 : 32) + scales,
          "ws, _"};
}

// The lines for a residual, and the operands from its scale to the output's zero point.
struct Tail {
  Tail(Random& random, const Shape& y, double typical) {
    const int64_t residual_kind = random.between(0, 3);
    if (residual_kind == 0) text += input("r", y);
    if (residual_kind == 1) text += input("r", y, DType::kUint8) + levels(random, "r", 4);
    residual = residual_kind <= 1 ? "r" : "_";
    operands = residual_kind == 1 ? "rs, rz, " : "_, _, ";
    const int64_t output_kind = random.between(0, 3);
    if (output_kind <= 1)
      text += levels(random, "y", std::exp2(std::round(std::log2(typical / 64))));
    operands += output_kind <= 1 ? "ys, yz" : "_, _";
    attributes =
        cat("to={}", static_cast<int>(output_kind == 2 ? DType::kBFloat16 : DType::kFloat32));
    attributes += random.pick<std::string>({
        "",
        R"(, activation="Clip", activation_beta=inf)",
        cat(R"(, activation="Clip", activation_alpha={:.1f}, activation_beta={:.1f})",
            -std::round(typical / 2), std::round(typical)),
        R"(, activation="LeakyRelu", activation_alpha=0.5)",
    });
  }

  std::string text;
  std::string residual;
  std::string operands;
  std::string attributes;
};

Case narrow(Random& random, Format format, const Layer& layer) {
  const auto [x, x_levels] = make_input(random, format, layer.x);
  const auto [w, w_levels] = make_weights(random, format, layer);
  const double depth = 1.0 * element_count(layer.w) / layer.y.back();
  const Tail tail(random, layer.y, (format >= Format::kBFloats ? 512 : 4096) * std::sqrt(depth));
  const bool bias = random.chance(0.7);
  return {x + w + tail.text + (bias ? input("b", {layer.y.back()}) : "") +
              cat("y = cpu.Narrow{}(x, w, {}, {}, {}, {}, {}) {{{}{}, {}}}",
                  layer.w.size() == 2 ? "Dense" : "Conv", bias ? "b" : "_", tail.residual, x_levels,
                  w_levels, tail.operands, layer.attributes,
                  format == Format::kRoundedRows ? ", rounds_rows=1" : "", tail.attributes),
          kAnyByte};
}

Layer narrow_dense(Random& random, int64_t rows, int64_t depth, int64_t columns) {
  const bool transposed = random.chance(0.5);
  return {{rows, depth},
          transposed ? Shape{columns, depth} : Shape{depth, columns},
          {rows, columns},
          cat("transposed={:d}", transposed)};
}

// `kernel` is the largest along any axis.
Layer narrow_convolution(Random& random, int64_t rank, int64_t kernel, int64_t groups,
                         int64_t group_in, int64_t group_out) {
  Layer layer = {{random.between(1, 2)}, {groups * group_out, group_in}};
  layer.y = layer.x;
  Ints strides, dilations, pads(2 * rank);
  for (int64_t i = 0; i < rank; ++i) {
    layer.w.push_back(random.chance(0.7) ? kernel : random.between(1, kernel));
    strides.push_back(random.between(1, 2));
    dilations.push_back(random.chance(0.2) ? 2 : 1);
    pads[i] = random.between(0, kernel - 1);
    pads[rank + i] = random.between(0, kernel / 2);
    const int64_t reach = (layer.w.back() - 1) * dilations[i] + 1 - pads[i] - pads[rank + i];
    layer.x.push_back(std::max(reach, random.between(1, 24 / rank)));
    layer.y.push_back((layer.x.back() - reach) / strides[i] + 1);
  }
  layer.x.push_back(groups * group_in);
  layer.y.push_back(groups * group_out);
  layer.attributes =
      cat("group={}, strides={}, dilations={}, pads={}", groups, strides, dilations, pads);
  return layer;
}

Case requantize(Random& random, int64_t size) {
  const Tail tail(random, {size}, 256);
  return {input("x", {size}, DType::kUint8) + levels(random, "x", 0.5) + tail.text +
              cat("y = cpu.Requantize(x, _, _, {}, xs, xz, _, _, {}) {{{}}}", tail.residual,
                  tail.operands, tail.attributes),
          kAnyByte};
}

Case timed(std::string name, const Shape& x, const Shape& w, std::string_view attributes) {
  const bool depthwise = w[1] == 1;
  return {input("x", x, DType::kUint8) + input("b", {w[0]}) +
              cat("const w: {}{}\nconst s: float32[] = [0.5]\nconst t: float32[] = [32]\n"
                  "y = cpu.NarrowConv(x, w, b, _, s, _, {}, _, _, _, t) "
                  "{{activation=\"Clip\", activation_beta=inf, {}}}",
                  depthwise ? DType::kFloat32 : DType::kInt8, w, depthwise ? "_" : "s", attributes),
          {.low = 0, .high = 31},
          0,
          std::move(name)};
}

// An activation that is applied after the sums are stored.
constexpr std::string_view kRoundedGelu = R"(
  const s: float32[] = [0.01]
  y = cpu.NarrowDense(x, w, _, _, _, _, s) {rounds_rows=1, activation="Gelu"})";

}  // namespace

Cases narrow_cases(Random& random) {
  Cases cases;
  const auto any = [&](int64_t largest) { return random.between(1, largest); };
  const std::vector<int64_t> tails = tail_sizes();
  for (int f = 0; f < static_cast<int>(Format::kDepthwise); ++f) {
    const auto format = static_cast<Format>(f);
    const bool rounds = format == Format::kRoundedRows;
    for (int64_t rows = 1; rows <= 13; ++rows) {
      cases.push_back(
          narrow(random, format, narrow_dense(random, rows, 2 + any(40), random.pick(tails))));
    }
    // Large enough for every kind of block.
    cases.push_back(narrow(random, format, narrow_dense(random, 61, 72, 230)));
    for (int i = 0; i < 10; ++i) {
      const int64_t groups = !rounds && i % 3 == 0 ? 3 : 1;
      const int64_t channels = i % 2 ? 8 * any(2) : 2 + any(9);
      cases.push_back(narrow(
          random, format,
          narrow_convolution(random, any(3), rounds ? 1 : any(3), groups, channels, any(40))));
    }
  }
  // An image's colours have a way of their own into words.
  for (const int64_t rank : {1, 2, 2, 3}) {
    cases.push_back(
        narrow(random, Format::kSmallBytes, narrow_convolution(random, rank, 3, 1, 3, any(40))));
  }
  for (const int64_t kernel : {2, 3, 3, 3, 5, 5, 7}) {
    for (const Format format : {Format::kDepthwise, Format::kDepthwise, Format::kFloats}) {
      cases.push_back(
          narrow(random, format, narrow_convolution(random, any(2), kernel, 1 + any(100), 1, 1)));
    }
  }
  for (const int64_t size : {1, 7, 32, 45, 1024, 2500}) cases.push_back(requantize(random, size));
  for (const Shape& gates : {Shape{3, 1, 1, 45}, Shape{8}, Shape{1, 1, 1, 70}}) {
    cases.push_back({input("x", {3, 5, 9, gates.back()}) + input("g", gates) +
                         levels(random, "y", 2) + "y = cpu.GatedQuantize(x, g, ys, yz)",
                     {.low = -20, .high = 20}});
  }
  for (const int64_t channels : {4, 36, 64, 148}) {
    cases.push_back({input("x", {2, 7, 6, channels}, DType::kUint8) +
                         "y = cpu.MaxPool(x) {kernel_shape=[3,3], strides=[2,1], pads=[1,1,1,0]}",
                     kAnyByte});
  }
  for (const int64_t size : {3, 37, 128}) {
    cases.push_back({input("x", {size}) + "y = Cast(x) {to=16}",
                     reals(-300, 300, {kInfinity, 3.4e38F, 1.00390625F, 1.01171875F})});
    cases.push_back({input("x", {size}, DType::kBFloat16) + "y = Cast(x) {to=1}", reals(-9, 9)});
  }
  cases.push_back({input("x", {9, 40}) + numbers(random, "w", DType::kInt8, {40, 75}, -32, 32) +
                       std::string(kRoundedGelu),
                   reals(-1, 1), 1e-5});

  // Large enough to be shared among threads.
  cases.push_back(requantize(random, 70'001));
  cases.push_back({input("x", {2, 30, 31, 45}) + input("g", {2, 1, 1, 45}) +
                       levels(random, "y", 2) + "y = cpu.GatedQuantize(x, g, ys, yz)",
                   {.low = -20, .high = 20}});
  cases.push_back({input("x", {70'001}) + "y = Cast(x) {to=16}", reals(-300, 300)});

  // So large that it is read in place, but for the windows at its borders.
  for (const Format format :
       {Format::kSmallBytes, Format::kLateBytes, Format::kBFloats, Format::kHalves}) {
    const int64_t channels = format == Format::kHalves ? 8 : format == Format::kBFloats ? 16 : 32;
    const Layer layer = {{1, 24, 80, channels},
                         {2, channels, 2, 2},
                         {1, 13, 41, 2},
                         "pads=[1,1,1,1], strides=[2,2]"};
    cases.push_back(narrow(random, format, layer));
  }

  cases.push_back(timed("byte_3x3", {1, 28, 28, 128}, {128, 128, 3, 3}, "pads=[1,1,1,1]"));
  cases.push_back(timed("byte_expand", {1, 56, 56, 24}, {144, 24, 1, 1}, "group=1"));
  cases.push_back(timed("byte_project", {1, 56, 56, 144}, {24, 144, 1, 1}, "group=1"));
  cases.push_back(
      timed("byte_depthwise", {1, 56, 56, 144}, {144, 1, 3, 3}, "group=144, pads=[1,1,1,1]"));
  // An input that lies a rounding error from a tie may get the other level.
  cases.push_back({input("x", {128, 768}) + "const w: int8[768,3072]\n" + std::string(kRoundedGelu),
                   reals(-1, 1), 1e-2, "byte_bert_expand"});
  return cases;
}

}  // namespace burnish::testing
