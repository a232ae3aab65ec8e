// How the inputs of a layer's filters vary together, which tells how one weight can make up for
// the rounding of another. Only blocks along the diagonal are kept, each for a run of channels with
// all their taps, so the cost grows with a filter's length and not with its square.
#pragma once

#include <random>
#include <span>
#include <vector>

#include "base/math.h"
#include "precision/layers.h"
#include "runtime/session.h"

namespace burnish {

class Covariance {
 public:
  // All of a 3x3 filter over 64 channels. No layer may have more taps.
  static constexpr int64_t kLargestBlock = 576;

  // Multiplies the transpose of a matrix by the matrix.
  static Graph gram_graph();

  // `gram` runs gram_graph(), and is needed until finish().
  Covariance(const Graph& graph, const Layer& layer, Session& gram);

  // Takes some of the windows of one sample of the layer's input.
  void add(const Tensor& input);
  void finish();

  int64_t blocks() const { return std::ssize(blocks_); }
  Range channels_of(int64_t block) const { return share(channels_, blocks(), block); }

  // The lower Cholesky factor of a block, by rows, once each channel is divided by its divisor. Its
  // inputs are in the order of a filter's weights. Unless `centred`, means count as variation.
  std::vector<float> factor(int64_t index, std::span<const float> divisors, bool centred) const;

 private:
  struct Block {
    int64_t size = 0;
    std::vector<float> pending;  // Windows that are not yet in the sums.
    std::vector<float> products;
    std::vector<double> sums;
  };

  void add_window(const float* image, const Shape& sizes, int64_t position);
  void flush();

  int axis_;
  int64_t channels_;
  Shape kernel_;
  Ints dilations_;
  Session& gram_;
  std::vector<Block> blocks_;
  int64_t windows_ = 0;
  std::minstd_rand random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): jobs must be repeatable.
};

}  // namespace burnish
