// Winograd convolution for 3x3 filters at stride 1. Inputs and filters are moved to a basis in
// which a tile of m x m outputs takes (m + 2)² multiplications instead of 9 m²: one small matrix
// product for each point of the basis. The price is transforms, and weights up to four times as
// large.

#include <algorithm>
#include <array>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "kernels/conv_site.h"
#include "kernels/gemm.h"
#include "kernels/packed_weights.h"
#include "kernels/simd/winograd.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

constexpr int kTaps = 9;

// The output cut into tiles, counted through all images.
struct Tiling {
  Tiling(const ConvSite& conv, const Shape& input, int m) : m(m) {
    const Window window = conv.window(input);
    y = window[0];
    x = window[1];
    across = ceil_div(x.output, m);
    per_image = ceil_div(y.output, m) * across;
    count = input[0] * per_image;
  }

  struct Corner {
    int64_t image, top, left;
  };
  Corner operator[](int64_t tile) const {
    return {tile / per_image, tile % per_image / across * m, tile % across * m};
  }

  int m;
  WindowAxis y, x;
  int64_t across, per_image, count;
};

// Scratch for some tiles: [point][tile][channel] before the products, and again after.
struct Workspace {
  Workspace(const ConvSite& conv, int points, int64_t tiles)
      : in_stride(stride(tiles * conv.group_in)),
        out_stride(stride(tiles * conv.group_out)),
        out_offset(points * in_stride),
        size(points * (in_stride + out_stride)) {}

  // An odd number of cache lines, so that the points do not compete for one set of the cache.
  static int64_t stride(int64_t floats) { return (ceil_div(floats, 16) | 1) * 16; }

  int64_t in_stride, out_stride, out_offset, size;
};

// Whether the weights for tiles of m x m outputs are so large that reading them eats the gain. They
// would also multiply a large model's memory.
bool is_bulky(const ConvSite& conv, int m) {
  constexpr int64_t kMostFloats = 16 << 20;
  return conv.group_in * conv.group_out * (m + 2) * (m + 2) > kMostFloats;
}

