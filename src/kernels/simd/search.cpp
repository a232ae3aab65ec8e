#include "kernels/simd/search.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/search.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

int64_t next_above(const float* line, int64_t begin, int64_t end, float sign, float bar) {
  for (; begin + kLanes <= end; begin += kLanes) {
    const auto above = hn::Not(hn::Le(hn::Mul(load(line + begin), splat(sign)), splat(bar)));
    if (!hn::AllFalse(Floats(), above)) return begin + hn::FindFirstTrue(Floats(), above);
  }
  while (begin < end && sign * line[begin] <= bar) ++begin;
  return begin;
}

void best_rows(const float* from, int64_t size, int64_t columns, int64_t stride, float sign,
               int64_t* rows) {
  const hn::RebindToSigned<Floats> ints;
  for_each_vector(columns, [&](int64_t column, int count) BURNISH_LAMBDA {
    Vec best = hn::Mul(load(from + column, count), splat(sign));
    auto choice = hn::Zero(ints);
    for (int32_t row = 1; row < size; ++row) {
      const Vec x = hn::Mul(load(from + row * stride + column, count), splat(sign));
      const auto better = hn::Gt(x, best);
      best = hn::IfThenElse(better, x, best);
      choice = hn::IfThenElse(hn::RebindMask(ints, better), hn::Set(ints, row), choice);
    }
    int32_t lanes[kLanes];
    hn::StoreU(choice, ints, lanes);
    for (int i = 0; i < count; ++i) rows[column + i] = lanes[i];
  });
}

constexpr Scans kSearch = {next_above, best_rows};

}  // namespace
}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

const Scans& search(Isa isa) { return *BURNISH_FOR_ISA(isa, kSearch); }

}  // namespace burnish
#endif
