// Group and instance norms, in either layout. An image is measured in pieces that stay in cache for
// the second look that an accurate variance needs, and the pieces' moments are merged in double.
#include <cmath>

#include "kernels/plain_kernel.h"
#include "kernels/simd/moments.h"
#include "kernels/tactics.h"
#include "ops/lowered.h"

namespace burnish {
namespace {

bool fits_group_norm(const Site& site) {
  return is_float_op(site, {"GroupNormalization", "InstanceNormalization", "cpu.GroupNormalization",
                            "cpu.InstanceNormalization"});
}

// The input is seen as [sheet, pixel, column]. A sheet is a channels-last image, or one plane.
class GroupNormStep {
 public:
  explicit GroupNormStep(const KernelJob& job)
      : fns_(moment_fns(job.site.isa)),
        epsilon_(job.attributes().get<float>("epsilon", 1e-5F)),
        images_(job.input(0).shape[0]),
        channels_(job.input(1).shape[0]),
        groups_(job.op().ends_with("GroupNormalization")
                    ? job.attributes().get<int64_t>("num_groups")
                    : channels_),
        pixels_(element_count(job.input(0).shape) / images_ / channels_),
        columns_(is_lowered(job.op()) ? channels_ : 1),
        pieces_(ceil_div(pixels_, columns_ == 1 ? 1024 : 128)),
        team_(job.team(3 * images_ * channels_ * pixels_)) {}

  size_t scratch_bytes() const { return 2 * images_ * channels_ * (pieces_ + 1) * sizeof(float); }

  void operator()(const Buffers& buffers) const {
    const int64_t planes = images_ * channels_;
    auto* means = reinterpret_cast<float*>(buffers.scratch);
    float* factors = means + planes;
    float* piece_means = factors + planes;
    float* piece_squares = piece_means + planes * pieces_;
    for_each_piece(buffers, [&](int64_t index, const ImagePiece& piece) {
      fns_.measure(piece, piece_means + index * columns_, piece_squares + index * columns_);
    });
    const int64_t width = channels_ / groups_;
    for (int64_t first = 0; first < planes; first += width) {
      const Range group = {first, first + width};
      const double mean =
          average(group, [&](int64_t at, double count) { return piece_means[at] * count; });
      const double variance = average(group, [&](int64_t at, double count) {
        return piece_squares[at] + (piece_means[at] - mean) * (piece_means[at] - mean) * count;
      });
      const double inverse = 1 / std::sqrt(variance + epsilon_);
      for (int64_t plane = group.begin; plane < group.end; ++plane) {
        means[plane] = static_cast<float>(mean);
        factors[plane] = static_cast<float>(buffers.input(1)[plane % channels_] * inverse);
      }
    }
    for_each_piece(buffers, [&](int64_t index, const ImagePiece& piece) {
      const int64_t plane = index / pieces_ * columns_;
      fns_.normalize(piece, means + plane, factors + plane, buffers.input(2) + plane % channels_,
                     buffers.output() + (piece.from - buffers.input(0)));
    });
  }

 private:
  // All pieces but the last have this many pixels.
  int64_t piece_size() const { return ceil_div(pixels_, pieces_); }
  int64_t pixels_of(int64_t piece) const {
    return std::min(piece_size(), pixels_ - piece * piece_size());
  }

  template <class Body>
  void for_each_piece(const Buffers& buffers, const Body& body) const {
    team_.for_runs(images_ * channels_ / columns_ * pieces_, [&](Range run) {
      for (int64_t index = run.begin; index < run.end; ++index) {
        const int64_t pixel = index / pieces_ * pixels_ + index % pieces_ * piece_size();
        body(index, {buffers.input(0) + pixel * columns_, pixels_of(index % pieces_), columns_});
      }
    });
  }

  // The sum of term(where a piece's moments are, its pixels) over some planes, for each pixel.
  template <class Term>
  double average(Range planes, const Term& term) const {
    const auto whole = static_cast<double>(piece_size());
    const auto last = static_cast<double>(pixels_of(pieces_ - 1));
    double sum = 0;
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      const int64_t first = plane / columns_ * pieces_ * columns_ + plane % columns_;
      for (int64_t piece = 0; piece < pieces_; ++piece) {
        sum += term(first + piece * columns_, piece + 1 < pieces_ ? whole : last);
      }
    }
    return sum / static_cast<double>(planes.size() * pixels_);
  }

  MomentFns fns_;
  double epsilon_;
  int64_t images_;
  int64_t channels_;
  int64_t groups_;
  int64_t pixels_;
  int64_t columns_;
  int64_t pieces_;  // Of each sheet.
  Team team_;
};

Step plan_group_norm(const KernelJob& job) {
  const GroupNormStep step(job);
  return {step, step.scratch_bytes()};
}

}  // namespace

const Tactic kGroupNorm = plain_tactic<fits_group_norm, plan_group_norm>("group_norm");

}  // namespace burnish
