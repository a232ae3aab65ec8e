// The filters of a depthwise convolution in one or two dimensions, applied a row at a time.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "kernels/conv_site.h"
#include "kernels/panels.h"
#include "kernels/simd/depthwise.h"

namespace burnish {

class DepthwiseFilters {
 public:
  static constexpr int kMaxHeight = 64;

  static bool fits(const ConvSite& conv);
  // "tile".
  static Knob knob();

  DepthwiseFilters(Isa isa, const ConvSite& conv);

  const ConvSite& conv() const { return conv_; }
  // A panel is one vector of channels.
  const Panels& panels() const { return panels_; }

 private:
  friend class DepthwiseRows;

  ConvSite conv_;
  Panels panels_;
  Finish finish_;
  std::shared_ptr<float> weights_;
};

// The filters set up for one input shape.
class DepthwiseRows {
 public:
  // Where a row's results go. Pointers are to the first of `channels`, except for the bias.
  struct Target {
    Range channels;  // Begins at a whole vector.
    const float* bias = nullptr;
    const float* residual = nullptr;
    float* output = nullptr;
    int64_t stride = 0;
  };

  DepthwiseRows(const DepthwiseFilters& filters, const Shape& input, const Params& params);

  const WindowAxis& y() const { return y_; }
  const WindowAxis& x() const { return x_; }
  // The input rows that these output rows reach. May be empty.
  Range reach(Range rows) const;

  // Computes output row `row`. locate(i) is where the target's channels start in input row i, whose
  // positions lie `input_stride` apart.
  template <class Locate>
  void run(int64_t row, const Locate& locate, int64_t input_stride, const Target& target) const {
    std::array<const float*, DepthwiseFilters::kMaxHeight> inputs;
    const Range taps = taps_inside(row);
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      inputs[tap - taps.begin] = locate(row * y_.stride - y_.pad_begin + tap * y_.dilation);
    }
    run(inputs.data(), taps, input_stride, target);
  }

 private:
  Range taps_inside(int64_t row) const;
  void run(const float* const* inputs, Range taps, int64_t input_stride,
           const Target& target) const;

  const DepthwiseFilters* filters_;
  WindowAxis y_;
  WindowAxis x_;
  DepthwiseFn run_row_;
};

}  // namespace burnish
