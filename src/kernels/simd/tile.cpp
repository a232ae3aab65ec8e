#include "kernels/simd/tile.h"

#include <utility>

#include "kernels/simd/tile_sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/tile.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/sums.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

constexpr int kLineFloats = 16;
constexpr TileSizes kSizes = HWY_TARGET == HWY_NEON ? kNeonSizes : TileSizes{kLanes, kRegisters};

HWY_INLINE void fetch_to_read(const float* line) { __builtin_prefetch(line); }

// Takes the line away from any other core that still has it from an earlier layer.
HWY_INLINE void fetch_to_write(const float* line) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("prefetchw %a0" : : "p"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// The way out for a tile whose last vector is partial. Rare, so shared by all tile shapes.
HWY_NOINLINE void store_ragged(const Strip& strip, const float* sums, int width, int64_t first,
                               int rows) {
  for (int row = 0; row < rows; ++row) {
    const int64_t start = (first + row) * strip.c_stride;
    for_each_vector(strip.columns, [&](int64_t column, int count) BURNISH_LAMBDA {
      Vec sum[1] = {load(sums + row * width + column)};
      if (strip.addend) sum[0] = hn::Add(sum[0], load(strip.addend + start + column, count));
      if (strip.finish) clip_all(*strip.finish, sum);
      store(sum[0], strip.c + start + column, count);
    });
  }
}

template <int kRows, int kVectors>
struct Tile {
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int kLines = (kWidth + kLineFloats - 1) / kLineFloats;
  static constexpr int kAhead = prefetch_lines(kWidth);

  Vec sums[kRows * kVectors];

  // Calls body(sum, row, column) for each sum.
  template <class Body>
  HWY_INLINE void for_each(const Body& body) {
    BURNISH_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) body(sums[i], i / kVectors, i % kVectors * kLanes);
  }

  HWY_INLINE void step(const float* const* rows, int64_t k, const float* b) {
    Vec weights[kVectors];
    BURNISH_UNROLL
    for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
    BURNISH_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vec a = splat(rows[row][k]);
      BURNISH_UNROLL
      for (int v = 0; v < kVectors; ++v) accumulate(sums[row * kVectors + v], a, weights[v]);
    }
  }

#if HWY_TARGET == HWY_NEON
  // NEON multiplies by any one lane of a register, so one load of A serves four steps.
  HWY_INLINE void steps(const float* const* rows, int64_t k, const float* b) {
    Vec a[kRows];
    BURNISH_UNROLL
    for (int row = 0; row < kRows; ++row) a[row] = load(rows[row] + k);
    [&]<int... kLane>(std::integer_sequence<int, kLane...>) BURNISH_LAMBDA {
      (step_by_lane<kLane>(a, b + kLane * kWidth), ...);
    }
    (std::make_integer_sequence<int, kTileUnroll>());
  }

  template <int kLane>
  HWY_INLINE void step_by_lane(const Vec (&a)[kRows], const float* b) {
    BURNISH_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec weights = load(b + v * kLanes);
      BURNISH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        asm("fmla %0.4s, %1.4s, %2.s[%3]"
            : "+w"(sums[row * kVectors + v].raw)
            : "w"(weights.raw), "w"(a[row].raw), "i"(kLane));
      }
    }
  }
#else
  HWY_INLINE void steps(const float* const* rows, int64_t k, const float* b) {
    BURNISH_UNROLL
    for (int i = 0; i < kTileUnroll; ++i) step(rows, k + i, b + i * kWidth);
  }
#endif

  HWY_INLINE void multiply(Strip& strip, int64_t first) {
    const float* rows[kRows];
    BURNISH_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const int64_t index = first + row;
      rows[row] = strip.a + (strip.row_offsets ? strip.row_offsets[index] : index * strip.a_stride);
    }
    const float* b = strip.b;
    const char* prefetch = strip.prefetch;
    for (const Segment& segment : strip.segments) {
      int64_t k = segment.offset;
      const int64_t end = k + segment.depth;
      for (; k + kTileUnroll <= end; k += kTileUnroll, b += kTileUnroll * kWidth) {
        BURNISH_UNROLL
        for (int line = 0; line < kAhead; ++line) __builtin_prefetch(prefetch + line * 64, 0, 2);
        prefetch += strip.prefetch_step;
        steps(rows, k, b);
      }
      for (; k < end; ++k, b += kWidth) step(rows, k, b);
    }
    strip.prefetch = prefetch;
  }

  HWY_INLINE void write(const Strip& strip, int64_t first) {
    const int64_t stride = strip.c_stride;
    if (strip.columns != kWidth) {
      float spilled[kRows * kWidth];
      for_each([&](Vec& sum, int row, int column)
                   BURNISH_LAMBDA { store(sum, spilled + row * kWidth + column); });
      return store_ragged(strip, spilled, kWidth, first, kRows);
    }
    if (strip.addend) {
      const float* addend = strip.addend + first * stride;
      for_each([&](Vec& sum, int row, int column)
                   BURNISH_LAMBDA { sum = hn::Add(sum, load(addend + row * stride + column)); });
    }
    if (strip.finish) clip_all(*strip.finish, sums);
    float* c = strip.c + first * stride;
    for_each([&](Vec& sum, int row, int column)
                 BURNISH_LAMBDA { store(sum, c + row * stride + column); });
  }

  // A tile's rows of C lie too far apart for the hardware to foresee.
  template <void (*kFetch)(const float*)>
  static HWY_INLINE void prefetch_rows(const float* start, int64_t stride) {
    BURNISH_UNROLL
    for (int i = 0; i < kRows * kLines; ++i) {
      kFetch(start + i / kLines * stride + i % kLines * kLineFloats);
    }
  }

  static void run_strip(Strip& strip, int64_t first, int64_t last) {
    float bias[kWidth] = {};
    if (strip.bias) {
      for_each_vector(strip.columns, [&](int64_t column, int count) BURNISH_LAMBDA {
        store(load(strip.bias + column, count), bias + column);
      });
    }
    const ActivateFn activate = strip.finish ? strip.finish->afterwards : nullptr;
    // Activations run faster on more rows, unless those would crowd each other out of one cache
    // set.
    const int64_t batch = strip.c_stride % 256 == 0 ? kRows : 4 * kRows;
    for (int64_t row = first, activated = first; row < last;) {
      prefetch_rows<fetch_to_write>(strip.c + row * strip.c_stride, strip.c_stride);
      if (strip.addend)
        prefetch_rows<fetch_to_read>(strip.addend + row * strip.c_stride, strip.c_stride);

      Tile tile;
      tile.for_each([&](Vec& sum, int, int column) BURNISH_LAMBDA { sum = load(bias + column); });
      tile.multiply(strip, row);
      tile.write(strip, row);
      row += kRows;
      if (activate && (row - activated == batch || row == last)) {
        float* c = strip.c + activated * strip.c_stride;
        activate(strip.finish->activation, c, c, row - activated, strip.columns, strip.c_stride);
        activated = row;
      }
    }
  }
};

