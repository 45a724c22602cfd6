#include <algorithm>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/products/layer.hpp"

namespace ulna::cpu {
namespace {

/// Takes the maximum down a window's lines, into one padded line, and then across that.
class MaxPoolLayer final : public StripLayer {
 public:
  MaxPoolLayer(const Geometry& shape, const Target& target)
      : maximum_(target.kernels<ElementwiseKernels>().binary(op::BinaryKind::maximum)),
        channels_(shape.output_channels),
        columns_(shape.x.reach({0, shape.x.output})) {
    const int64_t taps = shape.output_pixels() * channels_ * shape.taps();
    facts_ = {.geometry = shape,
              .input = {},
              .output = {},
              .cycles = static_cast<double>(taps) / cost::elements_per_cycle};
  }

  int64_t scratch_bytes(int64_t) const override {
    return checked_multiply(columns_.size(), channels_ * float_bytes);
  }

  void compute(const Strip& strip) const override {
    const WindowAxis& y = facts_.geometry.y;
    const WindowAxis& x = facts_.geometry.x;
    auto* padded = reinterpret_cast<float*>(strip.scratch);
    std::fill_n(padded, columns_.size() * channels_, -__builtin_inff());
    auto* output = reinterpret_cast<float*>(strip.output.data);
    const int64_t stride = strip.output.stride / float_bytes;

    for (int64_t line = strip.lines.begin; line < strip.lines.end; ++line) {
      const Range lines = y.inside(y.reach({line, line + 1}));
      const auto input_line = [&](int64_t i) {
        return BlockOperand{reinterpret_cast<const float*>(strip.input[lines.begin + i]), 0};
      };
      reduce(lines.size(), input_line, padded + x.pad * channels_, 0, 1,
             x.inside(columns_).size() * channels_);
      const auto column = [&](int64_t i) {
        return BlockOperand{padded + i * channels_, x.stride * channels_};
      };
      reduce(x.window, column, output, stride, x.output, channels_);
      output += x.output * stride;
    }
  }

 private:
  void reduce(int64_t count, FunctionRef<BlockOperand(int64_t)> operand, float* y, int64_t stride,
              int64_t rows, int64_t columns) const {
    maximum_(operand(0), operand(count - 1), y, stride, rows, columns);
    for (int64_t i = 1; i < count - 1; ++i) {
      maximum_({y, stride}, operand(i), y, stride, rows, columns);
    }
  }

  ElementwiseKernels::Binary maximum_;
  int64_t channels_;
  Range columns_;
};

}  // namespace

LayerPtr make_max_pool_layer(const Geometry& geometry, const Target& target) {
  return std::make_unique<MaxPoolLayer>(geometry, target);
}

}  // namespace ulna::cpu
