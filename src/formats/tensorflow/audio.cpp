// The front ends of speech models.
#include <bit>
#include <cmath>
#include <numbers>

#include "formats/tensorflow/call.h"
#include "formats/tensorflow/rewrites.h"

namespace burnish::tensorflow {
namespace {

using std::numbers::pi;

Expr steps(Call& call, int64_t count) { return call.vector({count}).range().cast(DType::kFloat64); }

// The lower half of the spectrum along the last axis, and then an axis for the two parts.
Expr spectrum(Call& call, const Expr& signal, const Expr& length) {
  return signal.unsqueeze({-1})("DFT", {length, call.scalar(DType::kInt64, -2)},
                                {{"onesided", int64_t{1}}});
}

Expr power(const Expr& parts) { return (parts * parts).reduce("ReduceSum", {-1}, false); }

Expr part_of_spectrum(Call& call) {
  const Expr parts = spectrum(call, call[0], call.indices(1).at(0));
  if (call.node.op == kSpectrumAbs) return power(parts)("Sqrt");
  return parts.at(call.node.op == kSpectrumReal ? 0 : 1, -1);
}

// From [samples, channels] to [channels, frames, frequencies], through a periodic Hann window.
Expr spectrogram(Call& call) {
  constexpr int64_t kMaxWindow = 1 << 24;
  const int64_t size = call.node.integer("window_size");
  const int64_t stride = call.node.integer("stride");
  if (size < 2 || size > kMaxWindow || stride < 1) {
    fail("a window of {} samples cannot move by {}", size, stride);
  }
  const Expr x = with_rank(call[0], 2).transpose({1, 0});
  const Expr hop = call.vector({stride});
  const Expr starts = ((x.size(1) - size + hop) / hop).range() * hop;
  const Expr frames = x.gather(starts.unsqueeze({1}) + call.vector({size}).range(), 1);
  const Expr window = 0.5 - 0.5 * (steps(call, size) * (2 * pi / static_cast<double>(size)))("Cos");
  const auto length = static_cast<double>(std::bit_ceil(static_cast<uint64_t>(size)));
  const Expr squares =
      power(spectrum(call, frames * window.cast(x.dtype()), call.scalar(DType::kInt64, length)));
  return call.node.flag("magnitude_squared") ? squares : squares("Sqrt");
}

// [frequencies, bands]: triangles that are evenly spaced on the mel scale.
Expr mel_filters(Call& call, const Expr& frequencies, int64_t bands) {
  const auto mel = [](const Expr& hertz) { return 1127 * (hertz / 700)("Log1p"); };
  const Expr low = call.scalar(DType::kFloat64, call.node.real("lower_frequency_limit", 20));
  const Expr high = call.scalar(DType::kFloat64, call.node.real("upper_frequency_limit", 4000));
  const Expr resolution =
      call[1].cast(DType::kFloat64) / 2 / (frequencies - 1).cast(DType::kFloat64);
  const Expr bins = frequencies.range().cast(DType::kFloat64).unsqueeze({1});
  const Expr place = (mel(bins * resolution) - mel(low)) / (mel(high) - mel(low)) * (bands + 1);
  const Expr triangles = (1 - (place - (steps(call, bands) + 1))("Abs"))("Relu");
  const Expr counts = bins("GreaterOrEqual", {(low / resolution + 1.5)("Floor")});
  return where(counts, triangles, triangles.like(0));
}

Expr cepstrum(Call& call) {
  const int64_t bands = call.node.integer("filterbank_channel_count", 40);
  const int64_t count = call.node.integer("dct_coefficient_count", 13);
  if (count < 1 || count > bands) fail("{} bands cannot give {} coefficients", bands, count);
  const Expr x = with_rank(call[0], 3);
  const Expr energies = x("Sqrt")("MatMul", {mel_filters(call, x.size(2), bands).cast(x.dtype())});
  const Expr angles = (steps(call, bands).unsqueeze({1}) + 0.5) * steps(call, count) * pi / bands;
  const Expr cosines = angles("Cos") * std::sqrt(2 / static_cast<double>(bands));
  return energies("Max", {x.like(1e-12)})("Log")("MatMul", {cosines.cast(x.dtype())});
}

constexpr Operator kAudioOperators[] = {
    {"AudioSpectrogram", spectrogram}, {"Mfcc", cepstrum},
    {kSpectrumAbs, part_of_spectrum},  {kSpectrumImag, part_of_spectrum},
    {kSpectrumReal, part_of_spectrum},
};

}  // namespace

void recover_spectra(Network& network) {
  for (int index = 0; index < network.size(); ++index) {
    Vertex& part = network[index];
    const Vertex* whole =
        part.inputs.size() == 1 ? network.producer(part.inputs[0], "RFFT") : nullptr;
    if (whole && part.op == "ComplexAbs") part.become(kSpectrumAbs, whole->inputs);
    if (whole && part.op == "Real") part.become(kSpectrumReal, whole->inputs);
    if (whole && part.op == "Imag") part.become(kSpectrumImag, whole->inputs);
  }
}

std::span<const Operator> audio_operators() { return kAudioOperators; }

}  // namespace burnish::tensorflow