// Each row of this tile is one panel's part of the same row of C.
template <int kVectors>
void run_row(const Strip& strip, int64_t row, int64_t panel_stride) {
  using Parts = Tile<kRowPanels, kVectors>;
  constexpr int kWidth = Parts::kWidth;
  Parts tile;
  tile.for_each([&](Vec& sum, int panel, int column) BURNISH_LAMBDA {
    sum = strip.bias ? load(strip.bias + panel * kWidth + column) : zero();
  });
  const float* a = strip.a + (strip.row_offsets ? strip.row_offsets[row] : row * strip.a_stride);
  const float* b = strip.b;
  for (const Segment& segment : strip.segments) {
    for (int64_t k = segment.offset; k < segment.offset + segment.depth; ++k, b += kWidth) {
      const Vec factor = splat(a[k]);
      tile.for_each([&](Vec& sum, int panel, int column) BURNISH_LAMBDA {
        accumulate(sum, factor, load(b + panel * panel_stride + column));
      });
    }
  }
  const int64_t start = row * strip.c_stride;
  float* c = strip.c + start;
  tile.write({.columns = kWidth,
              .c = c,
              .c_stride = kWidth,
              .addend = strip.addend ? strip.addend + start : nullptr,
              .finish = strip.finish},
             0);
  if (strip.finish && strip.finish->afterwards) {
    strip.finish->afterwards(strip.finish->activation, c, c, kRowPanels, kWidth, kWidth);
  }
}

void scale_rows(const float* from, const float* factors, float* to, int64_t rows, int vectors) {
  for (int64_t row = 0; row < rows; ++row) {
    const Vec factor = splat(factors[row]);
    for (int v = 0; v < vectors; ++v, from += kLanes, to += kLanes)
      store(hn::Mul(load(from), factor), to);
  }
}

double burn(int64_t rounds) {
  constexpr int kSums = kRegisters - 4;
  // Volatile, so that the compiler can neither foresee nor discard the work.
  volatile float opaque = 0.5F;
  Vec sums[kSums];
  BURNISH_UNROLL
  for (Vec& sum : sums) sum = splat(opaque);
  const Vec half = splat(opaque);
  for (int64_t round = 0; round < rounds; ++round) {
    BURNISH_UNROLL
    for (Vec& sum : sums) accumulate(sum, half, half);
  }
  BURNISH_UNROLL
  for (const Vec& sum : sums) opaque = hn::GetLane(sum);
  return 2.0 * kLanes * kSums * rounds;
}

template <int kVectors, int... kRows>
constexpr void add_tiles(TileSet& set, std::integer_sequence<int, kRows...>) {
  set.strips[kVectors] = {nullptr, &Tile<kRows + 1, kVectors>::run_strip...};
  set.rows[kVectors] = run_row<kVectors>;
  if constexpr (kVectors < kSizes.widest()) {
    add_tiles<kVectors + 1>(set, std::make_integer_sequence<int, kSizes.tallest(kVectors + 1)>());
  }
}

constexpr TileSet kTileSet = [] {
  TileSet set = kSizes.outline();
  set.scale_rows = scale_rows;
  set.burn = burn;
  add_tiles<1>(set, std::make_integer_sequence<int, kSizes.tallest(1)>());
  return set;
}();

}  // namespace
}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

const TileSet& tile_set(Isa isa) {
  static constexpr TileSet kNeonOutline = kNeonSizes.outline();
  return isa == Isa::kNeon && !HWY_ARCH_ARM ? kNeonOutline : *BURNISH_FOR_ISA(isa, kTileSet);
}

}  // namespace burnish
#endif
