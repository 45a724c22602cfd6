#include "ops/work.hpp"

#include <algorithm>

#include "ops/attention.hpp"
#include "ops/determinant.hpp"
#include "ops/integer.hpp"
#include "ops/resize.hpp"
#include "ops/roi_align.hpp"
#include "ops/suppression.hpp"

namespace ulna {
namespace {

double elements_in(const Shape& shape) { return static_cast<double>(shape.count()); }

double last_dim(const TensorType& type) {
  return static_cast<double>(type.shape[type.shape.rank() - 1]);
}

double taps_in(const op::Window& window, const Shape& input) {
  double taps = 1;
  for (int axis = 0; axis < window.rank(); ++axis) {
    taps *= static_cast<double>(std::min(window.size[axis], input[axis + 1]));
  }
  return taps;
}

/// For one channel. Only a run knows the regions, so each is taken to cover the image.
double steps_per_bin(const op::RoiAlign& regions, const Shape& image) {
  const auto taps_along = [&](int64_t pixels, int64_t bins) {
    return 2 * static_cast<double>(std::max(regions.samples, 2 * (pixels / bins + 2)));
  };
  const double placing = 2.0 * op::BinSide::most_samples / std::max<int64_t>(image[3], 1);
  return placing + taps_along(image[1], regions.height) * taps_along(image[2], regions.width);
}

/// For the ops, products aside, that read an element many times.
double steps_per_result(const Op& op, InputTypes in) {
  const auto* integer_pool = op.as<op::IntegerPool>();
  if (const auto* pool = integer_pool != nullptr ? &integer_pool->pool : op.as<op::Pool>()) {
    return taps_in(pool->window, in[0].shape);
  }
  if (const auto* regions = op.as<op::RoiAlign>()) {
    return steps_per_bin(*regions, in[0].shape);
  }
  if (op.as<op::Resize>() != nullptr) {
    return last_dim(in[1]);
  }
  if (op.as<op::IntegerResize>() != nullptr) {
    return last_dim(in[1]) * last_dim(in[3]);
  }
  if (op.as<op::NonMaxSuppression>() != nullptr) {
    return last_dim(in[1]);
  }
  if (op.as<op::Determinant>() != nullptr) {
    return last_dim(in[0]) * last_dim(in[0]) * last_dim(in[0]);
  }
  return 0;
}

}  // namespace

double multiply_adds(const Op& op, InputTypes in, const OutputTypes& out) {
  if (out.empty() || out[0].shape.count() == 0) {
    return 0;
  }
  const double results = elements_in(out[0].shape);
  if (op.as<op::Conv>() != nullptr || op.as<op::IntegerConv>() != nullptr) {
    return results / last_dim(out[0]) * elements_in(in[1].shape);
  }
  if (op.as<op::ConvTranspose>() != nullptr) {
    return elements_in(in[0].shape) / std::max(last_dim(in[0]), 1.0) * elements_in(in[1].shape);
  }
  if (op.as<op::MatMul>() != nullptr || op.as<op::IntegerMatMul>() != nullptr) {
    return results * last_dim(in[0]);
  }
  if (op.as<op::Attention>() != nullptr) {
    const auto keys = static_cast<double>(in[1].shape[2]);
    return (elements_in(in[0].shape) + results) * keys;
  }
  return 0;
}

double work_of(const Op& op, InputTypes in, const OutputTypes& out) {
  double work = multiply_adds(op, in, out);
  for (size_t i = 0; i < in.size(); ++i) {
    work += in.has(i) ? elements_in(in[i].shape) : 0;
  }
  for (const TensorType& type : out) {
    work += elements_in(type.shape);
  }
  return out.empty() ? work : work + elements_in(out[0].shape) * steps_per_result(op, in);
}

}  // namespace ulna
