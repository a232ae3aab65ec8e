#include "kernels/panels.h"

#include "kernels/simd/tile.h"
#include "kernels/simd/transpose.h"

namespace burnish {

Knob Panels::knob(Isa isa, int64_t columns) {
  const TileSet& tiles = tile_set(isa);
  const int64_t needed = ceil_div(columns, tiles.lanes);
  // The time for one row of a panel: its multiply-adds, and a little for each load that feeds them.
  const auto panel_cost = [&](int64_t vectors) {
    if (vectors == 0) return 0.0;
    const double rows = tiles.max_rows[vectors];
    return vectors + 0.1 * (1 + 4 * vectors / rows) + (vectors == 1 ? 0.3 : 0);
  };
  const auto cost = [&](int vectors) {
    const int64_t whole_panels = needed / vectors;
    return whole_panels * panel_cost(vectors) + panel_cost(needed % vectors);
  };
  Knob knob = {"vectors"};
  for (int vectors = needed == 1 ? 1 : 2; vectors <= std::min<int64_t>(tiles.max_vectors, needed);
       ++vectors) {
    knob.values.push_back(vectors);
  }
  knob.preferred = std::ranges::min(knob.values, {}, cost);
  return knob;
}

Panels::Panels(Isa isa, int vectors, int64_t depth, int64_t columns)
    : isa_(isa),
      lanes_(tile_set(isa).lanes),
      vectors_(vectors),
      depth_(depth),
      columns_(columns),
      last_vectors_((ceil_div(columns, lanes_) - 1) % vectors + 1) {}

void Panels::pack_panel(int64_t panel, Range rows, MatrixView from, float* packed) const {
  const Range columns = columns_of(panel);
  const int64_t stride = vectors_of(panel) * lanes_;
  const float* source = from.data + columns.begin * from.column_stride;
  float* target = packed + offset(panel, rows.begin);
  if (from.column_stride == 1) {
    // The rows may lie too far apart for the hardware to foresee.
    constexpr int64_t kRowsAhead = 8;
    for (int64_t row = 0; row < rows.size(); ++row) {
      const float* soon = source + std::min(row + kRowsAhead, rows.size() - 1) * from.row_stride;
      __builtin_prefetch(soon);
      __builtin_prefetch(soon + columns.size() - 1);
      std::copy_n(source + row * from.row_stride, columns.size(), target + row * stride);
    }
  } else if (from.row_stride == 1) {
    transpose_fn(isa_)({reinterpret_cast<const uint32_t*>(source),
                        reinterpret_cast<uint32_t*>(target), columns.size(), rows.size(),
                        from.column_stride, stride});
  } else {
    for (int64_t row = 0; row < rows.size(); ++row) {
      for (int64_t column = 0; column < columns.size(); ++column) {
        target[row * stride + column] = source[row * from.row_stride + column * from.column_stride];
      }
    }
  }
  pad_panel(panel, rows, packed);
}

void Panels::pack_filters(int64_t panel, int64_t taps, const float* filters, float* packed) const {
  if (taps == 1) return pack_panel(panel, {0, depth_}, {filters, 1, depth_}, packed);
  const Range columns = columns_of(panel);
  const int64_t inputs = depth_ / taps;
  const int64_t tap_stride = inputs * vectors_of(panel) * lanes_;
  const TransposeFn transpose = transpose_fn(isa_);
  for (int64_t input = 0; input < inputs; ++input) {
    transpose({reinterpret_cast<const uint32_t*>(filters + columns.begin * depth_ + input * taps),
               reinterpret_cast<uint32_t*>(packed + offset(panel, input)), columns.size(), taps,
               depth_, tap_stride});
  }
  pad_panel(panel, {0, depth_}, packed);
}

void Panels::pad_panel(int64_t panel, Range rows, float* packed) const {
  const int64_t used = columns_of(panel).size();
  const int64_t spare = vectors_of(panel) * lanes_ - used;
  for (int64_t row = rows.begin; row < rows.end && spare > 0; ++row) {
    std::fill_n(packed + offset(panel, row) + used, spare, 0.0F);
  }
}

void Panels::scale_rows(int64_t panel, const float* packed, const float* factors,
                        float* scaled) const {
  const int64_t start = offset(panel, 0);
  tile_set(isa_).scale_rows(packed + start, factors, scaled + start, depth_, vectors_of(panel));
}

void Panels::pack(MatrixView from, float* packed) const {
  for (int64_t panel = 0; panel < count(); ++panel) pack_panel(panel, {0, depth_}, from, packed);
}

}  // namespace burnish
