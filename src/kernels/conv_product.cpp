#include "kernels/conv_product.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/thread_pool.h"
#include "ir/elements.h"
#include "kernels/packed_weights.h"

namespace burnish {

namespace {

int64_t reach_of(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

Range inner_outputs(const WindowAxis& axis) {
  const int64_t begin = std::min(axis.output, ceil_div(axis.pad_begin, axis.stride));
  const int64_t room = axis.pad_begin + axis.input - reach_of(axis);
  return {begin, std::clamp<int64_t>(room < 0 ? 0 : room / axis.stride + 1, begin, axis.output)};
}

}  // namespace

Windows::Windows(const ConvSite& conv, const Shape& input, Deal deal)
    : window_(conv.window(input)), shape_(input), group_in_(conv.group_in) {
  for (size_t i = 0; i < window_.size(); ++i)
    shape_[i + 1] += window_[i].pad_begin + window_[i].pad_end;
  padded_size_ = shape_ == input ? 0 : element_count(shape_);
  const auto pointwise = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1;
  };
  pointwise_ = std::ranges::all_of(window_, pointwise);
  if (padded_size_ > 0 && !pointwise_ && deal.tasks > 0) read_in_place_if_cheaper(input, deal);
  strides_ = strides_of(shape_);

  Ints taps = {0};
  for (size_t i = 0; i < window_.size(); ++i) {
    taps = spread(taps, window_[i].kernel, window_[i].dilation * strides_[i + 1]);
  }
  for (const int64_t tap : taps) {
    if (segments_.empty() || segments_.back().offset + segments_.back().depth != tap) {
      segments_.push_back({tap, 0});
    }
    segments_.back().depth += conv.group_in;
  }
}

void Windows::read_in_place_if_cheaper(const Shape& input, Deal deal) {
  // Starting a copy takes about as long as moving this many floats.
  constexpr double kCopyOverhead = 48;
  constexpr int64_t kLargeCopy = 1 << 20;
  const WindowAxis& last = window_.back();
  const int64_t reach = reach_of(last);
  const int64_t channels = input.back();
  if (last.input <= 2 * reach) return;

  const Ints strides = strides_of(input);
  Ints lines = {0};
  double all_lines = input[0];
  double inner_lines = input[0];
  for (size_t i = 0; i + 1 < window_.size(); ++i) {
    lines = spread(lines, window_[i].kernel, window_[i].dilation * strides[i + 1]);
    all_lines *= window_[i].output;
    inner_lines *= inner_outputs(window_[i]).size();
  }
  const auto cost_of = [&](int64_t windows) {
    const int64_t stretches = ceil_div(windows, deal.most_positions);
    const int64_t width = (windows - stretches) * last.stride + stretches * reach;
    return std::ssize(lines) * (1.0 * width * channels + stretches * kCopyOverhead);
  };
  const Range inner = inner_outputs(last);
  const double cost = inner_lines * (cost_of(inner.begin) + cost_of(last.output - inner.end)) +
                      (all_lines - inner_lines) * cost_of(last.output);
  // Tasks for other groups or columns copy the same windows again.
  const double repeats = 1.0 * deal.tasks * deal.most_positions / (all_lines * last.output);
  // A copy that stays in the cache is quick, and takes little memory.
  if (cost * repeats * (padded_size_ < kLargeCopy ? 2 : 1) > padded_size_) return;

  // A task meets two borders on each of its lines, and a stretch is cut where a band ends.
  const int64_t stretches = 2 * (ceil_div(deal.most_positions, last.output) + 1);
  const int64_t width = deal.most_positions * last.stride + stretches * reach;
  const int64_t band_width = lines.size() == 1 ? width : std::min(width, last.input);
  const int64_t bands = band_width == width ? 1 : width / (band_width - 2 * reach) + 1;
  // One more, for an input of bytes that is not aligned to words.
  const int64_t patch_size = round_up(bands * (lines.back() + band_width * channels) + 1, 16);
  if (deal.threads * patch_size >= padded_size_) return;

  shape_ = input;
  padded_size_ = 0;
  std::ranges::transform(window_, std::back_inserter(inner_), inner_outputs);
  lines_ = std::move(lines);
  band_width_ = band_width;
  patch_size_ = patch_size;
}

const float* Windows::pad(const float* input, float* padded, int threads) const {
  if (padded_size_ == 0) return input;
  parallel_for(threads, threads, [&](int64_t part, int) {
    const Range mine = share(lines(), threads, part);
    for (int64_t line = mine.begin; line < mine.end; ++line) fill_line(input, padded, line);
  });
  return padded;
}

void Windows::point(GemmOperands& operands, const float* source, Range positions, float* table,
                    uint8_t zero) const {
  if (pointwise_) {
    operands.a_stride = shape_.back();
    operands.a = source + positions.begin * shape_.back();
    return;
  }
  auto* offsets = reinterpret_cast<int64_t*>(table);
  operands.a = source;
  operands.row_offsets = offsets;
  if (patch_size_ > 0) return point_in_place(source, positions, table, zero);
  const WindowAxis& last = window_.back();
  for (int64_t position = positions.begin; position < positions.end;) {
    int64_t offset = 0;
    int64_t rest = position;
    for (size_t i = window_.size(); i-- > 0; rest /= window_[i].output) {
      offset += rest % window_[i].output * window_[i].stride * strides_[i + 1];
    }
    offset += rest * strides_[0];
    const int64_t line_end = std::min(positions.end, round_up(position + 1, last.output));
    for (; position < line_end; ++position, offset += last.stride * shape_.back())
      *offsets++ = offset;
  }
}

void Windows::point_in_place(const float* input, Range positions, float* table,
                             uint8_t zero) const {
  constexpr int64_t kWord = sizeof(float);
  const WindowAxis& last = window_.back();
  const int64_t channels = shape_.back();
  const int64_t reach = reach_of(last);
  auto* offsets = reinterpret_cast<int64_t*>(table);
  // Rows are found in whole words from the input, those in the patch too.
  const auto address = reinterpret_cast<intptr_t>(input);
  std::byte* patch =
      reinterpret_cast<std::byte*>(table + round_up(2 * positions.size(), 16)) + address % kWord;
  const int64_t patch_offset = (reinterpret_cast<intptr_t>(patch) - address) / kWord;

  int64_t band = 0;
  int64_t column = 0;
  for (int64_t position = positions.begin; position < positions.end;) {
    Stretch stretch = stretch_at(position, positions.end);
    Range& own = stretch.positions;
    int64_t offset = stretch.origin + (own.begin * last.stride - last.pad_begin) * channels;
    if (!stretch.has_all_lines || own.begin < inner_.back().begin || own.end > inner_.back().end) {
      if (column + reach > band_width_) {
        band += lines_.back() + band_width_ * channels;
        column = 0;
      }
      own.end = std::min(own.end, own.begin + (band_width_ - column - reach) / last.stride + 1);
      const int64_t place = band + column * channels;
      copy_stretch(input, stretch, patch + place * kWord, zero);
      offset = patch_offset + place;
      column += (own.size() - 1) * last.stride + reach;
    }
    for (const int64_t end = position + own.size(); position < end; ++position) {
      *offsets++ = offset;
      offset += last.stride * channels;
    }
  }
}

Windows::Stretch Windows::stretch_at(int64_t position, int64_t limit) const {
  const int64_t length = window_.back().output;
  const int64_t begin = position % length;
  Stretch stretch = {.line = position / length};
  int64_t rest = stretch.line;
  for (size_t i = window_.size() - 1; i-- > 0; rest /= window_[i].output) {
    const int64_t at = rest % window_[i].output;
    stretch.origin += (at * window_[i].stride - window_[i].pad_begin) * strides_[i + 1];
    stretch.has_all_lines &= at >= inner_[i].begin && at < inner_[i].end;
  }
  stretch.origin += rest * strides_[0];
  const Range inner = inner_.back();
  int64_t end = length;
  if (stretch.has_all_lines && begin < inner.end)
    end = begin < inner.begin ? inner.begin : inner.end;
  stretch.positions = {begin, std::min(end, begin + limit - position)};
  return stretch;
}

// Whether a window's line number `tap` lies in the input.
bool Windows::has_line(int64_t output_line, int64_t tap) const {
  for (size_t i = window_.size() - 1; i-- > 0;) {
    const WindowAxis& axis = window_[i];
    const int64_t at = output_line % axis.output * axis.stride + tap % axis.kernel * axis.dilation;
    if (at < axis.pad_begin || at >= axis.pad_begin + axis.input) return false;
    output_line /= axis.output;
    tap /= axis.kernel;
  }
  return true;
}

void Windows::copy_stretch(const float* input, const Stretch& stretch, std::byte* to,
                           uint8_t zero) const {
  const WindowAxis& last = window_.back();
  const int64_t channels = shape_.back();
  const size_t size = channels * sizeof(float);
  const int64_t first = stretch.positions.begin * last.stride - last.pad_begin;
  const int64_t width = (stretch.positions.size() - 1) * last.stride + reach_of(last);
  const int64_t begin = std::clamp<int64_t>(-first, 0, width);
  const int64_t end = std::clamp(last.input - first, begin, width);
  for (int64_t tap = 0; tap < std::ssize(lines_); ++tap) {
    std::byte* line = to + lines_[tap] * sizeof(float);
    if (begin == end || !(stretch.has_all_lines || has_line(stretch.line, tap))) {
      std::memset(line, zero, width * size);
      continue;
    }
    if (begin > 0) std::memset(line, zero, begin * size);
    // `input` starts at its group's channels, so nothing may be read past those at the end.
    std::memcpy(line + begin * size,
                input + (stretch.origin + lines_[tap] + (first + begin) * channels),
                (end - begin - 1) * size + group_in_ * sizeof(float));
    if (end < width) std::memset(line + end * size, zero, (width - end) * size);
  }
}

int64_t Windows::source_of(int64_t line) const {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t i = window_.size() - 1; i-- > 0; stride *= window_[i].input) {
    const int64_t position = line % shape_[i + 1] - window_[i].pad_begin;
    if (position < 0 || position >= window_[i].input) return -1;
    line /= shape_[i + 1];
    source += position * stride;
  }
  return source + line * stride;
}

