#include <utility>

#include "cases/case.h"
#include "ops/axes.h"

namespace burnish::testing {
namespace {

// Wide, so that an element in the wrong place is noticed.
const Data kDistinct = {.low = -2000, .high = 2000};

DType any_type(Random& random) {
  using enum DType;
  return random.pick<DType>({kFloat32, kFloat32, kInt32, kInt64, kFloat16, kUint8});
}

Shape any_shape(Random& random) { return random_shape(random, random.between(1, 4), 7); }

std::string transpose(const Shape& shape, const Ints& perm, DType dtype = DType::kFloat32) {
  return cat("{}y = Transpose(x) {{perm={}}}", input("x", shape, dtype), perm);
}

std::string random_transpose(Random& random) {
  const Shape shape = random_shape(random, random.between(1, 4), 10);
  Ints perm = all_axes(static_cast<int>(shape.size()));
  for (size_t i = 1; i < perm.size(); ++i) std::swap(perm[i], perm[random.between(0, i)]);
  return transpose(shape, perm, any_type(random));
}

std::string random_slice(Random& random) {
  const Shape shape = any_shape(random);
  Ints starts;
  Ints ends;
  Ints steps;
  for (const int64_t size : shape) {
    steps.push_back(random.pick<int64_t>({1, 1, 1, 2, 3, -1, -2}));
    starts.push_back(random.between(0, size - 1));
    const int64_t length = random.between(1, size + 1);
    ends.push_back(starts.back() + (steps.back() > 0 ? length : -length - size));
  }
  return input("x", shape, any_type(random)) + list("starts", starts) + list("ends", ends) +
         list("steps", steps) + "y = Slice(x, starts, ends, _, steps)";
}

std::string random_expand(Random& random) {
  Shape to = any_shape(random);
  to.back() = random.between(1, 70);
  Shape from = to;
  for (int64_t& size : from) size = random.chance(0.5) ? 1 : size;
  to.insert(to.begin(), random.between(0, 1), 2);
  return input("x", from, any_type(random)) + list("shape", to) + "y = Expand(x, shape)";
}

std::string random_split(Random& random) {
  Shape shape = any_shape(random);
  const int64_t axis = random.between(0, std::ssize(shape) - 1);
  const Ints sizes = random_shape(random, 3, 5);
  shape[axis] = sizes[0] + sizes[1] + sizes[2];
  return cat("{}{}a, b, c = Split(x, sizes) {{axis={}}}", input("x", shape, any_type(random)),
             list("sizes", sizes), axis);
}

std::string random_concat(Random& random) {
  Shape shape = any_shape(random);
  const int64_t back = random.between(1, std::ssize(shape));
  const DType dtype = any_type(random);
  std::string text;
  for (const char* name : {"a", "b", "c"}) {
    shape[shape.size() - back] = random.between(1, 5);
    text += input(name, shape, dtype);
  }
  return cat("{}y = Concat(a, b, a, c) {{axis={}}}", text, -back);
}

std::string random_pad(Random& random) {
  const Shape shape = any_shape(random);
  Ints pads(2 * shape.size());
  for (size_t i = 0; i < pads.size(); ++i) {
    pads[i] = random.between(shape[i % shape.size()] > 2 ? -1 : 0, 2);
  }
  const DType dtype = any_type(random);
  return input("x", shape, dtype) + list("pads", pads) + input("value", {}, dtype) +
         (random.chance(0.5) ? "y = Pad(x, pads, value)" : "y = Pad(x, pads)");
}

std::string random_border(Random& random) {
  const Shape shape = any_shape(random);
  const auto mode = random.pick<std::string>({"edge", "reflect", "wrap"});
  Ints pads(2 * shape.size());
  for (size_t i = 0; i < pads.size(); ++i) {
    pads[i] = random.between(0, mode == "edge" ? 3 : shape[i % shape.size()] - 1);
  }
  return cat("{}{}y = Pad(x, pads) {{mode=\"{}\"}}", input("x", shape, any_type(random)),
             list("pads", pads), mode);
}

std::string random_tile(Random& random) {
  const Shape shape = any_shape(random);
  return input("x", shape, any_type(random)) +
         list("times", random_shape(random, std::ssize(shape), 3)) + "y = Tile(x, times)";
}

std::string random_triangle(Random& random) {
  return cat("{}const k: int64[] = [{}]\ny = Trilu(x{}) {{upper={}}}",
             input("x", random_shape(random, random.between(2, 3), 7), any_type(random)),
             random.between(-8, 8), random.chance(0.8) ? ", k" : "", random.between(0, 1));
}

// Its indices run from -2 to 1, so the axes that they pick from need two positions.
Case gather(std::string_view node, const Shape& data, DType dtype, const Shape& indices,
            DType index_type, const Shape& updates = {}) {
  std::string text =
      input("x", data, dtype) + input("wide", indices, index_type) + input("u", updates, dtype);
  text += cat("const step: {0}[] = [600]\nconst low: {0}[] = [-2]\nconst high: {0}[] = [1]\n",
              index_type);
  return {cat("{}few = Div(wide, step)\ni = Clip(few, low, high)\ny = {}", text, node), kDistinct};
}

void add_gathers(Cases& cases, Random& random) {
  Shape data = any_shape(random);
  for (int64_t& size : data) ++size;
  const int64_t axis = random.between(0, std::ssize(data) - 1);
  const DType dtype = any_type(random);
  const DType index_type = random.chance(0.5) ? DType::kInt32 : DType::kInt64;

  cases.push_back(gather(cat("Gather(x, i) {{axis={}}}", axis), data, dtype,
                         random_shape(random, random.between(0, 2), 4), index_type));

  Shape within = data;
  for (int64_t& size : within) size = random.between(1, size);
  within[axis] = random.between(1, 9);
  cases.push_back(
      gather(cat("GatherElements(x, i) {{axis={}}}", axis), data, dtype, within, index_type));
  const char* reduction = dtype == DType::kFloat32 && random.chance(0.5) ? "add" : "none";
  cases.push_back(
      gather(cat("ScatterElements(x, i, u) {{axis={}, reduction=\"{}\"}}", axis, reduction), data,
             dtype, within, index_type, within));
  Shape slices(data.begin() + axis, data.end());
  slices[0] = random.between(1, 5);
  cases.push_back(gather(cat("ScatterND(x, i, u) {{reduction=\"{}\"}}", reduction), data, dtype,
                         {slices[0], axis + 1}, DType::kInt64, slices));

  Shape tuples(data.begin(), data.begin() + axis);
  tuples.insert(tuples.end(), {random.between(1, 5), random.between(1, std::ssize(data) - axis)});
  cases.push_back(
      gather(cat("GatherND(x, i) {{batch_dims={}}}", axis), data, dtype, tuples, DType::kInt64));
}

void add_timed_movements(Cases& cases) {
  const auto add = [&](std::string name, std::string text) {
    cases.push_back({std::move(text), kDistinct, 0, std::move(name)});
  };
  add("image_to_channels_last", transpose({1, 3, 224, 224}, {0, 2, 3, 1}));
  add("image_to_channels_first", transpose({1, 224, 224, 3}, {0, 3, 1, 2}));
  add("to_channels_last", transpose({1, 96, 56, 56}, {0, 2, 3, 1}));
  add("to_channels_first", transpose({1, 56, 56, 96}, {0, 3, 1, 2}));
  add("split_heads", transpose({1, 128, 12, 32}, {0, 2, 1, 3}));
  add("transpose_keys", transpose({1, 128, 12, 64}, {0, 2, 3, 1}));
  add("split_qkv", input("x", {197, 2304}) + "q, k, v = Split(x) {axis=1, num_outputs=3}");
  add("pad_image",
      input("x", {1, 56, 56, 144}) + list("pads", {0, 1, 1, 0, 0, 2, 2, 0}) + "y = Pad(x, pads)");
  add("embed", input("x", {2001, 384}) + input("i", {1, 128}, DType::kInt64) + "y = Gather(x, i)");
}

}  // namespace

Cases movement_cases(Random& random) {
  std::vector<std::string> texts;
  for (int i = 0; i < 30; ++i) {
    for (const auto generate :
         {random_transpose, random_slice, random_expand, random_split, random_concat, random_pad,
          random_border, random_tile, random_triangle}) {
      texts.push_back(generate(random));
    }
  }
  for (const int64_t size : tail_sizes()) {
    texts.push_back(transpose({size, random.between(2, 40)}, {1, 0}));
    texts.push_back(transpose({2, random.between(2, 40), size}, {0, 2, 1}));
    texts.push_back(transpose({3, 2, size}, {0, 2, 1}));
    texts.push_back(transpose({2, 3, size}, {0, 2, 1}));
    texts.push_back(transpose({2, size, 3}, {0, 2, 1}));
  }
  texts.push_back(transpose({3, 2, 1100}, {1, 0, 2}));
  texts.push_back(input("x", {}) + "y = Transpose(x)");
  texts.push_back(input("x", {2, 5}) + list("pads", {3, -1}) + list("axes", {-1}) +
                  "y = Pad(x, pads, _, axes)");
  // Nothing of the input is left.
  texts.push_back(input("x", {3, 4}) + list("pads", {1, -4, 0, 2}) + "y = Pad(x, pads)");

  // Indices that are known while planning.
  const std::string known = input("x", {4, 3}) + "const i: int64[3,1] = [3,-4,1]\n";
  texts.push_back(known + "y = Gather(x, i)");
  texts.push_back(known + input("u", {3, 3}) + "y = ScatterND(x, i, u)");

  // Large enough to be shared among threads.
  texts.push_back(input("x", {3, 151, 149}) + "y = Trilu(x)");
  texts.push_back(input("x", {4, 20'001}) + "const i: int64[2,1] = [3,1]\n" +
                  input("u", {2, 20'001}) + "y = ScatterND(x, i, u)");

  Cases cases;
  for (std::string& text : texts) cases.push_back({std::move(text), kDistinct});
  for (int i = 0; i < 20; ++i) add_gathers(cases, random);
  cases.push_back(gather("Gather(x, i)", {3, 1100}, DType::kFloat32, {2}, DType::kInt64));
  cases.push_back(
      {.text = input("x", {3}) + list("pads", {7, 0}) + "y = Pad(x, pads) {mode=\"reflect\"}",
       .declined = true});
  add_timed_movements(cases);
  return cases;
}

}  // namespace burnish::testing
