// A convolution of any rank, stride and dilation as a matrix product whose rows are the windows,
// read in place. With channels last, a window is a few contiguous segments at the same offsets from
// every position. Padding would break that, so a small input is copied with its padding first. Of a
// large one, each task copies just the windows that cross a border. A 1x1 convolution needs
// neither.
#pragma once

#include <memory>
#include <vector>

#include "kernels/conv_site.h"
#include "kernels/gemm.h"

namespace burnish {

// How a product's positions are dealt out.
struct Deal {
  static Deal of(const GemmGrid& grid) { return {grid.size(), grid.max_rows(), grid.threads()}; }

  int64_t tasks = 0;
  int64_t most_positions = 0;  // Of one task.
  int threads = 1;
};

// The left-hand side: where the windows lie in the input, or in a copy with its padding written
// out.
class Windows {
 public:
  // Without a deal, any padding calls for the copy.
  Windows(const ConvSite& conv, const Shape& input, Deal deal = {});

  // The floats that pad() needs. Zero if the input is read in place.
  int64_t padded_size() const { return padded_size_; }
  // Gives what the product reads: `padded`, once filled, or else `input` itself.
  const float* pad(const float* input, float* padded, int threads) const;

  // A line of the padded input runs along the last spatial axis.
  const WindowAxis& along_line() const { return window_.back(); }
  int64_t lines() const { return element_count(shape_) / strides_[window_.size() - 1]; }
  // The input's line that it holds, or -1 if it is all padding.
  int64_t source_of(int64_t line) const;

  const std::vector<Segment>& segments() const { return segments_; }
  // The floats, in whole cache lines, that point() needs for its table of this many positions.
  int64_t table_size(int64_t positions) const {
    return pointwise_ ? 0 : round_up(2 * positions, 16) + patch_size_;
  }
  // Sets A's rows to the windows at `positions`, in what pad() gave. The table is made afresh each
  // time, since a plan that kept one would grow with its input. Any padding that it writes is all
  // `zero` bytes.
  void point(GemmOperands& operands, const float* source, Range positions, float* table,
             uint8_t zero = 0) const;

 private:
  // Neighbouring windows on one line of the output.
  struct Stretch {
    int64_t line = 0;
    Range positions;
    int64_t origin = 0;  // Where the first line that they read starts, or would, in the input.
    bool has_all_lines = true;
  };

  void read_in_place_if_cheaper(const Shape& input, Deal deal);
  void fill_line(const float* input, float* padded, int64_t line) const;
  void point_in_place(const float* input, Range positions, float* table, uint8_t zero) const;
  // Ends at `limit`, or where the windows start or stop crossing a border.
  Stretch stretch_at(int64_t position, int64_t limit) const;
  bool has_line(int64_t output_line, int64_t tap) const;
  void copy_stretch(const float* input, const Stretch& stretch, std::byte* to, uint8_t zero) const;

  Window window_;
  Shape shape_;  // Of what the product reads.
  Ints strides_;
  int64_t group_in_;
  int64_t padded_size_;
  bool pointwise_;  // Whether the windows are simply the rows of a matrix.

  // The rest of this group is for reading a padded input in place. Windows that cross a border are
  // copied to a patch behind the table: side by side, in bands whose lines lie as far apart as the
  // input's, so that the same segments serve.
  std::vector<Range> inner_;  // For each axis, the outputs whose windows cross none.
  Ints lines_;                // From a window's first line to each of its lines.
  int64_t band_width_ = 0;    // In positions.
  int64_t patch_size_ = 0;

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
