// Matrix products, convolutions and attention.
#include <cmath>

#include "cases/case.h"

namespace burnish::testing {
namespace {

// The inputs and attributes of a fused epilogue. Its activations are exact on whole numbers.
struct Epilogue {
  Epilogue(Random& random, const Shape& output, int64_t depth) {
    // Errors are judged against the output, so a clip must leave it the scale of the sums.
    const double typical = std::round(4 * std::sqrt(depth));
    const bool bias = random.chance(0.7);
    const bool residual = random.chance(0.4);
    if (bias) declarations += input("b", {output.back()});
    if (residual) declarations += input("r", output);
    operands = cat("{}, {}", bias ? "b" : "_", residual ? "r" : "_");
    attributes = random.pick<std::string>({
        "",
        R"(, activation="Clip", activation_beta=inf)",
        cat(R"(, activation="Clip", activation_alpha={:.1f}, activation_beta={:.1f})", -typical,
            2 * typical),
        R"(, activation="LeakyRelu", activation_alpha=0.5)",
    });
  }

  std::string declarations;
  std::string operands;
  std::string attributes;
};

Case dense(Random& random, int64_t rows, int64_t depth, int64_t columns) {
  const bool transposed = random.chance(0.5);
  const Epilogue epilogue(random, {rows, columns}, depth);
  return {input("x", {rows, depth}) + epilogue.declarations +
          cat("const w: float32{}\ny = cpu.Dense(x, w, {}) {{transposed={:d}{}}}",
              transposed ? Shape{columns, depth} : Shape{depth, columns}, epilogue.operands,
              transposed, epilogue.attributes)};
}

struct Conv {
  Shape image;  // The batch, then the spatial sizes.
  Ints kernel;
  int64_t groups = 1;
  int64_t group_in = 1;
  int64_t group_out = 1;
  int64_t max_stride = 1;
  int64_t max_dilation = 1;
  std::string_view weights = "const";
};

Case convolution(Random& random, const Conv& conv) {
  Shape x = conv.image;
  Shape y = {x[0]};
  Ints strides, dilations, pads, pads_after;
  for (size_t i = 0; i < conv.kernel.size(); ++i) {
    strides.push_back(random.between(1, conv.max_stride));
    dilations.push_back(random.between(1, conv.max_dilation));
    pads.push_back(random.between(0, conv.kernel[i] / 2 + 1));
    pads_after.push_back(random.between(0, conv.kernel[i] / 2));
    const int64_t reach = (conv.kernel[i] - 1) * dilations[i] + 1 - pads[i] - pads_after[i];
    x[i + 1] = std::max(x[i + 1], reach);
    y.push_back((x[i + 1] - reach) / strides[i] + 1);
  }
  pads.insert(pads.end(), pads_after.begin(), pads_after.end());
  x.push_back(conv.groups * conv.group_in);
  y.push_back(conv.groups * conv.group_out);
  Shape w = {y.back(), conv.group_in};
  w.insert(w.end(), conv.kernel.begin(), conv.kernel.end());
  const Epilogue epilogue(random, y, conv.group_in * element_count(conv.kernel));
  return {input("x", x) + epilogue.declarations +
          cat("{} w: float32{}\ny = cpu.Conv(x, w, {}) {{group={}, strides={}, dilations={}, "
              "pads={}{}}}",
              conv.weights, w, epilogue.operands, conv.groups, strides, dilations, pads,
              epilogue.attributes)};
}

Case block(Random& random, bool expands, bool projects) {
  const int64_t channels = random.between(2, 70);
  const int64_t kernel = random.pick<int64_t>({3, 5});
  const int64_t stride = random.between(1, 3);
  const int64_t pad = random.between(0, kernel);
  Shape x = {random.between(1, 3), random.between(5, 17), random.between(5, 17), channels};
  const auto filtered = [&](int64_t size) { return (size + 2 * pad - kernel) / stride + 1; };
  const Shape y = {x[0], filtered(x[1]), filtered(x[2]), random.between(2, 20)};

  std::string text =
      cat("const d: float32[{0},1,{1},{1}]\nconst db: float32[{0}]\n", channels, kernel);
  std::string attributes =
      cat(R"(depthwise_group={0}, depthwise_strides=[{1},{1}], depthwise_pads=[{2},{2},{2},{2}], )"
          R"(depthwise_activation="LeakyRelu", depthwise_activation_alpha=0.5)",
          channels, stride, pad);
  if (expands) {
    const int64_t margin = random.between(0, 1);
    x[3] = random.between(1, 4);
    text += cat("const e: float32[{0},{1},{2},{2}]\nconst eb: float32[{0}]\n", channels, x[3],
                2 * margin + 1);
    attributes += cat(R"(, expand_pads={}, expand_activation="Clip", expand_activation_beta=6.0)",
                      Ints(4, margin));
  }
  if (projects)
    text += cat("const p: float32[{0},{1},1,1]\nconst pb: float32[{0}]\n", y[3], channels) +
            input("r", y);
  return {input("x", x) + text +
          cat("y = cpu.Block(x, {}, d, db, {}) {{{}}}", expands ? "e, eb" : "_, _",
              projects ? "p, pb, r" : "_, _, _", attributes)};
}

Case attention(Random& random, int64_t queries, int64_t keys, int64_t features) {
  const int64_t batch = random.between(1, 2);
  const int64_t heads = random.between(1, 3);
  std::string text;
  std::string attributes = cat("scale=0.25, zero_masked_rows={}", random.between(0, 1));
  const auto declare = [&](std::string_view name, const Shape& logical, const Ints& perm) {
    Shape stored(4);
    for (int axis = 0; axis < 4; ++axis) stored[perm[axis]] = logical[axis];
    if (const int64_t first = random.between(-2, 2); first >= 0) {
      stored[perm[1]] += 2;
      attributes += cat(", {}_heads=[{},{}]", name, first, first + heads);
    }
    text += input(name, stored);
    attributes += cat(", {}_perm={}", name, perm);
  };
  const std::vector<Ints> perms = {{0, 1, 2, 3}, {0, 2, 1, 3}, {1, 2, 0, 3}, {0, 1, 3, 2}};
  declare("q", {batch, heads, queries, features}, perms[random.between(0, 2)]);
  declare("k", {batch, heads, keys, features}, random.pick(perms));
  declare("v", {batch, heads, keys, random.between(1, 40)}, random.pick(perms));
  const bool masked = random.chance(0.7);
  if (masked) {
    text += input("m", random.pick<Shape>(
                           {{keys}, {queries, keys}, {batch, 1, 1, keys}, {heads, queries, keys}}));
  }
  return {text + cat("y = cpu.Attention(q, k, v, {}) {{{}}}", masked ? "m" : "_", attributes),
          reals(-1, 1), 1e-5};
}

Case named(std::string name, std::string text) {
  return {std::move(text), reals(-1, 1), 2e-5, std::move(name)};
}

}  // namespace

Cases product_cases(Random& random) {
  Cases cases;
  for (int64_t rows = 1; rows <= 26; ++rows) {
    cases.push_back(
        dense(random, rows, random.between(1, 9), random.pick<int64_t>({16, 48, 112, 192})));
  }
  for (const int64_t columns : tail_sizes()) {
    cases.push_back(dense(random, random.between(1, 14), random.between(1, 20), columns));
  }
  for (const int64_t columns : {128, 191, 300, 530})
    cases.push_back(dense(random, 1, 270, columns));
  // Large enough for every kind of block.
  cases.push_back(dense(random, 29, 530, 70));
  cases.push_back(dense(random, 230, 17, 101));

  const std::pair<Shape, Shape> stacks[] = {{{5}, {5}},
                                            {{3, 7}, {7}},
                                            {{7}, {2, 7, 19}},
                                            {{2, 9, 4}, {4, 33}},
                                            {{9, 4}, {3, 4, 17}},
                                            {{2, 1, 13, 150}, {3, 150, 50}},
                                            {{2, 1, 37}, {2, 37, 300}},
                                            {{2, 270, 19}, {2, 19, 1}}};
  for (const auto& [a, b] : stacks)
    cases.push_back({input("a", a) + input("b", b) + "y = MatMul(a, b)"});

  for (int i = 0; i < 16; ++i) {
    cases.push_back(
        attention(random, random.between(1, 50), random.between(1, 70), random.between(1, 34)));
  }
  for (int i = 0; i < 16; ++i) {
    cases.push_back(attention(random, 1 + i % 4, random.between(1, 70), random.between(1, 70)));
  }

  cases.push_back(named("bert_expand", input("x", {128, 768}) +
                                           "const w: float32[768,3072]\nconst b: float32[3072]\n"
                                           R"(y = cpu.Dense(x, w, b) {activation="Gelu"})"));
  cases.push_back(
      named("bert_attention", input("x", {1, 128, 12, 64}) +
                                  "y = cpu.Attention(x, x, x) {scale=0.125, q_perm=[0,2,1,3], "
                                  "k_perm=[0,2,1,3], v_perm=[0,2,1,3]}"));
  return cases;
}

Cases convolution_cases(Random& random) {
  Cases cases;
  const auto any = [&](int64_t largest) { return random.between(1, largest); };
  for (int i = 0; i < 30; ++i) {
    const int64_t rank = any(3);
    Shape image = random_shape(random, rank, 18 / rank);
    image.insert(image.begin(), any(2));
    cases.push_back(
        convolution(random, {image, random_shape(random, rank, 3), random.pick<int64_t>({1, 1, 3}),
                             any(6), any(20), 3, 2, i % 5 == 0 ? "input" : "const"}));
  }
  for (int i = 0; i < 12; ++i) {
    cases.push_back(convolution(random, {{any(2), any(11), any(11)}, {3, 3}, 1, any(19), any(35)}));
  }
  // Signals so long that only their ends are padded.
  for (int i = 0; i < 8; ++i) {
    cases.push_back(convolution(
        random,
        {{any(3), 300 + any(200)}, {1 + any(20)}, 1 + i / 6, any(3), i % 2 ? any(2) : 9, 2, 2}));
  }
  cases.push_back(convolution(random, {{1, 22, 21}, {3, 3}, 1, 33, 18}));
  cases.push_back(convolution(random, {{1, 3, 5}, {3, 3}, 1, 140, 17}));

  for (const int64_t width : {2, 3, 5, 7}) {
    for (int i = 0; i < 8; ++i) {
      cases.push_back(convolution(
          random,
          {{any(2), any(6), any(30)}, {any(width), width}, any(40), 1, 1, 2, i == 0 ? 2 : 1}));
    }
    cases.push_back(convolution(random, {{2, any(60)}, {width}, 64 + any(16), 1, 1, 3, 2}));
  }

  for (const int64_t width : {1, 2, 3, 4, 8}) {
    cases.push_back(convolution(random, {{1, any(9), any(9)}, {3, 3}, 12, 1 + any(3), width, 2}));
  }
  for (int i = 0; i < 8; ++i) {
    const Shape widths = random_shape(random, any(3), 40);
    const int64_t rows = any(70);
    std::string text;
    std::string parts;
    int64_t channels = 2;
    for (size_t part = 0; part < widths.size(); channels += widths[part++]) {
      text += input(cat("x{}", part), {2, rows, widths[part] + (part == 0 ? 2 : 0)});
      parts += cat(", x{}", part);
    }
    cases.push_back(
        {text +
         cat("const s: float32[{0}]\nconst t: float32[1,{0}]\ny = cpu.Affine(s, t{1}) {{{2}}}",
             channels, parts,
             i % 2 ? R"(activation="LeakyRelu", activation_alpha=0.5)"
                   : R"(activation="Clip", activation_beta=inf)")});
  }
  for (int i = 0; i < 24; ++i) cases.push_back(block(random, i % 3 != 0, i % 3 != 1));
  for (int i = 0; i < 6; ++i) {
    const Shape x = {any(3), any(9), any(9), any(40)};
    const int64_t channels = any(70);
    const Epilogue epilogue(random, {x[0], x[1], x[2], channels}, x[3]);
    cases.push_back(
        {input("x", x) + input("g", {x[0], 1, 1, x[3]}) + epilogue.declarations +
         cat("const w: float32[{},{},1,1]\ny = cpu.GatedConv(x, w, {}, g) {{group=1{}}}", channels,
             x[3], epilogue.operands, epilogue.attributes)});
  }

  // Large enough to be shared among threads.
  cases.push_back({input("x", {2, 301, 37}) +
                   "const s: float32[37]\nconst t: float32[37]\ny = cpu.Affine(s, t, x)"});
  cases.push_back({input("x", {2, 13, 11, 40}) + input("g", {2, 1, 1, 40}) +
                   "const w: float32[70,40,1,1]\ny = cpu.GatedConv(x, w, _, _, g) {group=1}"});

  // Images so large that only the windows at their borders are copied.
  const auto bordered = [&](const Shape& x, const Shape& w, std::string_view attributes) {
    cases.push_back(
        {input("x", x) + cat("const w: float32{}\ny = cpu.Conv(x, w) {{{}}}", w, attributes)});
  };
  bordered({1, 36, 130, 16}, {2, 16, 3, 3}, "pads=[1,1,1,1]");
  bordered({2, 40, 41, 16}, {3, 16, 3, 3}, "pads=[2,1,0,1], strides=[2,2]");
  bordered({1, 30, 90, 8}, {2, 8, 2, 2}, "pads=[0,0,2,2], dilations=[2,2]");
  bordered({1, 40, 60, 16}, {4, 8, 2, 2}, "pads=[1,1,1,1], strides=[2,2], group=2");
  bordered({1, 20, 60, 8}, {2, 8, 1, 2}, "pads=[1,3,1,3]");
  bordered({1, 31, 13, 41, 8}, {2, 8, 2, 2, 2}, "pads=[1,0,0,0,1,1], strides=[2,2,2]");

  cases.push_back(named("resnet_3x3",
                        input("x", {1, 28, 28, 128}) +
                            "const w: float32[128,128,3,3]\ny = cpu.Conv(x, w) {pads=[1,1,1,1]}"));
  cases.push_back(
      named("depthwise_3x3",
            input("x", {1, 28, 28, 192}) +
                "const w: float32[192,1,3,3]\ny = cpu.Conv(x, w) {group=192, pads=[1,1,1,1]}"));
  return cases;
}

}  // namespace burnish::testing
