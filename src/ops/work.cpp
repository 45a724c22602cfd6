#include "ops/work.hpp"

#include <algorithm>

#include "ops/integer.hpp"
#include "ops/recurrent.hpp"
#include "ops/roi_align.hpp"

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
double work_per_bin(const op::RoiAlign& regions, const Shape& image) {
  const auto taps_along = [&](int64_t pixels, int64_t bins) {
    return 2 * static_cast<double>(std::max(regions.samples, 2 * (pixels / bins + 2)));
  };
  const double placing = 2.0 * op::BinSide::most_samples / std::max<int64_t>(image[3], 1);
  return placing + taps_along(image[1], regions.height) * taps_along(image[2], regions.width);
}

/// Each row of each step meets every weight.
double recurrent_multiply_adds(InputTypes in) {
  namespace slot = op::recurrent_operand;
  double total = 0;
  for (size_t first = 0; first < in.size(); first += slot::count) {
    const Shape& sums = in[first + slot::sums].shape;
    for (const size_t matrix : {first + slot::weights, first + slot::projection}) {
      total +=
          in.has(matrix) ? elements_in(subrange(sums, 0, 2)) * elements_in(in[matrix].shape) : 0;
    }
  }
  return total;
}

}  // namespace

ExtraWork extra_work(const Op& op, InputTypes in, const TensorType& out, int64_t count) {
  if (count == 0) {
    return {};
  }
  const auto results = static_cast<double>(count);
  using enum OpId;
  switch (op.id()) {
    case conv:
    case integer_conv:
      return {.multiply_adds = results / last_dim(out) * elements_in(in[1].shape)};
    case conv_transpose:
      return {.multiply_adds = elements_in(in[0].shape) / std::max(last_dim(in[0]), 1.0) *
                               elements_in(in[1].shape)};
    case matmul:
    case integer_matmul:
      return {.multiply_adds = results * last_dim(in[0])};
    case attention:
    case bounded_attention:
      return {.multiply_adds =
                  (elements_in(in[0].shape) + results) * static_cast<double>(in[1].shape[2])};
    case linear_attention:
      // Each query reads the memory, and each key reads and writes it.
      return {.multiply_adds = (results + 2 * elements_in(in[2].shape)) * last_dim(in[0])};
    case recurrent:
      return {.multiply_adds = recurrent_multiply_adds(in)};
    case pool:
      return {.other = results * taps_in(op.as<op::Pool>()->window, in[0].shape)};
    case integer_pool:
      return {.other = results * taps_in(op.as<op::IntegerPool>()->pool.window, in[0].shape)};
    case roi_align:
      return {.other = results * work_per_bin(*op.as<op::RoiAlign>(), in[0].shape)};
    case resize:
    case non_max_suppression:
      return {.other = results * last_dim(in[1])};
    case integer_resize:
      return {.other = results * last_dim(in[1]) * last_dim(in[3])};
    case determinant:
      return {.other = results * last_dim(in[0]) * last_dim(in[0]) * last_dim(in[0])};
    case append:
    case arg_reduce:
    case binary:
    case bitcast:
    case cast:
    case concat:
    case custom:
    case dequantize:
    case dequantize_blocks:
    case dynamic_encoding:
    case fft:
    case gather:
    case gather_nd:
    case integer_add:
    case integer_multiply:
    case integer_reduce:
    case integer_softmax:
    case nonzero:
    case normalize:
    case pad:
    case precompiled:
    case quantize:
    case random:
    case reduce:
    case reshape:
    case scan:
    case scatter:
    case select:
    case softmax:
    case strided_copy:
    case table:
    case top_k:
    case unary:
    case unique:
      break;  // Linear, or within a logarithm of that.
  }
  return {};
}

double work_of(const Op& op, InputTypes in, const OutputTypes& out) {
  const ExtraWork extra =
      out.empty() ? ExtraWork() : extra_work(op, in, out[0], out[0].shape.count());
  double work = extra.multiply_adds + extra.other;
  for (size_t i = 0; i < in.size(); ++i) {
    work += in.has(i) ? elements_in(in[i].shape) : 0;
  }
  for (const TensorType& type : out) {
    work += elements_in(type.shape);
  }
  return work;
}

}  // namespace ulna
