// Where GridSample and RoiAlign read an image, one axis at a time.
#pragma once

#include <array>
#include <cstdint>

#include "ir/attributes.h"

namespace burnish {

// A sample is a weighted sum of some pixels.
struct Tap {
  int64_t pixel = 0;
  double weight = 1;
};

// Those along one axis. Pixels that count as zero are left out.
struct AxisTaps {
  const Tap* begin() const { return taps.data(); }
  const Tap* end() const { return taps.data() + count; }
  void add(int64_t pixel, double weight) { taps[count++] = {pixel, weight}; }

  std::array<Tap, 4> taps;
  int count = 0;
};

class GridSampler {
 public:
  // Throws on bad attributes.
  explicit GridSampler(const Attributes& attributes);

  // From the grid's [-1, 1] to pixels.
  double position(float x, int64_t size) const;
  AxisTaps taps(double position, int64_t size) const;

 private:
  enum class Mode : uint8_t { kLinear, kNearest, kCubic };
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  double padded(double position, int64_t size) const;

  Mode mode_;
  Padding padding_;
  bool align_corners_;
};

// A region's bins along one axis of an image.
struct RoiAxis {
  AxisTaps taps(int64_t bin, int sample) const;

  double start = 0;
  double step = 0;
  int samples = 0;  // In each bin.
  int64_t size = 0;
};

struct RoiSettings {
  // Throws on bad attributes.
  explicit RoiSettings(const Attributes& attributes);

  // The rows and the columns of the region x1, y1, x2, y2. Throws if it is beyond all measure.
  std::array<RoiAxis, 2> axes(const float* box, int64_t image_height, int64_t image_width) const;

  bool takes_max;
  bool half_pixel;
  int64_t height;
  int64_t width;
  int64_t samples;
  float scale;
};

// Throws unless a region's image is one of the batch.
void check_roi_image(int64_t image, int64_t batch);

}  // namespace burnish
