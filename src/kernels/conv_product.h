// A convolution of any rank, stride and dilation as a matrix product whose rows are the windows,
// read in place. With channels last, a window is a few contiguous segments at the same offsets from
// every position. Padding would break that, so a padded copy is made first; it costs one pass over
// the input against the product's hundreds. A 1x1 convolution needs neither.
#pragma once

#include <memory>
#include <vector>

#include "kernels/conv_site.h"
#include "kernels/gemm.h"

namespace burnish {

// The left-hand side: the input with its padding written out, and where the windows lie in it.
class Windows {
 public:
  // Given the most positions that one product takes, a long signal has only its ends copied. Each
  // product must then ask source() where to read.
  Windows(const ConvSite& conv, const Shape& input, int64_t most_positions = kWhole);

  // The floats that pad() needs. Zero if there is no padding.
  int64_t padded_size() const { return padded_size_; }
  // Gives what the product reads: `padded`, once filled, or else `input` itself.
  const float* pad(const float* input, float* padded, int threads) const;
  // What to give point() for `positions`. `padded` is what pad() gave.
  const float* source(const float* input, const float* padded, Range positions) const;

  // A line of the padded input runs along the last spatial axis.
  const WindowAxis& along_line() const { return window_.back(); }
  int64_t lines() const { return element_count(shape_) / strides_[window_.size() - 1]; }
  // The input's line that it holds, or -1 if it is all padding.
  int64_t source_of(int64_t line) const;

  const std::vector<Segment>& segments() const { return segments_; }
  // The floats, in whole cache lines, that point() needs for its table of this many positions.
  int64_t table_size(int64_t positions) const {
    return pointwise_ ? 0 : round_up(2 * positions, 16);
  }
  // Sets A's rows to the windows at `positions`, in what pad() gave. The table is made afresh each
  // time, since a plan that kept one would grow with its input.
  void point(GemmOperands& operands, const float* source, Range positions, float* table) const;

 private:
  void fill_line(const float* input, float* padded, int64_t line) const;

  Window window_;
  Shape shape_;  // With the padding.
  Ints strides_;
  int64_t padded_size_;
  // If only the ends of each signal are copied, how many of its positions each holds. Else zero.
  int64_t ends_ = 0;
  bool pointwise_;  // Whether the windows are simply the rows of a matrix.
  std::vector<Segment> segments_;
};

// The right-hand side: for each group, a packed matrix with a row for each tap and input channel.
class Filters {
 public:
  // Packs the weights if they are constant.
  Filters(Isa isa, ConvSite conv, int vectors);
  // The same with the default panels.
  Filters(Isa isa, const ConvSite& conv)
      : Filters(isa, conv, Panels::knob(isa, conv.group_out).preferred) {}

  const ConvSite& conv() const { return conv_; }
  const Panels& panels() const { return panels_; }
  const Finish& finish() const { return finish_; }
  // Null unless the weights are constant.
  const float* packed() const { return packed_.get(); }
  int64_t packed_size() const { return conv_.groups * panels_.size(); }
  void pack(const float* weights, float* packed, int threads) const;

 private:
  ConvSite conv_;
  Panels panels_;
  Finish finish_;
  std::shared_ptr<const float> packed_;
};

}  // namespace burnish
