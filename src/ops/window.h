// The geometry that convolution and pooling share.
#pragma once

#include <algorithm>
#include <vector>

#include "base/math.h"
#include "ir/attributes.h"
#include "ir/dim.h"

namespace burnish {

// A sliding window along one spatial axis. Output position o reads the inputs at
// o * stride - pad_begin + tap * dilation, for each tap below `kernel`.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  // As the attributes give it. With ceil_mode, the last window may reach further.
  int64_t pad_end = 0;
};

using Window = std::vector<WindowAxis>;

// The output's spatial sizes, from strides, dilations, pads, auto_pad and ceil_mode. Throws if
// those do not fit `kernel` or the input.
Dims window_output(const Attributes& attributes, const Dims& input, const Ints& kernel);

// The same for known sizes, with auto_pad turned into pads.
Window resolve_window(const Attributes& attributes, const Shape& input, const Ints& kernel);

// The same for a transposed convolution, which also has output_padding and output_shape. Its window
// is that of the convolution that it mirrors, so `input` and `output` trade places there. pad_end
// is negative where the result goes on beyond the last window.
Dims transposed_window_output(const Attributes& attributes, const Dims& input, const Ints& kernel);
Window resolve_transposed_window(const Attributes& attributes, const Shape& input,
                                 const Ints& kernel);

// The taps of a window starting at `origin` that fall in `bounds`.
inline Range taps_within(const WindowAxis& axis, int64_t origin, Range bounds) {
  const auto first_from = [&](int64_t position) {
    return std::min(ceil_div(std::max<int64_t>(position - origin, 0), axis.dilation), axis.kernel);
  };
  return {first_from(bounds.begin), first_from(bounds.end)};
}

}  // namespace burnish
