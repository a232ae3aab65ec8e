// Resize in any layout, and GridSample and RoiAlign channels-last, where the work of finding a
// sample's pixels is shared by all channels.
#include <array>

#include "kernels/plain_kernel.h"
#include "kernels/simd/blend.h"
#include "kernels/tactics.h"
#include "ops/axes.h"
#include "ops/resize.h"
#include "ops/sampling.h"

namespace burnish {
namespace {

bool fits_resize(const Site& site) {
  return is_float_op(site, {"Resize"}) &&
         site.attributes().get<std::string>("coordinate_transformation_mode", "") !=
             "tf_crop_and_resize";
}

// One axis's filter, on a tensor whose result is [outer, size, inner].
struct ResizePass {
  ResizePass(const KernelJob& job, const ResizeFilter& filter, const Shape& result)
      : split(split_at(result, filter.axis)),
        input_size(filter.input),
        taps(filter.taps),
        offsets(filter.sources),
        weights(filter.weights.begin(), filter.weights.end()),
        team(job.team(element_count(result) * taps)) {
    for (int64_t& offset : offsets) offset *= split.inner;
  }

  void run(BlendFn blend, const float* from, float* to) const {
    team.for_runs(split.outer * split.size, [&](Range rows) {
      for (int64_t row = rows.begin, end = 0; row < rows.end; row = end) {
        end = std::min(rows.end, round_up(row + 1, split.size));
        const int64_t tap = row % split.size * taps;
        blend({from + row / split.size * input_size * split.inner, &offsets[tap], &weights[tap],
               taps, to + row * split.inner, end - row, split.inner});
      }
    });
  }

  AxisSplit split;
  int64_t input_size;
  int64_t taps;
  Ints offsets;
  std::vector<float> weights;
  Team team;
};

Step plan_resize(const KernelJob& job) {
  const Tensor* inputs[] = {nullptr, nullptr, job.known(2), job.known(3)};
  Shape shape = job.input(0).shape;
  std::vector<ResizeFilter> filters = resize_filters(job.attributes(), shape, inputs);
  if (filters.empty()) return {};
  // Inner axes have the shortest rows, so they get their turn while the tensor is smallest.
  std::ranges::sort(filters, {}, [](const ResizeFilter& filter) {
    return filter.output < filter.input ? filter.axis : 2 * kMaxRank - filter.axis;
  });
  std::vector<ResizePass> passes;
  int64_t spare = 0;  // Floats for a result on the way. Two such take turns.
  for (const ResizeFilter& filter : filters) {
    if (!passes.empty()) spare = std::max(spare, round_up(element_count(shape), 16));
    shape[filter.axis] = filter.output;
    passes.emplace_back(job, filter, shape);
  }
  const auto run = [passes, spare, blend = blend_fn(job.site.isa)](const Buffers& buffers) {
    const float* from = buffers.input(0);
    for (size_t i = 0; i < passes.size(); ++i) {
      float* to = i + 1 == passes.size()
                      ? buffers.output()
                      : reinterpret_cast<float*>(buffers.scratch) + i % 2 * spare;
      passes[i].run(blend, from, to);
      from = to;
    }
  };
  return {run, spare * (passes.size() > 2 ? 2 : 1) * sizeof(float)};
}

// Adds up samples of a channels-last image, one output pixel after the other.
class Mixer {
 public:
  Mixer(BlendFn blend, const Shape& images)
      : blend_(blend), width_(images[2]), channels_(images[3]) {}

  void start(const float* image, float* to) {
    job_ = {.from = image,
            .offsets = offsets_.data(),
            .weights = weights_.data(),
            .to = to,
            .columns = channels_};
  }

  void add(const AxisTaps& rows, const AxisTaps& columns, double weight = 1) {
    if (job_.taps + int64_t{rows.count} * columns.count > kCapacity) flush();
    for (const Tap& row : rows) {
      for (const Tap& column : columns) {
        offsets_[job_.taps] = (row.pixel * width_ + column.pixel) * channels_;
        weights_[job_.taps++] = static_cast<float>(row.weight * column.weight * weight);
      }
    }
  }

  void flush() {
    blend_(job_);
    job_.taps = 0;
    job_.accumulates = true;
  }

 private:
  static constexpr int kCapacity = 64;

