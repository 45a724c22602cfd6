#include "ops/integer.hpp"

#include "base/walk.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"
#include "ops/products.hpp"
#include "ops/resize.hpp"
#include "ops/taps.hpp"

namespace ulna::op {
namespace {

namespace operand = integer_operand;

void require_quantized(DataType dtype, int32_t zero_point, std::string_view what) {
  require(is_quantized(dtype), "{} is {}, but must be int8, uint8 or int16", what, dtype);
  require(zero_point >= lowest(dtype) && zero_point <= highest(dtype),
          "the zero point of {} is {}, which {} does not hold", what, zero_point, dtype);
}

OutputTypes requantized(const Requantize& output, const Shape& shape) {
  require_quantized(output.dtype, output.zero_point, "the output");
  require(lowest(output.dtype) <= output.min && output.min <= output.max &&
              output.max <= highest(output.dtype),
          "{} to {} is not a range of {}", output.min, output.max, output.dtype);
  return {{output.dtype, shape}};
}

OutputTypes infer_product(InputTypes in, const Shape& shape, const Requantize& output) {
  require_quantized(in[operand::input].dtype, 0, "the input");
  require_quantized(in[operand::weights].dtype, 0, "the weight tensor");
  require_type(in[operand::input_zero], {DataType::int32, {}}, "the input's zero point");
  require_type(in[operand::weight_zeros], {DataType::int32, {last(shape)}},
               "the weights' zero point");
  const bool is_wide = in.has(operand::bias) && in[operand::bias].dtype == DataType::int64;
  require_per_channel(in, operand::bias, is_wide ? DataType::int64 : DataType::int32, shape,
                      "the bias");
  require_per_channel(in, operand::multipliers, DataType::float32, shape, "the multiplier");
  if (!in.has(operand::multipliers)) {
    return {{DataType::int32, shape}};
  }
  return requantized(output, shape);
}

/// x - zeros, where `zeros` has one element in all or one for each index along `axis`.
Factor<int64_t> centred(const TensorView& x, const TensorView& zeros, int axis) {
  Factor<int64_t> factor{x.shape, integers_of(x)};
  const std::vector<int64_t> points = integers_of(zeros);
  Shape points_shape = filled(x.shape.rank(), 1);
  points_shape[axis] = std::ssize(points);
  Walk::broadcast(x.shape, {points_shape}).for_each([&](const Walk::Offsets& at) {
    factor.values[at[0]] -= points[at[1]];
  });
  return factor;
}

template <class Product>
void evaluate_product(const Product& product, int channel_axis, const Requantize& output, Inputs in,
                      const MutableTensorView& y) {
  const std::vector<int64_t> sums =
      product_sums(product, centred(in[operand::input], in[operand::input_zero], 0),
                   centred(in[operand::weights], in[operand::weight_zeros], channel_axis));
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t channel = i % last(y.shape);
    const int64_t bias = in.has(operand::bias) ? integer_at(in[operand::bias], channel) : 0;
    const int64_t sum = plus(sums[i], bias);
    if (in.has(operand::multipliers)) {
      const float multiplier = static_cast<const float*>(in[operand::multipliers].data)[channel];
      set_integer(y, i, output(static_cast<float>(sum) * multiplier));
    } else {
      set_integer(y, i, sum);
    }
  }
}

OutputTypes infer_pair(InputTypes in, int32_t a_zero, int32_t b_zero, const Requantize& output) {
  require_quantized(in[0].dtype, a_zero, "the first input");
  require_quantized(in[1].dtype, b_zero, "the second input");
  return requantized(output, broadcast_shapes(in[0].shape, in[1].shape));
}

/// One axis of IntegerResize, in float32.
std::vector<float> resample(const std::vector<float>& x, const Shape& shape, int axis,
                            const TensorView& indices, const TensorView& weights) {
  const Lanes from(shape, axis);
  const Lanes to(resized_shape(shape, axis, type_of(indices), type_of(weights)), axis);
  const int64_t taps = indices.shape[1];
  std::vector<float> y(to.count() * to.size);
  for (int64_t lane = 0; lane < to.count(); ++lane) {
    for (int64_t t = 0; t < to.size * taps; ++t) {
      const float value = x[from.at(lane, checked_index(integer_at(indices, t), from.size))];
      y[to.at(lane, t / taps)] += static_cast<const float*>(weights.data)[t] * value;
    }
  }
  return y;
}

}  // namespace

int32_t Requantize::operator()(float value) const {
  const auto low = static_cast<float>(min - zero_point);
  const auto high = static_cast<float>(max - zero_point);
  const float clamped = value > low ? std::min(value, high) : low;
  return static_cast<int32_t>(std::rint(clamped)) + zero_point;
}

OutputTypes IntegerConv::infer(InputTypes in) const {
  require(is_8_bit(in[1].dtype), "the weight tensor is {}, but must be int8 or uint8", in[1]);
  return infer_product(in, product_shape(conv, in[0].shape, in[1].shape), output);
}

void IntegerConv::evaluate(Inputs in, Outputs out) const {
  evaluate_product(conv, 0, output, in, out[0]);
}

OutputTypes IntegerMatMul::infer(InputTypes in) const {
  return infer_product(in, product_shape(matmul, in[0].shape, in[1].shape), output);
}

