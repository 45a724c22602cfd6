#include <numbers>

#include "base/error.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"
#include "ops/fft.hpp"

namespace ulna::onnx {
namespace {

using op::UnaryKind;

Value spectrum(Value x, int axis, bool one_sided) {
  const Value y = apply(op::Fft{axis}, {x});
  return one_sided ? slice(y, axis, 0, x.dim(axis) / 2 + 1) : y;
}

/// The real signal with this half of a spectrum. The other half is its mirror image, conjugated.
Value real_inverse(Value x, int axis, int64_t length) {
  const Value half = with_length(with_length(x, axis, length / 2 + 1), x.rank() - 1, 2);
  const int64_t mirrored = (length - 1) / 2;
  const Value conjugator = real_constant(x.graph(), {x.dtype(), {2}}, std::vector{1.0, -1.0});
  const Value whole = concat({half, slice(half, axis, mirrored, mirrored, -1) * conjugator}, axis);
  return slice(apply(op::Fft{axis, true}, {whole}), -1, 0, 1);
}

Value lower_dft(const Call& call) {
  const Value x = call.input(0);
  const bool inverse = call.node.flag("inverse");
  const bool one_sided = call.node.flag("onesided");
  const auto given_axis =
      call.list("axis", 2).value_or(std::vector<int64_t>{call.node.opset < 20 ? 1 : -2});
  require(given_axis.size() == 1, "axis must be one number, but is [{}]", join(given_axis));
  const int axis = normalize_axis(given_axis[0], x.rank());
  require(axis < x.rank() - 1, "the last axis holds complex parts, and cannot be transformed");
  const int64_t natural = inverse && one_sided ? 2 * (x.dim(axis) - 1) : x.dim(axis);
  const int64_t length = call.input(1) ? call.known_integer(call.input(1)) : natural;
  require(length > 0, "the length of the transform is {}, but must be positive", length);
  if (!inverse) {
    return spectrum(with_length(x, axis, length), axis, one_sided);
  }
  return one_sided ? real_inverse(x, axis, length)
                   : apply(op::Fft{axis, true}, {with_length(x, axis, length)});
}

Value lower_stft(const Call& call) {
  const Value signal = call.input(0).rank() == 2 ? unsqueeze(call.input(0), {2}) : call.input(0);
  const Value window = call.input(2);
  const int64_t step = call.known_integer(call.input(1));
  const int64_t length = call.input(3) ? call.known_integer(call.input(3)) : window.count();
  require(step > 0 && length > 0 && length <= signal.dim(1),
          "frames of {} samples, {} apart, do not fit the signal {}", length, step, signal.type());
  const Value starts =
      iota(call.graph(), DataType::int64, (signal.dim(1) - length) / step + 1) * step;
  const Value frames =
      gather(signal, unsqueeze(starts, {1}) + iota(call.graph(), DataType::int64, length), 1);
  return spectrum(window ? frames * reshape(window, {length, 1}) : frames, 2,
                  call.node.flag("onesided", true));
}

/// w[n] = sum over k of coefficients[k] * cos(2 pi k n / period)
Value cosine_window(const Call& call, std::initializer_list<double> coefficients) {
  const int64_t size = call.known_integer(call.input(0));
  const double period = static_cast<double>(size) - (call.node.flag("periodic", true) ? 0 : 1);
  const Value angles =
      iota(call.graph(), DataType::float64, size) * (2 * std::numbers::pi / period);
  Value window = scalar_like(angles, 0);
  int harmonic = 0;
  for (const double coefficient : coefficients) {
    window = window + unary(UnaryKind::cos, angles * harmonic++) * coefficient;
  }
  return cast(window, call.node.dtype("output_datatype", DataType::float32));
}

Value lower_hann(const Call& call) { return cosine_window(call, {0.5, -0.5}); }

Value lower_hamming(const Call& call) { return cosine_window(call, {25.0 / 46, -21.0 / 46}); }

Value lower_blackman(const Call& call) { return cosine_window(call, {0.42, -0.5, 0.08}); }

/// Triangles over the spectrum's bins, whose corners are evenly spaced on the mel scale.
Value lower_mel_weight_matrix(const Call& call) {
  const int64_t bands = call.known_integer(call.input(0));
  const int64_t length = call.known_integer(call.input(1));
  require(bands >= 0 && bands < INT32_MAX && length >= 0,
          "{} bands of a transform of length {} are not possible", bands, length);
  const auto real = [&](size_t index) {
    return cast(reshape(call.input(index), {}), DataType::float64);
  };
  // The mel scale is a multiple of this logarithm, which is all that even spacing needs.
  const auto pitch = [&](size_t index) { return unary(UnaryKind::log, real(index) / 700 + 1); };
  const Value fractions = iota(call.graph(), DataType::float64, bands + 2) / (bands + 2);
  const Value hertz =
      (unary(UnaryKind::exp, pitch(3) + fractions * (pitch(4) - pitch(3))) - 1) * 700;
  const Value corners = unary(UnaryKind::floor, hertz * (real(1) + 1) / real(2));

  const Value bins = unsqueeze(iota(call.graph(), DataType::float64, length / 2 + 1), {1});
  const Value peaks = slice(corners, 0, 1, bands);
  const Value one = scalar_like(bins, 1);
  const Value widths =
      select(less(bins, peaks), slice(corners, 0, 0, bands), slice(corners, 0, 2, bands)) - peaks;
  const Value heights =
      one - unary(UnaryKind::abs, bins - peaks) / maximum(unary(UnaryKind::abs, widths), one);
  return cast(relu(heights), call.node.dtype("output_datatype", DataType::float32));
}

constexpr Operator signal_table[] = {
    {"BlackmanWindow", lower_blackman, "output_datatype periodic"},
    {"DFT", lower_dft, "axis inverse onesided"},
    {"HammingWindow", lower_hamming, "output_datatype periodic"},
    {"HannWindow", lower_hann, "output_datatype periodic"},
    {"MelWeightMatrix", lower_mel_weight_matrix, "output_datatype"},
    {"STFT", lower_stft, "onesided"},
};

}  // namespace

Operators signal_operators() { return signal_table; }

}  // namespace ulna::onnx
