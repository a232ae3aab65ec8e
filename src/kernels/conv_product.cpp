#include "kernels/conv_product.h"

#include <algorithm>
#include <utility>

#include "base/thread_pool.h"
#include "ir/elements.h"
#include "kernels/packed_weights.h"

namespace burnish {

Windows::Windows(const ConvSite& conv, const Shape& input, int64_t most_positions)
    : window_(conv.window(input)), shape_(input) {
  for (size_t i = 0; i < window_.size(); ++i)
    shape_[i + 1] += window_[i].pad_begin + window_[i].pad_end;
  padded_size_ = shape_ == input ? 0 : element_count(shape_);
  strides_ = strides_of(shape_);
  if (const WindowAxis& axis = window_[0];
      window_.size() == 1 && padded_size_ > 0 && most_positions < axis.output) {
    const int64_t reach = most_positions * axis.stride + axis.kernel * axis.dilation;
    if (2 * reach < axis.input) ends_ = reach;
  }

  const auto pointwise = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1;
  };
  pointwise_ = std::ranges::all_of(window_, pointwise);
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

const float* Windows::pad(const float* input, float* padded, int threads) const {
  if (padded_size_ == 0) return input;
  parallel_for(threads, threads, [&](int64_t part, int) {
    const Range mine = share(lines(), threads, part);
    for (int64_t line = mine.begin; line < mine.end; ++line) fill_line(input, padded, line);
  });
  return padded;
}

const float* Windows::source(const float* input, const float* padded, Range positions) const {
  if (ends_ == 0) return padded;
  const WindowAxis& axis = window_[0];
  const int64_t signal = positions.begin / axis.output;
  const int64_t last = positions.end - 1 - signal * axis.output;
  const bool inside =
      positions.begin % axis.output * axis.stride >= axis.pad_begin && last < axis.output &&
      last * axis.stride + (axis.kernel - 1) * axis.dilation < axis.pad_begin + axis.input;
  // The offsets count the padding so far, which the input lacks.
  const int64_t padding = signal * (axis.pad_begin + axis.pad_end) + axis.pad_begin;
  return inside ? input - padding * shape_.back() : padded;
}

void Windows::point(GemmOperands& operands, const float* source, Range positions,
                    float* table) const {
  if (pointwise_) {
    operands.a_stride = shape_.back();
    operands.a = source + positions.begin * shape_.back();
    return;
  }
  auto* offsets = reinterpret_cast<int64_t*>(table);
  operands.a = source;
  operands.row_offsets = offsets;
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
  const float* from = input + source * last.input * channels;
  const int64_t size = last.input * channels;
  const int64_t end = ends_ * channels;
  std::copy_n(from, ends_ > 0 ? end : size, target);
  std::copy_n(from + size - end, end, target + size - end);
  std::fill_n(target + size, last.pad_end * channels, 0.0F);
}

Filters::Filters(Isa isa, ConvSite conv, int vectors)
    : conv_(std::move(conv)),
      panels_(isa, vectors, conv_.taps() * conv_.group_in, conv_.group_out),
      finish_(isa, conv_.activation()) {
  if (!conv_.weights) return;
  const float* weights = std::exchange(conv_.weights, nullptr);
  packed_ = pack_weights(packed_size(), [&](float* to) { pack(weights, to, usable_cores()); });
}

// From [output][input][tap] to rows in the windows' order, [tap][input].
void Filters::pack(const float* weights, float* packed, int threads) const {
  const int64_t taps = conv_.taps();
  parallel_for(conv_.groups * panels_.count(), threads, [&](int64_t index, int) {
    const int64_t group = index / panels_.count();
    const float* from = weights + group * conv_.group_out * panels_.depth();
    for (int64_t tap = 0; tap < taps; ++tap) {
      panels_.pack_panel(index % panels_.count(), share(panels_.depth(), taps, tap),
                         {from + tap, taps, panels_.depth()}, packed + group * panels_.size());
    }
  });
}

}  // namespace burnish
