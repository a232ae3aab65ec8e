#include "kernels/gemm.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace burnish {
namespace {

// The parts of `segments` that fall in a range of their combined depth.
std::vector<Segment> cut(std::span<const Segment> segments, Range depth) {
  std::vector<Segment> parts;
  int64_t start = 0;
  for (const Segment& segment : segments) {
    const int64_t begin = std::max(depth.begin, start);
    const int64_t end = std::min(depth.end, start + segment.depth);
    if (begin < end) parts.push_back({segment.offset + begin - start, end - begin});
    start += segment.depth;
  }
  return parts;
}

// Rows cut into tiles of two neighbouring heights, which cover any count and leave no slow sliver.
class RowTiles {
 public:
  RowTiles(const TileSet& set, int vectors, int tallest, Range rows) : rows_(rows) {
    const int64_t tiles = ceil_div(rows.size(), tallest);
    const int64_t height = rows.size() / tiles;
    middle_ = rows.begin + (rows.size() - tiles * height) * (height + 1);
    tall_ = middle_ > rows.begin ? set.strips[vectors][height + 1] : nullptr;
    short_ = set.strips[vectors][height];
    // The next panel is spread over all the tiles, without skipping a cache line.
    const int64_t row_bytes = sizeof(float) * vectors * set.lanes;
    prefetch_step_ = std::min<int64_t>(ceil_div(kTileUnroll * row_bytes, tiles),
                                       64 * prefetch_lines(vectors * set.lanes));
  }

  void run(Strip& strip) const {
    strip.prefetch_step = prefetch_step_;
    if (tall_) tall_(strip, rows_.begin, middle_);
    short_(strip, middle_, rows_.end);
  }

 private:
  Range rows_;
  int64_t middle_;
  StripFn tall_;
  StripFn short_;
  int64_t prefetch_step_;
};

}  // namespace

Knob block_knob(std::string_view name, std::vector<int> sizes, int64_t total, int64_t preferred) {
  std::erase_if(sizes, [&](int size) { return size >= total; });
  sizes.push_back(kWhole);
  const int chosen = *std::ranges::lower_bound(sizes, std::min<int64_t>(preferred, kWhole));
  return {name, std::move(sizes), chosen};
}

Ints spread(const Ints& offsets, int64_t count, int64_t step) {
  Ints result;
  result.reserve(offsets.size() * count);
  for (const int64_t offset : offsets) {
    for (int64_t i = 0; i < count; ++i) result.push_back(offset + i * step);
  }
  return result;
}

int threads_for_product(double multiply_adds, int threads) {
  // About a microsecond of work, which is what it costs to hand some over.
  constexpr double kWorthAThread = 40e3;
  return static_cast<int>(std::clamp<double>(multiply_adds / kWorthAThread, 1, threads));
}

std::vector<Knob> Gemm::knobs(const Panels& panels) {
  const int tallest = tile_set(panels.isa()).max_rows[panels.vectors()];
  Knob tile_rows = {"tile_rows", {tallest}, tallest};
  // Shorter tiles need fewer row pointers, but it takes ten sums to keep both pipes busy.
  for (const int rows : {8, 5}) {
    if (rows < tallest && rows * panels.vectors() >= 10) tile_rows.values.push_back(rows);
  }
  // A panel, the next one and a block of A share L2.
  const int64_t depth = this_cpu().l2_bytes / 6 / (sizeof(float) * panels.width());
  return {tile_rows, block_knob("depth_block", {128, 256, 384, 768, 1536}, panels.depth(), depth)};
}

Gemm::Gemm(const Panels& panels, const Params& params, std::span<const Segment> segments)
    : panels_(panels), tiles_(&tile_set(panels.isa())), tile_rows_(params.at("tile_rows")) {
  const int64_t depth = panels.depth();
  const Segment whole = {0, depth};
  if (segments.empty()) segments = {&whole, 1};
  const int64_t size = round_up(ceil_div(depth, ceil_div(depth, params.at("depth_block"))), 16);
  for (int64_t begin = 0; begin < depth; begin += size) {
    const Range range = {begin, std::min(depth, begin + size)};
    blocks_.push_back({range, cut(segments, range)});
  }
}

