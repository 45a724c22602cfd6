#include "ops/quantize.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/walk.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

void require_parameters(InputTypes in) {
  require_dtype(in[1], DataType::float32, "the scale");
  require_integer(in[2], "the zero point");
  require(in[1].shape == in[2].shape, "the scale {} and the zero point {} must have one shape",
          in[1], in[2]);
  require_broadcasts_to(in[1].shape, in[0].shape, "the scale");
}

/// The weights of hybrid layers come this way at load time.
template <class T>
void dequantize_bytes(const Walk& walk, Inputs in, float* y) {
  const auto* x = static_cast<const T*>(in[0].data);
  const auto* scales = static_cast<const float*>(in[1].data);
  const auto* zeros = static_cast<const T*>(in[2].data);
  const int64_t step = walk.steps()[1];
  walk.for_each_run(0, walk.count(), [&](const Walk::Offsets& at, int64_t length) {
    for (int64_t i = at[0], channel = at[1]; i < at[0] + length; ++i, channel += step) {
      y[i] = static_cast<float>(x[i] - zeros[channel]) * scales[channel];
    }
  });
}

}  // namespace

OutputTypes Quantize::infer(InputTypes in) const {
  require_dtype(in[0], DataType::float32, "the input");
  require_parameters(in);
  return {{in[2].dtype, in[0].shape}};
}

void Quantize::evaluate(Inputs in, Outputs out) const {
  const auto* x = static_cast<const float*>(in[0].data);
  const auto* scales = static_cast<const float*>(in[1].data);
  Walk::broadcast(out[0].shape, {in[1].shape}).for_each([&](const Walk::Offsets& at) {
    const float steps = std::nearbyint(x[at[0]] / scales[at[1]]);
    set_real(out[0], at[0], (std::isnan(steps) ? 0 : steps) + real_at(in[2], at[1]));
  });
}

OutputTypes Dequantize::infer(InputTypes in) const {
  require_parameters(in);
  require_dtype(in[2], in[0].dtype, "the zero point");
  return {{DataType::float32, in[0].shape}};
}

void Dequantize::evaluate(Inputs in, Outputs out) const {
  const auto* scales = static_cast<const float*>(in[1].data);
  auto* y = static_cast<float*>(out[0].data);
  const Walk walk = Walk::broadcast(out[0].shape, {in[1].shape});
  if (in[0].dtype == DataType::int8) {
    return dequantize_bytes<int8_t>(walk, in, y);
  }
  if (in[0].dtype == DataType::uint8) {
    return dequantize_bytes<uint8_t>(walk, in, y);
  }
  walk.for_each([&](const Walk::Offsets& at) {
    const int64_t steps = minus(integer_at(in[0], at[0]), integer_at(in[2], at[1]));
    y[at[0]] = static_cast<float>(steps) * scales[at[1]];
  });
}

void DynamicEncoding::cover(float least, float greatest, float* scale, uint8_t* zero_point) {
  const float low = std::min(least, 0.0F);
  const float high = std::max(greatest, 0.0F);
  *scale = low < high ? (high - low) / UINT8_MAX : 1;
  const float steps = std::nearbyint(-low / *scale);
  *zero_point = std::isnan(steps) ? 0 : static_cast<uint8_t>(std::min<float>(steps, UINT8_MAX));
}

OutputTypes DynamicEncoding::infer(InputTypes in) const {
  require_dtype(in[0], DataType::float32, "the input");
  require(in[0].shape.count() > 0, "the input {} is empty", in[0]);
  return {{DataType::float32, {}}, {DataType::uint8, {}}};
}

void DynamicEncoding::evaluate(Inputs in, Outputs out) const {
  float least = 0;
  float greatest = 0;
  for (const float x : std::span(static_cast<const float*>(in[0].data), in[0].shape.count())) {
    least = smaller(least, x);
    greatest = larger(greatest, x);
  }
  cover(least, greatest, static_cast<float*>(out[0].data), static_cast<uint8_t*>(out[1].data));
}

OutputTypes Table::infer(InputTypes in) const {
  require(is_8_bit(in[0].dtype), "the input is {}, but must be int8 or uint8", in[0]);
  require_type(in[1], {in[1].dtype, {256}}, "the table");
  return {{in[1].dtype, in[0].shape}};
}

void Table::evaluate(Inputs in, Outputs out) const {
  const auto* x = static_cast<const uint8_t*>(in[0].data);
  const auto* table = static_cast<const std::byte*>(in[1].data);
  const size_t size = size_of(in[1].dtype);
  for (int64_t i = 0, count = in[0].shape.count(); i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(out[0].data) + i * size, table + x[i] * size, size);
  }
}

}  // namespace ulna::op
