// The right-hand side of a narrow product: which dot it takes, and its weights packed for that.
#pragma once

#include <memory>
#include <vector>

#include "kernels/narrow_site.h"
#include "kernels/panels.h"
#include "kernels/simd/narrow_tile.h"

namespace burnish {

class NarrowFilters {
 public:
  // "vectors".
  static Knob knob(const Site& site);

  NarrowFilters(const Site& site, int vectors);

  const ConvSite& conv() const { return conv_; }
  Dot dot() const { return dot_; }
  const NarrowTiles& tiles() const { return *tiles_; }
  // The bytes of one input, and the words that a group's inputs take up at each position: padded,
  // so that each tap is a whole number of steps.
  int64_t input_size() const { return dot_ == Dot::kBytes ? 1 : is_wide() ? 4 : 2; }
  int64_t group_words() const {
    return round_up(ceil_div(conv_.group_in * input_size(), 4), tiles_->step);
  }

  // In words, for each group.
  const Panels& panels() const { return panels_; }
  const float* packed(int64_t group) const { return packed_.get() + group * panels_.size(); }

  // For each output channel, and a vector further. Integer products alone have scales and sums.
  bool is_integer() const { return !scales_.empty(); }
  // Whether the input's scale is in scales(), and its zero point in starts().
  bool has_input_levels() const { return has_input_levels_; }
  const float* scales() const { return scales_.data(); }
  const int32_t* weight_sums() const { return weight_sums_.data(); }
  const int32_t* starts() const { return starts_.data(); }

 private:
  bool is_wide() const { return dot_ == Dot::kFloats || dot_ == Dot::kHalves; }
  void choose(Dot dot);
  int64_t packed_size() const { return conv_.groups * panels_.size(); }
  // Gives each output channel's weights to `prepare`, which may refuse them, and packs them as Ts.
  // Returns whether all were accepted.
  template <class T, class Read, class Prepare>
  bool pack(const Site& site, const Read& read, const Prepare& prepare, float* packed) const;
  template <class Stored>
  void pack_integers(const Site& site);
  void fold_levels(const Site& site);

  ConvSite conv_;
  Dot dot_ = Dot::kFloats;
  const NarrowTiles* tiles_ = nullptr;
  Panels panels_;
  std::shared_ptr<const float> packed_;
  bool has_input_levels_ = false;
  std::vector<float> scales_;
  std::vector<int32_t> weight_sums_;
  std::vector<int32_t> starts_;
};

}  // namespace burnish
