#include "kernels/simd/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// The side of the squares that are finished one at a time, so that whole cache lines are used
// before a stride of a power of two can evict them.
constexpr int64_t kSquare = 16;

void transpose_singly(TransposeBlock block) {
  for (int64_t first = 0; first < block.rows; first += kSquare) {
    const int64_t last = HWY_MIN(first + kSquare, block.rows);
    for (int64_t column = 0; column < block.columns; ++column) {
      for (int64_t row = first; row < last; ++row) {
        block.to[column * block.to_stride + row] = block.from[row * block.from_stride + column];
      }
    }
  }
}

#if HWY_TARGET == HWY_SCALAR

void transpose(const TransposeBlock& block) { transpose_singly(block); }

#else

// Shuffles work within 128 bits, and past 256 the loads that fill a vector cost what it saves.
using Wide = hn::CappedTag<uint32_t, 8>;
using Narrow = hn::CappedTag<uint32_t, 4>;
constexpr int kWide = hn::MaxLanes(Wide());

// Four elements of a row and, in a wide vector, those four rows further down.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_fours(Tag tag, const uint32_t* from, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    return hn::Combine(tag, hn::LoadU(Narrow(), from + 4 * stride), hn::LoadU(Narrow(), from));
  }
}

// As many rows as `tag` has lanes, by four columns.
template <class Tag>
HWY_INLINE void transpose_tile(Tag tag, const TransposeBlock& block, int64_t row, int64_t column) {
  const int64_t stride = block.from_stride;
  const uint32_t* from = block.from + row * stride + column;
  const auto a = load_fours(tag, from, stride);
  const auto b = load_fours(tag, from + stride, stride);
  const auto c = load_fours(tag, from + 2 * stride, stride);
  const auto d = load_fours(tag, from + 3 * stride, stride);
  const auto ac_low = hn::InterleaveLower(tag, a, c);
  const auto bd_low = hn::InterleaveLower(tag, b, d);
  const auto ac_high = hn::InterleaveUpper(tag, a, c);
  const auto bd_high = hn::InterleaveUpper(tag, b, d);
  uint32_t* to = block.to + column * block.to_stride + row;
  hn::StoreU(hn::InterleaveLower(tag, ac_low, bd_low), tag, to);
  hn::StoreU(hn::InterleaveUpper(tag, ac_low, bd_low), tag, to + block.to_stride);
  hn::StoreU(hn::InterleaveLower(tag, ac_high, bd_high), tag, to + 2 * block.to_stride);
  hn::StoreU(hn::InterleaveUpper(tag, ac_high, bd_high), tag, to + 3 * block.to_stride);
}

// The block holds at least one tile. Those at its edges move inwards, and overlap their neighbours.
template <class Tag>
void transpose_tiles(Tag tag, TransposeBlock block) {
  constexpr int64_t kHeight = hn::MaxLanes(Tag());
  for (int64_t first = 0; first < block.rows; first += kSquare) {
    const int64_t last = HWY_MIN(first + kSquare, block.rows);
    for (int64_t column = 0; column < block.columns; column += 4) {
      for (int64_t row = first; row < last; row += kHeight) {
        transpose_tile(tag, block, HWY_MIN(row, block.rows - kHeight),
                       HWY_MIN(column, block.columns - 4));
      }
    }
  }
}

// Two halves to pairs, as a channel shuffle makes.
void interleave_two(TransposeBlock block) {
  for (int64_t next = 0; next < block.columns; next += kWide) {
    const int64_t column = HWY_MIN(next, block.columns - kWide);
    const uint32_t* from = block.from + column;
    hn::StoreInterleaved2(hn::LoadU(Wide(), from), hn::LoadU(Wide(), from + block.from_stride),
                          Wide(), block.to + 2 * column);
  }
}

// Three planes to pixels.
void interleave_three(TransposeBlock block) {
  for (int64_t next = 0; next < block.columns; next += kWide) {
    const int64_t column = HWY_MIN(next, block.columns - kWide);
    const uint32_t* from = block.from + column;
    hn::StoreInterleaved3(hn::LoadU(Wide(), from), hn::LoadU(Wide(), from + block.from_stride),
                          hn::LoadU(Wide(), from + 2 * block.from_stride), Wide(),
                          block.to + 3 * column);
  }
}

// Pixels to three planes.
void separate_three(TransposeBlock block) {
  for (int64_t next = 0; next < block.rows; next += kWide) {
    const int64_t row = HWY_MIN(next, block.rows - kWide);
    hn::Vec<Wide> a;
    hn::Vec<Wide> b;
    hn::Vec<Wide> c;
    hn::LoadInterleaved3(Wide(), block.from + 3 * row, a, b, c);
    hn::StoreU(a, Wide(), block.to + row);
    hn::StoreU(b, Wide(), block.to + block.to_stride + row);
    hn::StoreU(c, Wide(), block.to + 2 * block.to_stride + row);
  }
}

void transpose(const TransposeBlock& block) {
  if (block.rows == 2 && block.to_stride == 2 && block.columns >= kWide) {
    interleave_two(block);
  } else if (block.rows == 3 && block.to_stride == 3 && block.columns >= kWide) {
    interleave_three(block);
  } else if (block.columns == 3 && block.from_stride == 3 && block.rows >= kWide) {
    separate_three(block);
  } else if (block.columns < 4 || block.rows < 4) {
    transpose_singly(block);
  } else if (block.rows < kWide) {
    transpose_tiles(Narrow(), block);
  } else {
    transpose_tiles(Wide(), block);
  }
}

#endif

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

TransposeFn transpose_fn(Isa isa) { return BURNISH_FOR_ISA(isa, transpose); }

}  // namespace burnish
#endif
