// TopK, ArgMax and ArgMin by one pass over each line: an element is looked at twice only if it
// beats the K-th best so far, which soon becomes rare.
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "kernels/plain_kernel.h"
#include "kernels/simd/search.h"
#include "kernels/tactics.h"
#include "ops/compute.h"

namespace burnish {
namespace {

// A value's rank in the upper half and its position in the lower, so that the greater key comes
// first in the result. NaN is the largest value, and the two zeros are equal.
using Key = uint64_t;

class Selector {
 public:
  Selector(Isa isa, int64_t size, int64_t stride, int64_t k, bool largest)
      : search_(&search(isa)), size_(size), stride_(stride), k_(k), largest_(largest) {}

  // Room for the best so far, and as many newcomers as make thinning them out worth its cost.
  int64_t capacity() const { return std::min(size_, 2 * k_ + 64); }

  void run(const float* line, Key* keys, float* values, int64_t* indices) const {
    const float sign = largest_ ? 1 : -1;
    float bar = std::numeric_limits<float>::quiet_NaN();  // Lets everything pass.
    int64_t count = 0;
    for (int64_t i = 0; i < size_; ++i) {
      if (sign * line[i * stride_] <= bar) {
        if (stride_ != 1) continue;
        i = search_->next_above(line, i, size_, sign, bar);
        if (i == size_) break;
      }
      const Key newcomer = key(line[i * stride_], i);
      if (k_ <= kFew) {
        int64_t place = count;
        for (; place > 0 && keys[place - 1] < newcomer; --place) keys[place] = keys[place - 1];
        keys[place] = newcomer;
        count = std::min(count + 1, k_);
        if (count == k_) bar = sign * line[position(keys[k_ - 1]) * stride_];
        continue;
      }
      if (count == capacity()) {
        std::nth_element(keys, keys + k_ - 1, keys + count, std::greater());
        bar = sign * line[position(keys[k_ - 1]) * stride_];
        count = k_;
      }
      keys[count++] = newcomer;
    }
    std::nth_element(keys, keys + k_ - 1, keys + count, std::greater());
    std::sort(keys, keys + k_, std::greater());
    for (int64_t i = 0; i < k_; ++i) {
      values[i * stride_] = line[position(keys[i]) * stride_];
      if (indices) indices[i * stride_] = position(keys[i]);
    }
  }

 private:
  // So few of the best are kept in order, which raises the bar with each newcomer.
  static constexpr int64_t kFew = 16;

  Key key(float x, int64_t position) const {
    constexpr uint32_t kSign = 1U << 31;
    const auto bits = std::bit_cast<uint32_t>(x);
    const uint32_t rank = std::isnan(x) ? ~0U : bits > kSign ? ~bits : bits | kSign;
    return Key{largest_ ? rank : ~rank} << 32 | ~static_cast<uint32_t>(position);
  }

  static int64_t position(Key key) { return ~static_cast<uint32_t>(key); }

  const Scans* search_;
  int64_t size_;
  int64_t stride_;
  int64_t k_;
  bool largest_;
};

bool fits_top_k(const Site& site) {
  return site.node.op == "TopK" && site.input(0).dtype == DType::kFloat32 &&
         !site.attributes().has("heap_order");
}

Step plan_top_k(const KernelJob& job) {
  const Shape& shape = job.input(0).shape;
  const int axis =
      normalize_axis(job.attributes().get<int64_t>("axis", -1), static_cast<int>(shape.size()));
  const AxisSplit from = split_at(shape, axis);
  const AxisSplit to = split_at(job.output().shape, axis);
  if (from.size > std::numeric_limits<uint32_t>::max()) return {};

  const Selector selector(job.site.isa, from.size, from.inner, to.size,
                          job.attributes().get<int64_t>("largest", 1) != 0);
  const int64_t lanes = from.outer * from.inner;
  const int64_t parts = std::min<int64_t>(job.team(4 * lanes * from.size).threads, lanes);
  const auto run = [=](const Buffers& buffers) {
    auto* indices =
        buffers.outputs.size() > 1 ? static_cast<int64_t*>(buffers.outputs[1]) : nullptr;
    parallel_for(parts, static_cast<int>(parts), [&](int64_t part, int) {
      Key* keys = reinterpret_cast<Key*>(buffers.scratch) + part * selector.capacity();
      const Range own = share(lanes, parts, part);
      for (int64_t lane = own.begin; lane < own.end; ++lane) {
        const int64_t target = lane_start(to, lane);
        selector.run(buffers.input(0) + lane_start(from, lane), keys, buffers.output() + target,
                     indices ? indices + target : nullptr);
      }
    });
  };
  return {run, parts * selector.capacity() * sizeof(Key)};
}

bool fits_arg(const Site& site) {
  return is_float_op(site, {"ArgMax", "ArgMin"}) &&
         site.attributes().get<int64_t>("select_last_index", 0) == 0;
}

// As in the reference, a NaN neither beats nor is beaten.
int64_t best_of_line(const Scans& loops, const float* line, int64_t size, float sign) {
  int64_t best = 0;
  for (int64_t i = 0; (i = loops.next_above(line, i + 1, size, sign, sign * line[best])) < size;) {
    if (sign * line[i] > sign * line[best]) best = i;
  }
  return best;
}

Step plan_arg(const KernelJob& job) {
  constexpr int64_t kStrip = 64;
  const Shape& shape = job.input(0).shape;
  const AxisSplit split = split_at(shape, normalize_axis(job.attributes().get<int64_t>("axis", 0),
                                                         static_cast<int>(shape.size())));
  if (split.size > std::numeric_limits<int32_t>::max()) return {};
  const float sign = job.op() == "ArgMax" ? 1 : -1;
  const int64_t strips = ceil_div(split.inner, kStrip);
  const Team team = job.team(element_count(shape));
  return {[=, &loops = search(job.site.isa)](const Buffers& buffers) {
    team.for_runs(split.outer * strips, [&](Range units) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        const int64_t column = unit % strips * kStrip;
        const float* from = buffers.input(0) + unit / strips * split.size * split.inner + column;
        int64_t* to = buffers.output<int64_t>() + unit / strips * split.inner + column;
        if (split.inner == 1) {
          *to = best_of_line(loops, from, split.size, sign);
        } else {
          loops.best_rows(from, split.size, std::min(kStrip, split.inner - column), split.inner,
                          sign, to);
        }
      }
    });
  }};
}

}  // namespace

const Tactic kArgExtreme = plain_tactic<fits_arg, plan_arg>("arg_extreme");
const Tactic kTopK = plain_tactic<fits_top_k, plan_top_k>("top_k");

}  // namespace burnish
