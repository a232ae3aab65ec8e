#include "kernels/narrow_filters.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>

#include "base/thread_pool.h"
#include "ir/elements.h"
#include "kernels/byte_weights.h"
#include "kernels/packed_weights.h"

namespace burnish {
namespace {

constexpr int64_t kWidestVector = 16;

// One for each of `count` channels, from a constant that has as many or just one.
std::vector<double> per_channel(const Tensor* constant, int64_t count) {
  std::vector<double> values = constant ? to_doubles(*constant) : std::vector{0.0};
  values.resize(count, double{values[0]});
  return values;
}

}  // namespace

Knob NarrowFilters::knob(const Site& site) {
  const int widest = narrow_tiles(site.isa, Dot::kFloats).max_vectors;
  Knob knob = Panels::knob(site.isa, narrow_conv(site).group_out);
  std::erase_if(knob.values, [&](int vectors) { return vectors > widest; });
  knob.preferred = knob.values.back();
  return knob;
}

NarrowFilters::NarrowFilters(const Site& site, int vectors)
    : conv_(narrow_conv(site)),
      panels_(site.isa, vectors, 1, conv_.group_out),
      starts_(conv_.out_channels() + kWidestVector) {
  const Tensor& weights = *site.constant(1);
  const auto as_they_are = [&]<class T>(Dot dot, T) {
    choose(dot);
    const auto* data = static_cast<const T*>(weights.data());
    const auto read = [&](int64_t, int64_t index) { return data[index]; };
    const auto accept = [](int64_t, std::span<const T>) { return true; };
    packed_ = pack_weights(packed_size(), [&](float* to) { pack<T>(site, read, accept, to); });
  };
  switch (weights.dtype()) {
    // clang-format off
    case DType::kInt8:     pack_integers<int8_t>(site); break;
    case DType::kUint8:    pack_integers<uint8_t>(site); break;
    case DType::kFloat16:  as_they_are(Dot::kHalves, uint16_t{}); break;
    case DType::kBFloat16: as_they_are(Dot::kBFloats, uint16_t{}); break;
    default:               as_they_are(Dot::kFloats, float{});
      // clang-format on
  }
}

void NarrowFilters::choose(Dot dot) {
  dot_ = dot;
  tiles_ = &narrow_tiles(panels_.isa(), dot);
  const int64_t depth = conv_.taps() * group_words() / (dot == Dot::kHalves ? 2 : 1);
  panels_ = {panels_.isa(), panels_.vectors(), depth, conv_.group_out};
}

template <class T, class Read, class Prepare>
bool NarrowFilters::pack(const Site& site, const Read& read, const Prepare& prepare,
                         float* packed) const {
  constexpr int64_t kPerWord = sizeof(float) / sizeof(T);
  const int64_t taps = conv_.taps();
  const int64_t channels = conv_.group_in;
  const int64_t padded = panels_.depth() / taps * kPerWord;
  const int64_t lanes = panels_.width() / panels_.vectors();
  const bool by_columns =
      site.node.op == "cpu.NarrowDense" && !site.attributes().get<int64_t>("transposed", 0);
  const int64_t output_stride = by_columns ? 1 : channels * taps;
  const int64_t input_stride = by_columns ? conv_.group_out : taps;

  using Value = decltype(read(0, 0));
  std::vector<Value> filters(usable_cores() * taps * padded);
  std::atomic<bool> accepted = true;
  parallel_for(conv_.groups * panels_.count(), usable_cores(), [&](int64_t index, int thread) {
    const int64_t group = index / panels_.count();
    const int64_t panel = index % panels_.count();
    const std::span<Value> filter(&filters[thread * taps * padded], taps * padded);
    const int64_t row_stride = panels_.vectors_of(panel) * lanes * kPerWord;
    T* first = reinterpret_cast<T*>(packed + group * panels_.size() + panels_.offset(panel, 0));
    const Range columns = panels_.columns_of(panel);
    for (int64_t column = 0; column < columns.size() && accepted; ++column) {
      const int64_t output = group * conv_.group_out + columns.begin + column;
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t i = 0; i < channels; ++i) {
          filter[tap * padded + i] = read(output, output * output_stride + i * input_stride + tap);
        }
      }
      if (!prepare(output, filter)) accepted = false;
      // The parts of a word are neighbours, except for HalfDot, which loads each for all lanes.
      const bool apart = dot_ == Dot::kHalves;
      T* to = first + column * kPerWord - (apart ? column % lanes : 0);
      for (int64_t k = 0; k < taps * padded; k += kPerWord, to += row_stride) {
        for (int64_t i = 0; i < kPerWord; ++i) to[apart ? i * lanes : i] = filter[k + i];
      }
    }
  });
  return accepted;
}