class WinogradConv : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const auto conv = ConvSite::of(site);
    const auto ones = [&](std::string_view name) {
      return site.attributes().get<Ints>(name, {1, 1}) == Ints{1, 1};
    };
    if (!conv || !conv->weights || conv->groups != 1 || conv->kernel != Ints{3, 3} ||
        !ones("strides") || !ones("dilations")) {
      return Fit::kNo;
    }
    // With few channels the transforms outweigh the products; with few positions, the weights do.
    const bool pays = std::min(conv->group_in, conv->group_out) >= 24 &&
                      image_positions(site.output(0)) >= (is_bulky(*conv, 2) ? 144 : 36);
    return pays ? Fit::kGood : Fit::kPossible;
  }

  static std::vector<Knob> packings(const Site& site) {
    const ConvSite conv = *ConvSite::of(site);
    const bool suits_four = image_positions(site.output(0)) >= 144 && !is_bulky(conv, 4);
    return {Panels::knob(site.isa, conv.group_out), {"outputs", {2, 4}, suits_four ? 4 : 2}};
  }

  WinogradConv(const Site& site, const Params& packing)
      : conv_(*ConvSite::of(site)),
        m_(packing.at("outputs")),
        points_((m_ + 2) * (m_ + 2)),
        transforms_(winograd_transforms(site.isa, m_)),
        panels_(site.isa, packing.at("vectors"), conv_.group_in, conv_.group_out),
        weights_(pack_weights(points_ * panels_.size(), [&](float* to) { pack(to); })),
        zeros_(conv_.group_in),
        finish_(site.isa, conv_.activation()) {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    const int64_t tiles = Tiling(conv_, workload.inputs[0].shape, m_).count;
    // Each block reads all the weights, which only pays if it has many tiles to use them on.
    const bool staged = tiles < 24 * workload.threads;
    std::vector<Knob> knobs = Gemm::knobs(panels_);
    knobs.push_back(block_knob("tile_block", {6, 12, 18, 30, 60}, tiles, staged ? kWhole : 30));
    return knobs;
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const Tiling tiling(conv_, workload.inputs[0].shape, m_);
    const Gemm gemm(panels_, params);
    const int threads =
        threads_for_product(1.0 * points_ * tiling.count * panels_.size(), workload.threads);
    const int64_t block = params.at("tile_block");
    return block == kWhole ? plan_staged(tiling, gemm, threads)
                           : plan_blocked(tiling, gemm, threads, block);
  }

 private:
  // The transform is the same for every filter, so it can run on packed taps, a panel at a time.
  void pack(float* weights) const {
    const int64_t depth = kTaps * conv_.group_in;
    const int64_t most = depth * panels_.width();
    const int threads = static_cast<int>(std::min<int64_t>(usable_cores(), panels_.count()));
    const auto scratch = allocate_array<float>(threads * most);
    parallel_for(panels_.count(), threads, [&](int64_t panel, int thread) {
      const Range columns = panels_.columns_of(panel);
      const Panels alone(panels_.isa(), panels_.vectors(), depth, columns.size());
      float* taps = scratch.get() + thread * most;
      alone.pack_filters(0, kTaps, conv_.weights + columns.begin * depth, taps);
      const int64_t count = alone.offset(0, conv_.group_in);
      transforms_.filter(taps, count, weights + panels_.offset(panel, 0), panels_.size(), count);
    });
  }

  // Each thread takes its own tiles through all three stages, which keeps them in its cache.
  Step plan_blocked(const Tiling& tiling, const Gemm& gemm, int threads, int64_t block) const {
    const int64_t blocks = std::min(tiling.count, round_up(ceil_div(tiling.count, block), threads));
    const Workspace space(conv_, points_, ceil_div(tiling.count, blocks));
    const auto run = [=, this](const Buffers& buffers) {
      parallel_for(blocks, threads, [&](int64_t index, int thread) {
        const Range tiles = share(tiling.count, blocks, index);
        float* scratch = reinterpret_cast<float*>(buffers.scratch) + thread * space.size;
        for (int64_t i = 0; i < tiles.size(); ++i) {
          transform_input(buffers, tiling, tiles.begin + i, space, scratch, i);
        }
        for (int point = 0; point < points_; ++point) {
          gemm.run(product(space, scratch, point), tiles.size());
        }
        for (int64_t i = 0; i < tiles.size(); ++i) {
          transform_output(buffers, tiling, tiles.begin + i, space, scratch, i);
        }
      });
    };
    return {run, threads * space.size * sizeof(float)};
  }

  // The threads share each stage, so that every weight is read once.
  Step plan_staged(const Tiling& tiling, const Gemm& gemm, int threads) const {
    const Workspace space(conv_, points_, tiling.count);
    const int64_t parts = std::min(panels_.count(), ceil_div(4 * threads, points_));
    const auto run = [=, this](const Buffers& buffers) {
      auto* scratch = reinterpret_cast<float*>(buffers.scratch);
      parallel_for(tiling.count, threads, [&](int64_t tile, int) {
        transform_input(buffers, tiling, tile, space, scratch, tile);
      });
      parallel_for(points_ * parts, threads, [&](int64_t index, int) {
        gemm.run(product(space, scratch, index / parts), {0, tiling.count},
                 share(panels_.count(), parts, index % parts));
      });
      parallel_for(tiling.count, threads, [&](int64_t tile, int) {
        transform_output(buffers, tiling, tile, space, scratch, tile);
      });
    };
    return {run, space.size * sizeof(float)};
  }

  void transform_input(const Buffers& buffers, const Tiling& tiling, int64_t tile,
                       const Workspace& space, float* scratch, int64_t slot) const {
    const auto [image, top, left] = tiling[tile];
    const int64_t channels = conv_.group_in;
    const float* input = buffers.input(0) + image * tiling.y.input * tiling.x.input * channels;
    std::array<const float*, kMaxWinogradPoints> pixels;
    for (int i = 0; i < m_ + 2; ++i) {
      for (int j = 0; j < m_ + 2; ++j) {
        const int64_t y = top + i - tiling.y.pad_begin;
        const int64_t x = left + j - tiling.x.pad_begin;
        const bool inside = y >= 0 && y < tiling.y.input && x >= 0 && x < tiling.x.input;
        pixels[i * (m_ + 2) + j] =
            inside ? input + (y * tiling.x.input + x) * channels : zeros_.data();
      }
    }
    transforms_.input(pixels.data(), scratch + slot * channels, space.in_stride, channels);
  }

  GemmOperands product(const Workspace& space, float* scratch, int64_t point) const {
    return {.a = scratch + point * space.in_stride,
            .a_stride = conv_.group_in,
            .b = weights_.get() + point * panels_.size(),
            .c = scratch + space.out_offset + point * space.out_stride,
            .c_stride = conv_.group_out,
            .next_b = weights_.get() + (point + 1) % points_ * panels_.size()};
  }

  void transform_output(const Buffers& buffers, const Tiling& tiling, int64_t tile,
                        const Workspace& space, const float* scratch, int64_t slot) const {
    const auto [image, top, left] = tiling[tile];
    const int64_t channels = conv_.group_out;
    const int64_t start = ((image * tiling.y.output + top) * tiling.x.output + left) * channels;
    transforms_.output({.points = scratch + space.out_offset + slot * channels,
                        .point_stride = space.out_stride,
                        .channels = channels,
                        .rows = static_cast<int>(std::min<int64_t>(m_, tiling.y.output - top)),
                        .columns = static_cast<int>(std::min<int64_t>(m_, tiling.x.output - left)),
                        .row_stride = tiling.x.output * channels,
                        .bias = buffers.input(2),
                        .residual = buffers.input(3) ? buffers.input(3) + start : nullptr,
                        .finish = &finish_,
                        .output = buffers.output() + start});
  }

  ConvSite conv_;
  int m_;
  int points_;
  const WinogradTransforms& transforms_;
  Panels panels_;
  std::shared_ptr<const float> weights_;
  std::vector<float> zeros_;  // A pixel of padding.
  Finish finish_;
};

}  // namespace

const Tactic kWinogradConv = {.name = "conv_winograd",
                              .approximate = true,
                              .fit = WinogradConv::fit,
                              .packings = WinogradConv::packings,
                              .prepare = make_kernel<WinogradConv>,
                              .variant_knob = "outputs"};

}  // namespace burnish
