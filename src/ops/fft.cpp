#include "ops/fft.hpp"

#include <bit>
#include <complex>
#include <numbers>

#include "base/elements.hpp"
#include "base/walk.hpp"
#include "ops/checks.hpp"

namespace ulna::op {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

/// exp(-2 pi i * part / whole)
Complex turn(size_t part, size_t whole) {
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole));
}

/// The forward transform of a power-of-two length, by Stockham's method, which needs no reordering.
class PowerOfTwoTransform {
 public:
  explicit PowerOfTwoTransform(size_t size) : spare_(size) {
    for (size_t k = 0; k < size / 2; ++k) {
      turns_.push_back(turn(k, size));
    }
  }

  size_t size() const { return spare_.size(); }

  void operator()(Signal& x) {
    const size_t half = turns_.size();
    for (size_t stride = 1; stride <= half; stride *= 2) {
      for (size_t k = 0; k < half; k += stride) {
        for (size_t i = k; i < k + stride; ++i) {
          spare_[k + i] = x[i] + x[i + half];
          spare_[k + i + stride] = (x[i] - x[i + half]) * turns_[k];
        }
      }
      x.swap(spare_);
    }
  }

 private:
  Signal turns_;
  Signal spare_;
};

/// The forward transform of any length. Bluestein's identity, jk = (j^2 + k^2 - (k - j)^2) / 2,
/// makes it a convolution with a chirp, which transforms of a power-of-two length then compute.
class Transform {
 public:
  explicit Transform(size_t size)
      : padded_(std::has_single_bit(size) ? size : std::bit_ceil(2 * size)) {
    if (padded_.size() == size) {
      return;
    }
    filter_.resize(padded_.size());
    // The square is kept modulo its period, so that it neither overflows nor loses precision.
    for (size_t k = 0, square = 0; k < size; square = (square + 2 * k + 1) % (2 * size), ++k) {
      chirp_.push_back(turn(square, 2 * size));
      filter_[k] = filter_[(filter_.size() - k) % filter_.size()] = std::conj(chirp_[k]);
    }
    padded_(filter_);
  }

  void operator()(Signal& x) {
    if (chirp_.empty()) {
      return padded_(x);
    }
    for (size_t k = 0; k < chirp_.size(); ++k) {
      x[k] *= chirp_[k];
    }
    x.resize(filter_.size());
    padded_(x);
    for (size_t k = 0; k < filter_.size(); ++k) {
      x[k] = std::conj(x[k] * filter_[k]) / static_cast<double>(filter_.size());
    }
    padded_(x);
    x.resize(chirp_.size());
    for (size_t k = 0; k < chirp_.size(); ++k) {
      x[k] = std::conj(x[k]) * chirp_[k];
    }
  }

 private:
  PowerOfTwoTransform padded_;
  Signal chirp_;
  Signal filter_;
};

}  // namespace

OutputTypes Fft::infer(InputTypes in) const {
  Shape shape = in[0].shape;
  require_float(in[0], "the input");
  require(shape.rank() >= 2 && (last(shape) == 1 || last(shape) == 2),
          "the input is {}, but needs a last axis of size 1 (real) or 2 (complex)", in[0]);
  require_axis(axis, subrange(shape, 0, shape.rank() - 1));
  shape[shape.rank() - 1] = 2;
  return {{in[0].dtype, shape}};
}

void Fft::evaluate(Inputs in, Outputs out) const {
  const Shape& shape = in[0].shape;
  const int64_t parts = last(shape);
  const Lanes lanes(subrange(shape, 0, shape.rank() - 1), axis);
  // The inverse is the forward transform between two conjugations.
  const double sign = inverse ? -1 : 1;
  const double divisor = inverse ? static_cast<double>(lanes.size) : 1;
  Transform transform(lanes.size);
  Signal signal(lanes.size);
  for (int64_t lane = 0; lanes.size > 0 && lane < lanes.count(); ++lane) {
    const int64_t first = lanes.at(lane, 0);
    for (int64_t i = 0; i < lanes.size; ++i) {
      const int64_t index = (first + i * lanes.inner) * parts;
      signal[i] = {real_at(in[0], index), parts == 2 ? sign * real_at(in[0], index + 1) : 0};
    }
    transform(signal);
    for (int64_t i = 0; i < lanes.size; ++i) {
      const int64_t index = (first + i * lanes.inner) * 2;
      set_real(out[0], index, signal[i].real() / divisor);
      set_real(out[0], index + 1, sign * signal[i].imag() / divisor);
    }
  }
}

}  // namespace ulna::op