void Gemm::run(const GemmOperands& operands, Range rows, Range panels) const {
  // The order is depth block, panel, tile: a block of A stays in L2 while each panel's weights pass
  // through L1, and no weight is read twice.
  const auto weights = [&](int64_t panel, int64_t depth) {
    return operands.b + panels_.offset(panel, depth);
  };
  const float* beyond = panels.end < panels_.count() ? weights(panels.end, 0)
                        : operands.next_b            ? operands.next_b
                                                     : operands.b;
  Strip strip = {.a = operands.a,
                 .row_offsets = operands.row_offsets,
                 .a_stride = operands.a_stride,
                 .c_stride = operands.c_stride};
  const RowTiles whole_panel(*tiles_, panels_.vectors(), tile_rows_, rows);
  for (const DepthBlock& block : blocks_) {
    const bool first = &block == &blocks_.front();
    const bool last = &block == &blocks_.back();
    strip.segments = block.segments;
    strip.finish = last ? operands.finish : nullptr;
    const float* addend = first ? operands.residual : operands.c;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Range columns = panels_.columns_of(panel);
      strip.b = weights(panel, block.depth.begin);
      strip.columns = static_cast<int>(columns.size());
      const int64_t place = columns.begin - operands.first_column;
      strip.c = operands.c + place;
      strip.bias = first && operands.bias ? operands.bias + columns.begin : nullptr;
      strip.addend = addend ? addend + place : nullptr;
      if (rows.size() == 1 && panel + kRowPanels <= panels.end &&
          (panel + kRowPanels) * panels_.width() <= panels_.columns()) {
        tiles_->rows[panels_.vectors()](strip, rows.begin, panels_.offset(1, 0));
        panel += kRowPanels - 1;
        continue;
      }
      const float* next = panel + 1 < panels.end ? weights(panel + 1, block.depth.begin)
                          : last                 ? beyond
                                                 : weights(panels.begin, block.depth.end);
      strip.prefetch = reinterpret_cast<const char*>(next);
      if (const int vectors = panels_.vectors_of(panel); vectors == panels_.vectors()) {
        whole_panel.run(strip);
      } else {
        RowTiles(*tiles_, vectors, tiles_->max_rows[vectors], rows).run(strip);
      }
    }
  }
}

std::vector<Knob> GemmGrid::knobs(const Panels& panels, int64_t rows) {
  std::vector<Knob> knobs = Gemm::knobs(panels);
  std::ranges::move(own_knobs(panels, rows), std::back_inserter(knobs));
  return knobs;
}

std::vector<Knob> GemmGrid::own_knobs(const Panels& panels, int64_t rows) {
  // Threads share the smaller operand and divide the larger.
  const bool by_columns = rows < panels.columns();
  const int64_t depth = std::min<int64_t>(panels.depth(), 768);
  const int64_t rows_in_l2 = this_cpu().l2_bytes / 8 / (depth * sizeof(float));
  return {
      {"split", {0, 1}, by_columns},
      block_knob("row_block", {12, 24, 48, 72, 108, 216}, rows,
                 by_columns ? 216 : std::clamp<int64_t>(rows_in_l2, 24, 48)),
      block_knob("column_block", {32, 64, 192, 768}, panels.columns(), by_columns ? 192 : kWhole)};
}

GemmGrid::GemmGrid(const Panels& panels, int tile_rows, int64_t batches, int64_t rows, int threads,
                   const Params& params)
    : batches_(batches),
      rows_(rows),
      tile_rows_(tile_rows),
      panels_(panels.count()),
      by_columns_(params.at("split")),
      row_parts_(ceil_div(rows, params.at("row_block"))),
      column_parts_(std::min(panels_, ceil_div(panels.columns(), params.at("column_block")))) {
  // Each weight costs a trip to memory, so even a single row counts as several.
  const double weights = 1.0 * batches * panels.size();
  threads_ = threads_for_product(weights * std::max<int64_t>(rows, 8), threads);

  // Cut finer until every thread has as many tasks, first along the axis that is to be split.
  const auto refine = [&](int64_t& parts, int64_t most) {
    const int64_t multiple = threads_ / std::gcd<int64_t>(threads_, size() / parts);
    if (size() < 16 * threads_) parts = std::max(parts, std::min(most, round_up(parts, multiple)));
  };
  const int64_t tiles = ceil_div(rows, tile_rows_);
  row_parts_ = std::min(row_parts_, tiles);
  if (by_columns_) refine(column_parts_, panels_);
  if (!by_columns_ || size() < threads_) refine(row_parts_, tiles);
  if (size() < threads_) refine(column_parts_, panels_);
}

GemmGrid::Task GemmGrid::operator[](int64_t index) const {
  const int64_t parts = row_parts_ * column_parts_;
  const int64_t part = index % parts;
  const int64_t row = by_columns_ ? part % row_parts_ : part / column_parts_;
  const int64_t column = by_columns_ ? part / row_parts_ : part % column_parts_;
  // Cutting between tiles leaves short ones only at the very end.
  const Range tiles = share(ceil_div(rows_, tile_rows_), row_parts_, row);
  return {index / parts,
          {tiles.begin * tile_rows_, std::min(rows_, tiles.end * tile_rows_)},
          share(panels_, column_parts_, column)};
}

}  // namespace burnish