  BlendFn blend_;
  int64_t width_;
  int64_t channels_;
  Blend job_;
  std::array<int64_t, kCapacity> offsets_ = {};
  std::array<float, kCapacity> weights_ = {};
};

// What finding a sample costs, in floats copied.
constexpr int64_t kSampleCost = 200;

bool fits_grid_sample(const Site& site) {
  return is_float_op(site, {"cpu.GridSample"}) && site.input(1).dtype == DType::kFloat32;
}

// Most samples are bilinear and lie among four pixels, where padding plays no part. This takes
// those that start a run of `points`, many to a blend, and returns how many that was.
int64_t sample_inside(const GridSampler& sampler, const Shape& x, BlendFn blend, const float* image,
                      const float* grid, int64_t points, float* to) {
  constexpr int64_t kMost = 64;
  constexpr int64_t kTaps = 4;
  std::array<int64_t, kMost * kTaps> offsets;
  std::array<float, kMost * kTaps> weights;
  const int64_t pixel = x[3];
  const int64_t line = x[2] * pixel;
  int64_t count = 0;
  for (; count < std::min(points, kMost); ++count) {
    const double column = sampler.position(grid[2 * count], x[2]);
    const double row = sampler.position(grid[2 * count + 1], x[1]);
    if (!(column >= 0 && column < x[2] - 1 && row >= 0 && row < x[1] - 1)) break;
    const auto left = static_cast<int64_t>(column);
    const auto top = static_cast<int64_t>(row);
    const double across = column - left;
    const double down = row - top;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      offsets[count * kTaps + tap] = (top + tap / 2) * line + (left + tap % 2) * pixel;
      weights[count * kTaps + tap] =
          static_cast<float>((tap / 2 ? down : 1 - down) * (tap % 2 ? across : 1 - across));
    }
  }
  if (count > 0) blend({image, offsets.data(), weights.data(), kTaps, to, count, pixel});
  return count;
}

Step plan_grid_sample(const KernelJob& job) {
  const Shape x = job.input(0).shape;
  if (x.size() != 4) return {};
  const GridSampler sampler(job.attributes());
  const bool bilinear = job.attributes().get<std::string>("mode", "linear") == "linear";
  const int64_t points = job.output().shape[1] * job.output().shape[2];
  const Team team = job.team(x[0] * points * (kSampleCost + 4 * x[3]));
  return {[=, blend = blend_fn(job.site.isa)](const Buffers& buffers) {
    const auto taps = [&](float at, int64_t size) {
      return sampler.taps(sampler.position(at, size), size);
    };
    team.for_runs(x[0] * points, [&](Range run) {
      Mixer mixer(blend, x);
      for (int64_t point = run.begin; point < run.end;) {
        const float* image = buffers.input(0) + point / points * x[1] * x[2] * x[3];
        const float* at = buffers.input(1) + 2 * point;
        float* to = buffers.output() + point * x[3];
        const int64_t rest = std::min(run.end, round_up(point + 1, points)) - point;
        const int64_t done = bilinear ? sample_inside(sampler, x, blend, image, at, rest, to) : 0;
        point += std::max<int64_t>(done, 1);
        if (done > 0) continue;
        mixer.start(image, to);
        mixer.add(taps(at[1], x[1]), taps(at[0], x[2]));
        mixer.flush();
      }
    });
  }};
}

bool fits_roi_align(const Site& site) {
  return is_float_op(site, {"cpu.RoiAlign"}) && !RoiSettings(site.attributes()).takes_max;
}

void average_bin(Mixer& mixer, const std::array<RoiAxis, 2>& axes, int64_t row, int64_t column) {
  const double weight = 1.0 / std::max(axes[0].samples * axes[1].samples, 1);
  for (int y = 0; y < axes[0].samples; ++y) {
    const AxisTaps rows = axes[0].taps(row, y);
    for (int x = 0; x < axes[1].samples; ++x) mixer.add(rows, axes[1].taps(column, x), weight);
  }
  mixer.flush();
}

Step plan_roi_align(const KernelJob& job) {
  const Shape x = job.input(0).shape;
  const RoiSettings settings(job.attributes());
  const int64_t regions = job.output().shape[0];
  const int64_t bins = settings.height * settings.width;
  const Team team = job.team(regions * bins * 4 * (kSampleCost + 4 * x[3]));
  return {[=, blend = blend_fn(job.site.isa)](const Buffers& buffers) {
    const auto* images = buffers.input<int64_t>(2);
    const auto axes_of = [&](int64_t region) {
      return settings.axes(buffers.input(1) + 4 * region, x[1], x[2]);
    };
    // Tasks may not throw.
    for (int64_t region = 0; region < regions; ++region) {
      check_roi_image(images[region], x[0]);
      axes_of(region);
    }
    team.for_runs(regions, [&](Range run) {
      Mixer mixer(blend, x);
      for (int64_t region = run.begin; region < run.end; ++region) {
        const std::array<RoiAxis, 2> axes = axes_of(region);
        for (int64_t bin = 0; bin < bins; ++bin) {
          mixer.start(buffers.input(0) + images[region] * x[1] * x[2] * x[3],
                      buffers.output() + (region * bins + bin) * x[3]);
          average_bin(mixer, axes, bin / settings.width, bin % settings.width);
        }
      }
    });
  }};
}

}  // namespace

const Tactic kResize = plain_tactic<fits_resize, plan_resize>("resize");
const Tactic kGridSample = plain_tactic<fits_grid_sample, plan_grid_sample>("grid_sample");
const Tactic kRoiAlign = plain_tactic<fits_roi_align, plan_roi_align>("roi_align");

}  // namespace burnish