void IntegerMatMul::evaluate(Inputs in, Outputs out) const {
  const int channel_axis = in[1].shape.rank() - (matmul.transpose_b ? 2 : 1);
  evaluate_product(matmul, channel_axis, output, in, out[0]);
}

OutputTypes IntegerAdd::infer(InputTypes in) const {
  return infer_pair(in, a_zero, b_zero, output);
}

void IntegerAdd::evaluate(Inputs in, Outputs out) const {
  Walk::broadcast(out[0].shape, {in[0].shape, in[1].shape}).for_each([&](const Walk::Offsets& at) {
    const auto a = static_cast<float>(integer_at(in[0], at[1]) - a_zero);
    const auto b = static_cast<float>(integer_at(in[1], at[2]) - b_zero);
    set_integer(out[0], at[0], output(a * a_multiplier + b * b_multiplier));
  });
}

OutputTypes IntegerMultiply::infer(InputTypes in) const {
  return infer_pair(in, a_zero, b_zero, output);
}

void IntegerMultiply::evaluate(Inputs in, Outputs out) const {
  Walk::broadcast(out[0].shape, {in[0].shape, in[1].shape}).for_each([&](const Walk::Offsets& at) {
    const int64_t a = integer_at(in[0], at[1]) - a_zero;
    const int64_t b = integer_at(in[1], at[2]) - b_zero;
    set_integer(out[0], at[0], output(static_cast<float>(a * b) * multiplier));
  });
}

OutputTypes IntegerPool::infer(InputTypes in) const {
  const Shape& x = in[0].shape;
  require(pool.kind != PoolKind::max, "an integer pool takes averages, not maxima");
  require_quantized(in[0].dtype, input_zero, "the input");
  const Dims size = pool.window.output_size(spatial_dims(x), pool.round_up);
  return requantized(output, image_shape(x[0], size, last(x)));
}

void IntegerPool::evaluate(Inputs in, Outputs out) const {
  const Shape& x = in[0].shape;
  const Shape& y = out[0].shape;
  const int64_t channels = last(x);
  for (int64_t pixel = 0, count = pixel_count(y); pixel < count; ++pixel) {
    const std::vector<Tap> taps = taps_at(pool.window, x, y, pixel);
    const float factor = multiplier / static_cast<float>(divisor_at(pool, x, y, pixel));
    for (int64_t c = 0; c < channels; ++c) {
      int64_t sum = 0;
      for (const Tap tap : taps) {
        sum += integer_at(in[0], tap.pixel * channels + c) - input_zero;
      }
      set_integer(out[0], pixel * channels + c, output(static_cast<float>(sum) * factor));
    }
  }
}

OutputTypes IntegerReduce::infer(InputTypes in) const {
  require_quantized(in[0].dtype, input_zero, "the input");
  return requantized(output, reduced_shape(in[0].shape, axes));
}

void IntegerReduce::evaluate(Inputs in, Outputs out) const {
  std::vector<int64_t> sums(out[0].shape.count());
  Walk::broadcast(in[0].shape, {out[0].shape}).for_each([&](const Walk::Offsets& at) {
    sums[at[1]] += integer_at(in[0], at[0]) - input_zero;
  });
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    set_integer(out[0], i, output(static_cast<float>(sums[i]) * multiplier));
  }
}

OutputTypes IntegerResize::infer(InputTypes in) const {
  require_rank(in[0], 4, "the input");
  require_quantized(in[0].dtype, input_zero, "the input");
  const Shape widened = resized_shape(in[0].shape, 2, in[3], in[4]);
  static_cast<void>(widened.count());  // Throws if the first step's result is too large to count.
  return requantized(output, resized_shape(widened, 1, in[1], in[2]));
}

void IntegerResize::evaluate(Inputs in, Outputs out) const {
  Shape shape = in[0].shape;
  std::vector<float> values(shape.count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = static_cast<float>(integer_at(in[0], i) - input_zero);
  }
  values = resample(values, shape, 2, in[3], in[4]);
  shape[2] = out[0].shape[2];
  values = resample(values, shape, 1, in[1], in[2]);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    set_integer(out[0], i, output(multiplier * values[i]));
  }
}

OutputTypes IntegerSoftmax::infer(InputTypes in) const {
  require(is_8_bit(in[0].dtype) && in[0].shape.rank() > 0,
          "the input is {}, but must be int8 or uint8, with at least one axis", in[0]);
  require_type(in[1], {DataType::int32, {256}}, "the table");
  return requantized(output, in[0].shape);
}

void IntegerSoftmax::evaluate(Inputs in, Outputs out) const {
  const std::vector<int64_t> x = integers_of(in[0]);
  const auto* table = static_cast<const int32_t*>(in[1].data);
  const int64_t size = last(in[0].shape);
  for (int64_t first = 0; first < std::ssize(x); first += size) {
    const int64_t largest = *std::max_element(x.begin() + first, x.begin() + first + size);
    int64_t total = 0;
    for (int64_t i = first; i < first + size; ++i) {
      total += table[largest - x[i]];
    }
    const float factor = multiplier / static_cast<float>(total);
    for (int64_t i = first; i < first + size; ++i) {
      set_integer(out[0], i, output(static_cast<float>(table[largest - x[i]]) * factor));
    }
  }
}

}  // namespace ulna::op
