// The discrete Fourier transform. The last axis holds a real part, or a real and an imaginary one.
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

// exp(-2 pi i numerator / denominator)
Complex turn(uint64_t numerator, uint64_t denominator) {
  const double share = static_cast<double>(numerator) / static_cast<double>(denominator);
  return std::polar(1.0, -2 * std::numbers::pi * share);
}

// The forward transform of one length in O(n log n). A length that is no power of two becomes a
// convolution with a chirp, after Bluestein.
class Fft {
 public:
  explicit Fft(size_t length)
      : padded_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1)) {
    for (size_t i = 0; i < padded_ / 2; ++i) twiddles_.push_back(turn(i, padded_));
    if (padded_ == length) return;
    filter_.resize(padded_);
    for (size_t i = 0, square = 0; i < length; square = (square + 2 * i++ + 1) % (2 * length)) {
      chirp_.push_back(turn(square, 2 * length));
      filter_[i] = filter_[(padded_ - i) % padded_] = std::conj(chirp_[i]);
    }
    radix_two(filter_);
  }

  void operator()(Signal& x) const {
    if (chirp_.empty()) return radix_two(x);
    for (size_t i = 0; i < x.size(); ++i) x[i] *= chirp_[i];
    x.resize(padded_);
    radix_two(x);
    for (size_t i = 0; i < padded_; ++i) x[i] = std::conj(x[i] * filter_[i]);
    radix_two(x);
    x.resize(chirp_.size());
    for (size_t i = 0; i < x.size(); ++i) {
      x[i] = std::conj(x[i]) * chirp_[i] / static_cast<double>(padded_);
    }
  }

 private:
  void radix_two(Signal& x) const {
    for (size_t i = 1, reversed = 0; i < padded_; ++i) {
      size_t bit = padded_ / 2;
      for (; reversed & bit; bit /= 2) reversed ^= bit;
      reversed ^= bit;
      if (i < reversed) std::swap(x[i], x[reversed]);
    }
    for (size_t half = 1, step = padded_ / 2; half < padded_; half *= 2, step /= 2) {
      for (size_t first = 0; first < padded_; first += 2 * half) {
        for (size_t i = 0; i < half; ++i) {
          const Complex odd = x[first + half + i] * twiddles_[i * step];
          x[first + half + i] = x[first + i] - odd;
          x[first + i] += odd;
        }
      }
    }
  }

  size_t padded_;
  Signal twiddles_;
  Signal chirp_;
  Signal filter_;
};

struct Dft {
  explicit Dft(const Attributes& attributes)
      : inverse(read_flag(attributes, "inverse")), one_sided(read_flag(attributes, "onesided")) {}

  // From one side of a spectrum to a real signal.
  bool gives_reals() const { return inverse && one_sided; }
  Dim default_length(const Dim& size) const { return gives_reals() ? 2 * (size - 1) : size; }

  bool inverse;
  bool one_sided;
};

int signal_axis(int64_t given, int rank) {
  const int axis = normalize_axis(given, rank);
  if (axis == rank - 1) fail("the last axis holds the parts of a number, and cannot be the signal");
  return axis;
}

void infer_dft(const Inference& in) {
  const Dft dft(in.attributes());
  if (in.has(1)) expect_scalar(in, 1, expect_dtype(in, 1, Accepts::kIndices));
  expect_scalar(in, 2, DType::kInt64);
  expect_min_rank(in, 0, 2);
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kFloats)};
  if (!in[0].shape) return;
  const Dim& parts = in[0].shape->back();
  if (differ(parts, 1) && differ(parts, 2)) fail("the last size of {} must be 1 or 2", in[0]);

  const std::optional<Ints> axis = in.has(2) ? read_list(in, 2).numbers() : Ints{-2};
  Dims& shape = in.outputs[0].shape.emplace(axis ? *in[0].shape : unknown_dims(in[0].rank()));
  shape.back() = dft.gives_reals() ? 1 : 2;
  if (!axis) return;
  Dim& size = shape[signal_axis(axis->front(), in[0].rank())];
  size = in.has(1) ? known_elements(in, 1).value_or(unknown_dims(1))[0] : dft.default_length(size);
  if (size.is_constant() && (size.value() < 1 || size.value() >= kBeyondAnySize)) {
    fail("{} is not a length to transform", size);
  }
  if (dft.one_sided && !dft.inverse) size = floor_div(size, 2) + 1;
}

void evaluate_dft(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const Dft dft(run.attributes());
  const int axis = signal_axis(run.has(2) ? to_ints(run[2])[0] : -2, output.rank());
  const auto without_parts = [&](const Shape& shape) {
    return split_at({shape.begin(), shape.end() - 1}, axis);
  };
  const AxisSplit from = without_parts(run[0].shape());
  const AxisSplit to = without_parts(output.shape());
  const int64_t length = run.has(1) ? to_ints(run[1])[0] : dft.default_length(from.size).value();
  const int64_t given = std::min(from.size, dft.gives_reals() ? length / 2 + 1 : length);
  const int64_t parts = run[0].shape().back();
  // The inverse is the forward transform between two conjugations.
  const double sign = dft.inverse ? -1 : 1;
  const double scale = dft.inverse ? 1 / static_cast<double>(length) : 1;

  const Fft fft(length);
  const std::vector<double> input = to_doubles(run[0]);
  std::vector<double> result(output.size());
  Signal x;
  for (int64_t lane = 0; lane < to.outer * to.inner; ++lane) {
    x.assign(length, 0);
    for (int64_t i = 0; i < given; ++i) {
      const double* number = &input[(lane_start(from, lane) + i * from.inner) * parts];
      x[i] = {number[0], parts == 2 ? sign * number[1] : 0};
      if (dft.gives_reals() && i > 0) x[length - i] = std::conj(x[i]);
    }
    fft(x);
    for (int64_t i = 0; i < to.size; ++i) {
      double* number = &result[(lane_start(to, lane) + i * to.inner) * output.shape().back()];
      number[0] = x[i].real() * scale;
      if (!dft.gives_reals()) number[1] = sign * x[i].imag() * scale;
    }
  }
  store(result, output);
}

constexpr Op kFourierOps[] = {{"DFT", {1, 3}, {}, OpKind::kOther, 0b110, infer_dft, evaluate_dft}};

}  // namespace

std::span<const Op> fourier_ops() { return kFourierOps; }

}  // namespace burnish
