#include "ops/window.h"

#include <algorithm>
#include <string>

#include "base/error.h"

namespace burnish {
namespace {

// The product of two settings, plus a few more, then fits in 64 bits.
constexpr int64_t kMaxSetting = int64_t{1} << 30;

enum class Padding : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

Padding read_padding(const Attributes& attributes) {
  const auto name = attributes.get<std::string>("auto_pad", "NOTSET");
  if (name == "NOTSET" || name.empty()) return Padding::kExplicit;
  if (name == "VALID") return Padding::kValid;
  if (name == "SAME_UPPER") return Padding::kSameUpper;
  if (name == "SAME_LOWER") return Padding::kSameLower;
  fail("auto_pad is '{}', expected NOTSET, VALID, SAME_UPPER or SAME_LOWER", name);
}

void check_setting(std::string_view name, const Ints& values, size_t count, int64_t least) {
  if (values.size() != count) fail("{} needs {} numbers, found {}", name, count, values.size());
  for (const int64_t value : values) {
    if (value < least || value > kMaxSetting) {
      fail("{} {} must lie between {} and {}", name, values, least, kMaxSetting);
    }
  }
}

// The least that a setting may be is also its default.
Ints read_setting(const Attributes& attributes, std::string_view name, size_t count,
                  int64_t least) {
  Ints values = attributes.get<Ints>(name, Ints(count, least));
  check_setting(name, values, count, least);
  return values;
}

int64_t extent(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

// The attributes, checked. The window's sizes are still to be filled in.
struct WindowSettings {
  WindowSettings(const Attributes& attributes, size_t rank, const Ints& kernel)
      : padding(read_padding(attributes)),
        ceil_mode(attributes.get<int64_t>("ceil_mode", 0) != 0 && padding == Padding::kExplicit) {
    check_setting("kernel_shape", kernel, rank, 1);
    const Ints strides = read_setting(attributes, "strides", rank, 1);
    const Ints dilations = read_setting(attributes, "dilations", rank, 1);
    const Ints pads = read_setting(attributes, "pads", 2 * rank, 0);
    if (padding != Padding::kExplicit && pads != Ints(2 * rank, 0)) {
      fail("pads and auto_pad are both given");
    }
    for (size_t i = 0; i < rank; ++i) {
      window.push_back({.kernel = kernel[i],
                        .stride = strides[i],
                        .dilation = dilations[i],
                        .pad_begin = pads[i],
                        .pad_end = pads[i + rank]});
    }
  }

  bool keeps_size() const {
    return padding == Padding::kSameUpper || padding == Padding::kSameLower;
  }

  Dim output(const WindowAxis& axis, const Dim& input) const {
    if (input == 0) fail("a spatial axis of the input is empty");
    if (keeps_size()) return floor_div(input + (axis.stride - 1), axis.stride);
    // How far past the input's end the last window may start. It is never rounded up so far as to
    // start in the padding.
    int64_t reach = axis.pad_end - extent(axis);
    if (ceil_mode) reach = std::min<int64_t>(reach + axis.stride - 1, -1);
    Dim size = floor_div(input + (axis.pad_begin + reach + axis.stride), axis.stride);
    if (size.is_constant() && size.value() < 1) {
      fail("a window of {} does not fit a size of {} padded by {} and {}", extent(axis), input,
           axis.pad_begin, axis.pad_end);
    }
    return size;
  }

  Padding padding;
  bool ceil_mode;
  Window window;
};

// What the windows at `input` positions cover.
Dim covered(const WindowAxis& axis, const Dim& input) {
  return (input - 1) * axis.stride + extent(axis);
}

}  // namespace

Dims window_output(const Attributes& attributes, const Dims& input, const Ints& kernel) {
  const WindowSettings settings(attributes, input.size(), kernel);
  Dims output(input.size());
  for (size_t i = 0; i < input.size(); ++i)
    output[i] = settings.output(settings.window[i], input[i]);
  return output;
}

Window resolve_window(const Attributes& attributes, const Shape& input, const Ints& kernel) {
  const WindowSettings settings(attributes, input.size(), kernel);
  Window window = settings.window;
  for (size_t i = 0; i < input.size(); ++i) {
    WindowAxis& axis = window[i];
    axis.input = input[i];
    axis.output = settings.output(axis, axis.input).value();
    if (!settings.keeps_size()) continue;
    const int64_t total =
        std::max<int64_t>((axis.output - 1) * axis.stride + extent(axis) - axis.input, 0);
    axis.pad_begin = settings.padding == Padding::kSameUpper ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
  }
  return window;
}

Dims transposed_window_output(const Attributes& attributes, const Dims& input, const Ints& kernel) {
  const size_t rank = input.size();
  const WindowSettings settings(attributes, rank, kernel);
  const Ints extra = read_setting(attributes, "output_padding", rank, 0);
  if (std::ranges::count(input, Dim(0)) > 0) fail("a spatial axis of the input is empty");
  if (Ints stated = attributes.get<Ints>("output_shape", {}); !stated.empty()) {
    // Some writers list the batch and the channels too.
    if (stated.size() == rank + 2) stated.erase(stated.begin(), stated.begin() + 2);
    check_setting("output_shape", stated, rank, 1);
    return to_dims(stated);
  }
  Dims output(rank);
  for (size_t i = 0; i < rank; ++i) {
    const WindowAxis& axis = settings.window[i];
    output[i] = settings.keeps_size()
                    ? input[i] * axis.stride
                    : covered(axis, input[i]) + (extra[i] - axis.pad_begin - axis.pad_end);
    if (output[i].is_constant() && output[i].value() < 1) {
      fail("the pads {} and {} leave nothing of the output", axis.pad_begin, axis.pad_end);
    }
  }
  return output;
}

Window resolve_transposed_window(const Attributes& attributes, const Shape& input,
                                 const Ints& kernel) {
  const WindowSettings settings(attributes, input.size(), kernel);
  const Dims output = transposed_window_output(attributes, to_dims(input), kernel);
  const Ints extra = read_setting(attributes, "output_padding", input.size(), 0);
  const bool derives_pads =
      settings.keeps_size() || !attributes.get<Ints>("output_shape", {}).empty();
  Window window = settings.window;
  for (size_t i = 0; i < input.size(); ++i) {
    WindowAxis& axis = window[i];
    const Dim reach = covered(axis, input[i]);
    // A size that overflows becomes a symbol.
    if (!output[i].is_constant() || !reach.is_constant()) fail("the output has too many elements");
    axis.input = output[i].value();
    axis.output = input[i];
    const int64_t excess = reach.value() - axis.input;
    if (derives_pads) {
      const int64_t total = std::max<int64_t>(excess + extra[i], 0);
      axis.pad_begin = settings.padding == Padding::kSameUpper ? total / 2 : total - total / 2;
    }
    axis.pad_end = excess - axis.pad_begin;
  }
  return window;
}

}  // namespace burnish
