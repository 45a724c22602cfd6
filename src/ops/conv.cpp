#include "ops/conv.hpp"

#include "ops/checks.hpp"
#include "ops/domain.hpp"
#include "ops/products.hpp"
#include "ops/taps.hpp"

namespace ulna::op {
namespace {

void require_weights(const Window& window, int64_t groups, const Shape& x, const Shape& w) {
  require(w.rank() == x.rank() && spatial_dims(w) == window.size,
          "the weights {} do not fit the input {} and the window {}", w, x, window.size);
  require(groups >= 1 && w[0] % groups == 0 && last(x) % groups == 0,
          "{} groups do not divide {} input and {} output channels", groups, last(x), w[0]);
  require(last(w) == last(x) / groups,
          "the weights take {} channels, but the input has {} in each of {} groups", last(w),
          last(x) / groups, groups);
}

OutputTypes float_result(InputTypes in, const Shape& shape) {
  require_float(in[0], "the input");
  require_dtype(in[1], in[0].dtype, "the weight tensor");
  require_per_channel(in, 2, in[0].dtype, shape, "the bias");
  return {{in[0].dtype, shape}};
}

/// Adds what one tap makes of an input pixel to the channels of an output pixel.
template <class T>
void add_tap(int64_t groups, const T* pixel, const Factor<T>& w, int64_t tap, T* sums) {
  const int64_t depth = last(w.shape);
  const int64_t filters = w.shape[0] / groups;
  const int64_t filter_size = std::ssize(w.values) / w.shape[0];
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t o = group * filters; o < (group + 1) * filters; ++o) {
      const T* weights = w.values.data() + o * filter_size + tap * depth;
      sums[o] = plus(sums[o], dot(pixel + group * depth, weights, depth));
    }
  }
}

}  // namespace

Shape product_shape(const Conv& conv, const Shape& x, const Shape& w) {
  const Dims size = conv.window.output_size(spatial_dims(x));
  require_weights(conv.window, conv.groups, x, w);
  return image_shape(x[0], size, w[0]);
}

template <class T>
std::vector<T> product_sums(const Conv& conv, const Factor<T>& x, const Factor<T>& w) {
  const Shape y = product_shape(conv, x.shape, w.shape);
  std::vector<T> sums(y.count());
  for (int64_t pixel = 0, count = w.values.empty() ? 0 : pixel_count(y); pixel < count; ++pixel) {
    for (const Tap tap : taps_at(conv.window, x.shape, y, pixel)) {
      add_tap(conv.groups, &x.values[tap.pixel * last(x.shape)], w, tap.index,
              &sums[pixel * last(y)]);
    }
  }
  return sums;
}

template std::vector<int64_t> product_sums(const Conv&, const Factor<int64_t>&,
                                           const Factor<int64_t>&);

OutputTypes Conv::infer(InputTypes in) const {
  return float_result(in, product_shape(*this, in[0].shape, in[1].shape));
}

void Conv::evaluate(Inputs in, Outputs out) const {
  const Factor<double> x{in[0].shape, reals_of(in[0])};
  const Factor<double> w{in[1].shape, reals_of(in[1])};
  store_with_bias(product_sums(*this, x, w), in, out[0]);
}

OutputTypes ConvTranspose::infer(InputTypes in) const {
  const Shape& x = in[0].shape;
  Dims size = spatial_dims(x);
  window.validate(size, true);
  require_weights(window, groups, x, in[1].shape);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t padding = window.pad_before[axis] + window.pad_after[axis];
    const int64_t last_start = checked_multiply(size[axis] - 1, window.strides[axis]);
    size[axis] = checked_add(last_start, window.extent(axis) - padding);
    require(size[axis] >= 0, "the paddings {} and {} crop more than the whole output",
            window.pad_before, window.pad_after);
  }
  return float_result(in, image_shape(x[0], size, in[1].shape[0]));
}

void ConvTranspose::evaluate(Inputs in, Outputs out) const {
  const Factor<double> x{in[0].shape, reals_of(in[0])};
  const Factor<double> w{in[1].shape, reals_of(in[1])};
  const Shape& y = out[0].shape;
  std::vector<double> sums(y.count());
  const int64_t count = w.values.empty() ? 0 : pixel_count(x.shape);
  for (int64_t pixel = 0; pixel < count; ++pixel) {
    for (const Tap tap : taps_at(window, y, x.shape, pixel)) {
      add_tap(groups, &x.values[pixel * last(x.shape)], w, tap.index, &sums[tap.pixel * last(y)]);
    }
  }
  store_with_bias(sums, in, out[0]);
}

}  // namespace ulna::op