void Windows::fill_line(const float* input, float* padded, int64_t line) const {
  const WindowAxis& last = window_.back();
  const int64_t channels = shape_.back();
  const int64_t length = strides_[window_.size() - 1];
  float* target = padded + line * length;
  const int64_t source = source_of(line);
  if (source < 0) {
    std::fill_n(target, length, 0.0F);
    return;
  }
  target = std::fill_n(target, last.pad_begin * channels, 0.0F);
  target = std::copy_n(input + source * last.input * channels, last.input * channels, target);
  std::fill_n(target, last.pad_end * channels, 0.0F);
}

Filters::Filters(Isa isa, ConvSite conv, int vectors)
    : conv_(std::move(conv)),
      panels_(isa, vectors, conv_.taps() * conv_.group_in, conv_.group_out),
      finish_(isa, conv_.activation()) {
  if (!conv_.weights) return;
  const float* weights = std::exchange(conv_.weights, nullptr);
  packed_ = pack_weights(packed_size(), [&](float* to) { pack(weights, to, usable_cores()); });
}

void Filters::pack(const float* weights, float* packed, int threads) const {
  parallel_for(conv_.groups * panels_.count(), threads, [&](int64_t index, int) {
    const int64_t group = index / panels_.count();
    const float* from = weights + group * conv_.group_out * panels_.depth();
    panels_.pack_filters(index % panels_.count(), conv_.taps(), from,
                         packed + group * panels_.size());
  });
}

}  // namespace burnish
