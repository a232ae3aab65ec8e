// Recurrent layers, resampling, group norms and narrow types.
#include <limits>

#include "cases/case.h"

namespace burnish::testing {
namespace {

constexpr double kCloseLayer = 3e-6;

struct Net {
  std::string op = "LSTM";
  int64_t steps = 1;
  int64_t batch = 1;
  int64_t features = 1;
  int64_t hidden = 1;
  std::string direction = "forward";
  // The inputs that follow x, w and r.
  std::string others = ", b";
  std::string attributes;
  const char* weights = "const";

  std::string text() const {
    const int64_t count = direction == "bidirectional" ? 2 : 1;
    const int64_t rows = hidden * (op == "LSTM" ? 4 : op == "GRU" ? 3 : 1);
    Ints lengths(batch);
    for (int64_t i = 0; i < batch; ++i) lengths[i] = (i + 2) % (steps + 1);
    return input("x", {steps, batch, features}) + input("h", {count, batch, hidden}) +
           input("c", {count, batch, hidden}) +
           cat("{} w: float32{}\n", weights, Shape{count, rows, features}) +
           cat("{} r: float32{}\n", weights, Shape{count, rows, hidden}) +
           cat("{} b: float32{}\n", weights, Shape{count, 2 * rows}) +
           cat("const lengths: int32[{}] = {}\n", batch, lengths) +
           cat("y, last{} = {}(x, w, r{}) {{direction=\"{}\"{}}}", op == "LSTM" ? ", cell" : "", op,
               others, direction, attributes);
  }
};

void add_recurrent(Cases& cases, Random& random) {
  const Data data = reals(-0.3F, 0.3F);
  for (const int64_t hidden : {1, 4, 15, 16, 37, 70}) {
    for (const char* op : {"LSTM", "GRU", "GRU", "RNN"}) {
      Net net = {op, random.between(1, 5), random.between(1, 10), random.between(1, 20), hidden};
      net.direction = random.pick<std::string>({"forward", "reverse", "bidirectional"});
      net.others =
          random.pick<std::string>({"", ", b", ", b, lengths", ", _, _, h", ", b, lengths, h"});
      if (net.op == "LSTM" && net.others.ends_with('h')) net.others += ", c";
      if (net.op == "GRU") net.attributes = cat(", linear_before_reset={}", cases.size() % 2);
      if (random.chance(0.25)) net.weights = "input";
      cases.push_back({net.text(), data, 1e-5});
    }
  }
  // Wide enough for threads to share a step.
  cases.push_back({Net{"LSTM", 3, 1, 8, 150}.text(), reals(-0.1F, 0.1F), 1e-5});
  for (const char* unusual :
       {", clip=0.5", ", input_forget=1", ", activations=\"Relu Tanh Tanh\""}) {
    cases.push_back({.text = Net{.attributes = unusual}.text(), .declined = true});
  }
}

std::string resize(const Shape& from, const Shape& to, std::string_view attributes) {
  return cat("{}{}y = Resize(x, _, _, sizes) {{{}}}", input("x", from), list("sizes", to),
             attributes);
}

void add_resampling(Cases& cases, Random& random) {
  for (const int64_t size : tail_sizes()) {
    const auto mode = random.pick<std::string>({"nearest", "linear", "cubic"});
    const Shape from = random_shape(random, 3, 5);
    const Shape to = {from[0] + 1, random.between(1, 9), random.between(1, 9)};
    const std::string attributes = cat("mode=\"{}\", antialias={}", mode, random.between(0, 1));
    const double tolerance = mode == "nearest" ? 0 : kCloseLayer;
    cases.push_back({resize({2, from[0], from[1], size}, {2, to[0], to[1], size}, attributes),
                     reals(0, 4), tolerance});
    cases.push_back({resize(from, to, attributes), reals(0, 4), tolerance});

    const std::string images = input("x", {2, from[0], from[1], size});
    const auto padding = random.pick<std::string>({"zeros", "border", "reflection"});
    cases.push_back({cat("{}{}y = cpu.GridSample(x, grid) {{mode=\"{}\", padding_mode=\"{}\", "
                         "align_corners={}}}",
                         images, input("grid", {2, 3, 4, 2}), mode, padding, random.between(0, 1)),
                     reals(-1.5F, 1.5F), kCloseLayer});
    cases.push_back({cat("{}{}const images: int64[3] = [1,0,1]\ny = cpu.RoiAlign(x, boxes, images) "
                         "{{output_height=2, output_width=3, sampling_ratio={}}}",
                         images, input("boxes", {3, 4}), random.pick<int>({0, 2, 5})),
                     reals(-1, 6), kCloseLayer});
  }
}

std::string group_norm(const Shape& shape, bool channels_last, int64_t groups) {
  const Shape channels = {channels_last ? shape.back() : shape[1]};
  return cat("{}{}{}y = {}{}Normalization(x, scale, bias) {{num_groups={}}}", input("x", shape),
             input("scale", channels), input("bias", channels), channels_last ? "cpu." : "",
             groups > 0 ? "Group" : "Instance", groups);
}

void add_group_norms(Cases& cases, Random& random) {
  for (const int64_t size : tail_sizes()) {
    const int64_t groups = size % 2 == 0 ? 2 : random.between(0, 1);
    cases.push_back(
        {group_norm({2, random.between(9, 300), size}, true, groups), reals(-3, 3), kCloseLayer});
    cases.push_back({group_norm({2, 4, size + 8}, false, groups), reals(-3, 3), kCloseLayer});
  }
  // Many pieces, around a mean of 1700 deviations.
  cases.push_back({group_norm({1, 2, 70, 70}, false, 0), reals(999, 1001), 3e-4});
  cases.push_back({group_norm({1, 70, 70, 6}, true, 2), reals(999, 1001), 3e-4});
}

void add_local_responses(Cases& cases, Random& random) {
  for (const int64_t size : tail_sizes()) {
    cases.push_back({input("x", {2, random.between(1, 150), size}) +
                         cat("y = cpu.LRN(x) {{size={}, alpha=0.3, beta={}, bias=1.5}}",
                             random.between(1, 7), random.pick<double>({0.75, 0.5, 0.6})),
                     reals(-3, 3), kCloseLayer});
  }
}

void add_narrow_types(Cases& cases, Random& random) {
  for (const int64_t size : tail_sizes()) {
    const auto dtype =
        random.pick<DType>({DType::kInt8, DType::kUint8, DType::kInt16, DType::kUint16});
    // Odd numbers over 2 are ties.
    const std::string one = cat("const scale: float32[] = [2.0]\nconst zero: {}[] = [7]\n", dtype);
    const std::string many = input("scale", {3}) + cat("const zero: {}[3] = [0,100,9]\n", dtype);
    const Shape shape = {2, 3, size};
    for (const std::string& scales : {one, many}) {
      cases.push_back({input("x", shape) + scales + "y = QuantizeLinear(x, scale, zero)",
                       {.low = -600, .high = 600, .specials = {kNaN, kInfinity, -1e30F}}});
      cases.push_back({input("x", shape, dtype) + scales +
                           cat("y = DequantizeLinear(x, scale{})", size % 2 ? ", zero" : ""),
                       reals(-128, 255)});
    }
    cases.push_back({input("x", shape) + "y = Cast(x) {to=10}", reals(-7e4F, 7e4F, {1e-6F})});
    cases.push_back(
        {input("x", shape, DType::kFloat16) + "y = Cast(x) {to=1}", reals(-7e4F, 7e4F)});
  }
}

void add_timed_layers(Cases& cases) {
  const auto add = [&](std::string name, std::string text) {
    cases.push_back({std::move(text), reals(-0.1F, 0.1F), 1e-5, std::move(name)});
  };
  add("text_line", Net{"LSTM", 80, 1, 288, 48, "bidirectional"}.text());
  add("speech_frames", Net{"GRU", 100, 1, 256, 256}.text());
  add("pyramid", resize({1, 40, 40, 128}, {1, 80, 80, 128}, "mode=\"nearest\""));
  add("mask", resize({1, 21, 64, 64}, {1, 21, 256, 256}, "mode=\"linear\""));
  add("googlenet_response", input("x", {1, 56, 56, 192}) + "y = cpu.LRN(x) {size=5}");
  add("diffusion_block", group_norm({1, 64, 64, 320}, true, 32));
}

}  // namespace

Cases layer_cases(Random& random) {
  Cases cases;
  add_recurrent(cases, random);
  add_resampling(cases, random);
  add_group_norms(cases, random);
  add_local_responses(cases, random);
  add_narrow_types(cases, random);
  add_timed_layers(cases);
  return cases;
}

}  // namespace burnish::testing
