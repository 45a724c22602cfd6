#include "ops/pool.hpp"

#include "ops/checks.hpp"
#include "ops/domain.hpp"
#include "ops/taps.hpp"

namespace ulna::op {

std::string_view to_string(PoolKind value) {
  constexpr std::string_view names[] = {"max", "average", "average_with_padding"};
  return names[static_cast<size_t>(value)];
}

OutputTypes Pool::infer(InputTypes in) const {
  const Shape& x = in[0].shape;
  if (kind != PoolKind::max) {
    require_float(in[0], "the input");
  }
  return {{in[0].dtype, image_shape(x[0], window.output_size(spatial_dims(x), round_up), last(x))}};
}

void Pool::evaluate(Inputs in, Outputs out) const {
  const TensorView& x = in[0];
  const MutableTensorView& y = out[0];
  const int64_t channels = last(x.shape);
  const bool is_max = kind == PoolKind::max;
  in_domain(x.dtype, [&]<class T>(T) {
    for (int64_t pixel = 0, count = pixel_count(y.shape); pixel < count; ++pixel) {
      const std::vector<Tap> taps = taps_at(window, x.shape, y.shape, pixel);
      const auto divisor = static_cast<T>(is_max ? 1 : divisor_at(*this, x.shape, y.shape, pixel));
      for (int64_t c = 0; c < channels; ++c) {
        T result = is_max ? bottom<T>(x.dtype) : 0;
        for (const Tap tap : taps) {
          const T value = element<T>(x, tap.pixel * channels + c);
          result = is_max ? larger(result, value) : result + value;
        }
        set_element(y, pixel * channels + c, result / divisor);
      }
    }
  });
}

}  // namespace ulna::op
