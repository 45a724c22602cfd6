#include "backends/cpu/conv/window_layer.hpp"

namespace ulna::cpu {
namespace {

class MaxPoolLayer final : public WindowLayer {
 public:
  MaxPoolLayer(const Geometry& shape, const Target& target)
      : kernels_(target.kernels<DepthwiseKernels>()) {
    const int64_t vectors = shape.output_pixels() * ceil_div(shape.output_channels, kernels_.lanes);
    facts_ = {.geometry = shape,
              .input = {},
              .output = {},
              .cycles = static_cast<double>(vectors) * static_cast<double>(shape.taps())};
  }

  void compute(const Strip& strip) const override {
    DepthwiseArgs args = args_for(strip);
    args.epilogue = {.output = strip.output.data, .output_stride = strip.output.stride};
    kernels_.max_pool(args);
  }

 private:
  const DepthwiseKernels& kernels_;
};

}  // namespace

int64_t WindowLayer::scratch_bytes(int64_t lines) const {
  return checked_multiply(facts_.geometry.y.reach({0, lines}).size(), sizeof(float*));
}

DepthwiseArgs WindowLayer::args_for(const Strip& strip) const {
  const WindowAxis& y = facts_.geometry.y;
  const WindowAxis& x = facts_.geometry.x;
  const Range reach = y.reach(strip.lines);
  auto* lines = reinterpret_cast<const float**>(strip.scratch);
  for (int64_t line = reach.begin; line < reach.end; ++line) {
    const bool real = line >= 0 && line < y.input;
    lines[line - reach.begin] = real ? reinterpret_cast<const float*>(strip.input[line]) : nullptr;
  }
  return {.input_lines = lines,
          .input_width = x.input,
          .pixel_stride = strip.input.pixel_stride / int64_t{sizeof(float)},
          .channels = strip.output.columns.size(),
          .output_lines = strip.lines.size(),
          .output_width = x.output,
          .window_height = y.window,
          .window_width = x.window,
          .stride_y = y.stride,
          .stride_x = x.stride,
          .dilation_y = y.dilation,
          .dilation_x = x.dilation,
          .pad_left = x.pad};
}

LayerPtr make_max_pool_layer(const Geometry& geometry, const Target& target) {
  return std::make_unique<MaxPoolLayer>(geometry, target);
}

}  // namespace ulna::cpu
