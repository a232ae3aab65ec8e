#include "kernels/narrow_windows.h"

#include <algorithm>
#include <cstring>

#include "base/memory.h"
#include "base/thread_pool.h"

namespace burnish {
namespace {

Windows windows_in_words(const NarrowFilters& filters, DType dtype, Shape input, Deal deal) {
  ConvSite conv = filters.conv();
  const bool is_ready = size_of(dtype) == filters.input_size() &&
                        conv.group_in * size_of(dtype) == filters.group_words() * sizeof(float);
  conv.group_in = filters.group_words();
  input.back() = conv.in_channels();
  return {conv, input, is_ready ? deal : Deal()};
}

}  // namespace

NarrowWindows::NarrowWindows(const NarrowFilters& filters, DType dtype, const Shape& input,
                             Deal deal)
    : filters_(&filters),
      functions_(&endings(filters.panels().isa())),
      windows_(windows_in_words(filters, dtype, input, deal)),
      source_size_(size_of(dtype)),
      positions_(element_count(input) / input.back()),
      position_bytes_(filters.conv().groups * filters.group_words() * sizeof(float)),
      rounds_(filters.is_integer() && dtype == DType::kFloat32) {
  if (windows_.padded_size() > 0) {
    staged_bytes_ = round_up(windows_.padded_size() * sizeof(float), kAlignment);
  } else if (source_size_ != filters.input_size() ||
             position_bytes_ != input.back() * source_size_) {
    staged_bytes_ = round_up(positions_ * position_bytes_, kAlignment);
  }
  if (rounds_) levels_bytes_ = round_up(positions_ * sizeof(Levels), kAlignment);
}

const float* NarrowWindows::stage(const Buffers& buffers, int threads) const {
  if (staged_bytes_ == 0) return buffers.input(0);
  // Less than this is quicker to do than to hand over.
  constexpr int64_t kBytesForAThread = 4096;
  threads = static_cast<int>(std::clamp<int64_t>(staged_bytes_ / kBytesForAThread, 1, threads));
  parallel_for(threads, threads, [&](int64_t part, int) {
    if (windows_.padded_size() == 0) {
      const Range mine = share(positions_, threads, part);
      return convert(buffers, mine.begin, mine.begin, mine.size());
    }
    const WindowAxis& axis = windows_.along_line();
    const int64_t length = axis.pad_begin + axis.input + axis.pad_end;
    const Range lines = share(windows_.lines(), threads, part);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const int64_t source = windows_.source_of(line);
      pad(buffers, line * length, source < 0 ? length : axis.pad_begin);
      if (source < 0) continue;
      convert(buffers, source * axis.input, line * length + axis.pad_begin, axis.input);
      pad(buffers, (line + 1) * length - axis.pad_end, axis.pad_end);
    }
  });
  return reinterpret_cast<const float*>(buffers.scratch);
}

void NarrowWindows::convert(const Buffers& buffers, int64_t from, int64_t to, int64_t count) const {
  const ConvSite& conv = filters_->conv();
  const int64_t size = filters_->input_size();
  const std::byte* source = buffers.input<std::byte>(0) + from * conv.in_channels() * source_size_;
  std::byte* target = buffers.scratch + to * position_bytes_;
  const Conversion rows = {.rows = count * conv.groups,
                           .columns = conv.group_in,
                           .from = source,
                           .from_stride = conv.group_in,
                           .to = target,
                           .to_stride = position_bytes_ / conv.groups / size};
  if (source_size_ == 1 && rows.columns == 3 && rows.to_stride == 4) {
    const auto spread = size == 1 ? functions_->colours_to_bytes : functions_->colours_to_shorts;
    return spread(reinterpret_cast<const uint8_t*>(source), target, rows.rows);
  }
  const bool ragged = rows.to_stride != rows.columns;
  // The extra channels' weights are zero, but so much as a NaN would get through.
  if (ragged) std::memset(target, 0, count * position_bytes_);
  if (rounds_) {
    const auto round = size == 1 ? functions_->round_to_bytes : functions_->round_to_shorts;
    round(rows, buffers.input(kRowFactors), row_levels(buffers) + from);
  } else if (source_size_ != size) {
    functions_->bytes_to_shorts(rows);
  } else if (ragged) {
    for (int64_t row = 0; row < rows.rows; ++row) {
      std::memcpy(target + row * rows.to_stride * size, source + row * rows.columns * size,
                  rows.columns * size);
    }
  } else {
    std::memcpy(target, source, count * position_bytes_);
  }
}

// With the level that stands for zero.
void NarrowWindows::pad(const Buffers& buffers, int64_t to, int64_t count) const {
  const int32_t zero = levels_at(buffers, kInputScale).zero;
  std::byte* target = buffers.scratch + to * position_bytes_;
  if (filters_->dot() == Dot::kShorts) {
    std::fill_n(reinterpret_cast<uint16_t*>(target), count * position_bytes_ / 2, zero);
  } else {
    std::memset(target, zero, count * position_bytes_);
  }
}

}  // namespace burnish
