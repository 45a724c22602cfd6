#include "ops/roi_align.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

/// Samples outside the image are all zero, so one pair of taps stands for them.
std::vector<BinSide::WeightedIndex> taps_of(const BinSide& side) {
  std::vector<BinSide::WeightedIndex> taps;
  bool has_outsider = false;
  for (int64_t i = 0; i < side.sample_count(); ++i) {
    const auto [low, high] = side.taps(i);
    const bool is_outside = low.weight + high.weight == 0;
    if (!is_outside || !std::exchange(has_outsider, true)) {
      taps.insert(taps.end(), {low, high});
    }
  }
  return taps;
}

/// The largest of the weighted pixels, or else their sum.
double pool(const TensorView& x, int64_t image, int64_t channel,
            const std::vector<BinSide::WeightedIndex>& rows,
            const std::vector<BinSide::WeightedIndex>& columns, bool takes_max) {
  if (rows.empty() || columns.empty()) {
    return 0;
  }
  double sum = 0;
  double largest = -HUGE_VAL;
  for (const BinSide::WeightedIndex& row : rows) {
    for (const BinSide::WeightedIndex& column : columns) {
      const int64_t pixel = (image * x.shape[1] + row.index) * x.shape[2] + column.index;
      // A sample does not meet a pixel that it gives no weight, be that NaN or infinite.
      const double weight = row.weight * column.weight;
      const double term = weight == 0 ? 0 : weight * real_at(x, pixel * x.shape[3] + channel);
      sum += term;
      largest = larger(largest, term);
    }
  }
  return takes_max ? largest : sum;
}

}  // namespace

BinSide::BinSide(float start, float size, int64_t samples, int64_t pixels)
    : start_(start), size_(size), pixels_(pixels) {
  const double wanted = samples > 0 ? static_cast<double>(samples) : std::ceil(size);
  if (!(wanted <= most_samples) || !std::isfinite(start + size)) {
    fail(ErrorKind::invalid_input, "a bin at {} of size {} must be finite, with at most {} samples",
         start, size, most_samples);
  }
  sample_count_ = static_cast<int64_t>(std::max(wanted, 0.0));
}

std::array<BinSide::WeightedIndex, 2> BinSide::taps(int64_t sample) const {
  const double position =
      start_ + (static_cast<double>(sample) + 0.5) * size_ / static_cast<double>(sample_count_);
  const double weight = position < -1 || position > static_cast<double>(pixels_) ? 0 : 1;
  const double inside = std::clamp(position, 0.0, static_cast<double>(pixels_ - 1));
  const double fraction = inside - std::floor(inside);
  const auto low = static_cast<int64_t>(inside);
  return {{{low, weight * (1 - fraction)}, {std::min(low + 1, pixels_ - 1), weight * fraction}}};
}

OutputTypes RoiAlign::infer(InputTypes in) const {
  const Shape& x = in[0].shape;
  require(is_float(in[0].dtype) && x.rank() == 4 && x[1] > 0 && x[2] > 0,
          "the input {} must be float images with pixels", in[0]);
  require(
      is_integer(in[2].dtype) && in[2].shape.rank() == 1 && in[1].shape == Shape{in[2].shape[0], 4},
      "the regions {} and their images {} must be [R, 4] and integers [R]", in[1], in[2]);
  require(height > 0 && width > 0 && samples >= 0,
          "{} x {} bins with {} samples a side are not possible", height, width, samples);
  return {{in[0].dtype, {in[2].shape[0], height, width, x[3]}}};
}

void RoiAlign::evaluate(Inputs in, Outputs out) const {
  const TensorView& x = in[0];
  int64_t next = 0;
  for (int64_t region = 0; region < in[2].shape[0]; ++region) {
    const int64_t image = checked_index(integer_at(in[2], region), x.shape[0]);
    const auto box = [&](int part) {
      return static_cast<float>(real_at(in[1], 4 * region + part));
    };
    const float bin_width = box(2) / width;
    const float bin_height = box(3) / height;
    for (int64_t i = 0; i < height; ++i) {
      const BinSide vertical(box(1) + i * bin_height, bin_height, samples, x.shape[1]);
      const auto rows = taps_of(vertical);
      for (int64_t j = 0; j < width; ++j) {
        const BinSide horizontal(box(0) + j * bin_width, bin_width, samples, x.shape[2]);
        const auto columns = taps_of(horizontal);
        const int64_t count = vertical.sample_count() * horizontal.sample_count();
        const double divisor = takes_max || count == 0 ? 1 : static_cast<double>(count);
        for (int64_t channel = 0; channel < x.shape[3]; ++channel) {
          set_real(out[0], next++, pool(x, image, channel, rows, columns, takes_max) / divisor);
        }
      }
    }
  }
}

}  // namespace ulna::op
