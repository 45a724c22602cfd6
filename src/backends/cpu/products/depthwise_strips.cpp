#include "backends/cpu/products/depthwise_strips.hpp"

#include <algorithm>

#include "backends/cpu/cost_model.hpp"
#include "base/arithmetic.hpp"
#include "base/elements.hpp"

namespace ulna::cpu {

DepthwiseStrips::DepthwiseStrips(const LayerSpec& spec, DataType input, int lanes,
                                 const Target& target)
    : output_(spec) {
  const Geometry& shape = spec.product.geometry;
  const int64_t vectors = shape.output_pixels() * ceil_div(shape.output_channels, lanes);
  const int64_t line_bytes =
      shape.x.input * shape.input_channels * static_cast<int64_t>(size_of(input));
  const double cycles_per_vector =
      static_cast<double>(shape.depth()) * cost::cycles_per_depthwise_tap + cost::cycles_per_result;
  facts_ = {.geometry = shape,
            .input = {input},
            .output = output_.format(),
            .channelwise = true,
            .channel_granule = lanes,
            .best_lines = std::max(cost::least_depthwise_lines,
                                   cost::strip_data.of(target.cache_bytes) / line_bytes),
            .cycles = static_cast<double>(vectors) * cycles_per_vector};
}

int64_t DepthwiseStrips::line_table_bytes(int64_t lines) const {
  return checked_multiply(facts_.geometry.y.reach({0, lines}).size(), sizeof(void*));
}

DepthwiseArgs DepthwiseStrips::args_for(const Strip& strip) const {
  const WindowAxis& y = facts_.geometry.y;
  const WindowAxis& x = facts_.geometry.x;
  const Range reach = y.reach(strip.lines);
  auto* lines = reinterpret_cast<const void**>(strip.scratch);
  for (int64_t line = reach.begin; line < reach.end; ++line) {
    const bool real = line >= 0 && line < y.input;
    lines[line - reach.begin] = real ? strip.input[line] : nullptr;
  }
  DepthwiseArgs args{.input_lines = lines,
                     .input_width = x.input,
                     .pixel_stride = strip.input.pixel_stride / facts_.input.element_bytes(),
                     .channels = strip.output.columns.size(),
                     .output_lines = strip.lines.size(),
                     .output_width = x.output,
                     .window_height = y.window,
                     .window_width = x.window,
                     .stride_y = y.stride,
                     .stride_x = x.stride,
                     .dilation_y = y.dilation,
                     .dilation_x = x.dilation,
                     .pad_left = x.pad,
                     .group_size = facts_.geometry.group_size(),
                     .epilogue = {}};
  output_.prepare(args.epilogue, strip.output, strip.call);
  return args;
}

bool is_byte_zero(DataType dtype, int64_t zero) {
  return is_8_bit(dtype) && zero >= lowest(dtype) && zero <= highest(dtype);
}

bool has_byte_weights(const Product& product) {
  const auto [low, high] = std::ranges::minmax(product.weight_zeros.integers());
  const DataType dtype = product.weights.type().dtype;
  return is_byte_zero(dtype, low) && is_byte_zero(dtype, high);
}

bool has_byte_operands(const LayerSpec& spec) {
  const Product& product = spec.product;
  return product.multipliers && product.input_zero.constant() &&
         is_byte_zero(product.input.dtype(), spec.natural_input().zero_point) &&
         has_byte_weights(product);
}

}  // namespace ulna::cpu