template <class Stored>
void NarrowFilters::pack_integers(const Site& site) {
  const std::vector<double> zero_points =
      per_channel(site.constant(kWeightScale + 1), conv_.out_channels());
  const std::vector<int16_t> zeros(zero_points.begin(), zero_points.end());
  const auto* data = static_cast<const Stored*>(site.constant(1)->data());
  const auto read = [&](int64_t output, int64_t index) -> int16_t {
    return data[index] - zeros[output];
  };
  const auto fits_bytes = [&](std::span<const int16_t> filter) {
    const auto [lowest, highest] = std::ranges::minmax(filter);
    return lowest >= INT8_MIN && highest <= INT8_MAX &&
           (!tiles_->sums_in_16_bits || sums_fit_16_bits(filter, 4 * group_words()));
  };
  // Each filter's sum follows the panels, so that it is kept with them.
  const auto pack_as = [&]<class T>(T, float* to) {
    const auto add_up = [&](int64_t output, std::span<const int16_t> filter) {
      const int32_t sum = std::accumulate(filter.begin(), filter.end(), 0);
      to[packed_size() + output] = std::bit_cast<float>(sum);
      return sizeof(T) > 1 || fits_bytes(filter);
    };
    return pack<T>(site, read, add_up, to);
  };

  choose(Dot::kBytes);
  const int64_t sums = conv_.out_channels();
  // Very few channels fill no more words as shorts, which are quicker to multiply.
  if (group_words() < ceil_div(conv_.group_in, 2)) {
    packed_ = try_packing(packed_size() + sums, [&](float* to) { return pack_as(int8_t{}, to); });
  }
  if (!packed_) {
    choose(Dot::kShorts);
    packed_ = pack_weights(packed_size() + sums, [&](float* to) { pack_as(int16_t{}, to); });
  }
  weight_sums_.resize(starts_.size());
  std::memcpy(weight_sums_.data(), packed_.get() + packed_size(), sums * sizeof(int32_t));
  fold_levels(site);
  for (size_t i = 0; i < starts_.size(); ++i) {
    starts_[i] = static_cast<int32_t>(starts_[i] + int64_t{tiles_->input_offset} * weight_sums_[i]);
  }
}

void NarrowFilters::fold_levels(const Site& site) {
  const std::vector<double> scales = per_channel(site.constant(kWeightScale), conv_.out_channels());
  scales_.assign(scales.begin(), scales.end());
  has_input_levels_ = site.constant(kInputScale) &&
                      (site.constant(kInputScale + 1) || !site.node.has_input(kInputScale + 1));
  if (!has_input_levels_) return;
  const double scale = per_channel(site.constant(kInputScale), 1)[0];
  const auto zero = static_cast<int32_t>(per_channel(site.constant(kInputScale + 1), 1)[0]);
  for (size_t i = 0; i < scales.size(); ++i) {
    scales_[i] = static_cast<float>(scales[i] * scale);
    starts_[i] = static_cast<int32_t>(-int64_t{zero} * weight_sums_[i]);
  }
}

}  // namespace burnish
