#include <algorithm>

#include "backends/cpu/halves/half_form.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/products/product.hpp"
#include "ops/reduce.hpp"
#include "ops/taps.hpp"

namespace ulna::cpu {
namespace {

/// A pool over one or two axes, whose every window meets the image.
class HalfPool final : public Workload {
 public:
  HalfPool(const op::Pool& pool, const Geometry& shape, const HalfOperands& halves,
           const Target& target)
      : pool_(pool),
        shape_(shape),
        halves_(halves),
        kernel_(pool.kind == op::PoolKind::max ? target.kernels<HalfKernels>().max_pool
                                               : target.kernels<HalfKernels>().average_pool) {}

  void run(const Invocation& call) const override {
    // A pool of whole images can be shared out only by channels, a cache line or more at a time.
    constexpr int64_t channel_grain = 32;
    const int64_t channels = shape_.input_channels;
    const int64_t width = shape_.output_pixels() == 1 ? channel_grain : channels;
    const int64_t parts = ceil_div(channels, width);
    const double cycles = static_cast<double>(shape_.taps() * width) / cost::elements_per_cycle;
    parallel_for(
        call.threads, shape_.batch * shape_.output_pixels() * parts, cycles, [&](Range items, int) {
          for_each_row(items, parts, [&](int64_t pixel, Range some) {
            compute(call, pixel, {some.begin * width, std::min(channels, some.end * width)});
          });
        });
  }

 private:
  void compute(const Invocation& call, int64_t pixel, Range channels) const {
    const int64_t column = pixel % shape_.x.output;
    const int64_t line = pixel / shape_.x.output % shape_.y.output;
    const Range lines = shape_.y.inside(shape_.y.reach({line, line + 1}));
    const Range columns = shape_.x.inside(shape_.x.reach({column, column + 1}));
    const int64_t first_line = pixel / shape_.output_pixels() * shape_.y.input + lines.begin;
    const int64_t depth = shape_.input_channels;
    const auto offset = [&](int64_t at, bool in_halves) {
      return (at * depth + channels.begin) * (in_halves ? 2 : int64_t{sizeof(float)});
    };
    int64_t divisor = 1;
    if (pool_.kind != op::PoolKind::max) {
      divisor =
          op::divisor_along(pool_, 0, shape_.y.input, line) *
          (pool_.window.rank() == 2 ? op::divisor_along(pool_, 1, shape_.x.input, column) : 1);
    }
    kernel_({.x = call.input(0) +
                  offset(first_line * shape_.x.input + columns.begin, halves_.has_input(0)),
             .x_in_halves = halves_.has_input(0),
             .rows = lines.size(),
             .columns = columns.size(),
             .row_step = shape_.x.input * depth,
             .column_step = depth,
             .channels = channels.size(),
             .factor = 1 / static_cast<float>(divisor),
             .y = call.output() + offset(pixel, halves_.output),
             .y_in_halves = halves_.output});
  }

  op::Pool pool_;
  Geometry shape_;
  HalfOperands halves_;
  HalfKernels::Pool kernel_;
};

class PoolForm final : public HalfForm {
 public:
  PoolForm(const op::Pool& pool, const Geometry& shape, const Target& target)
      : pool_(pool), shape_(shape), target_(target) {}

  uint64_t possible_inputs() const override { return HalfOperands::bit(0); }

  WorkloadPtr compile(const HalfOperands& halves) const override {
    return std::make_shared<HalfPool>(pool_, shape_, halves, target_);
  }

 private:
  op::Pool pool_;
  Geometry shape_;
  const Target& target_;
};

/// A mean or a maximum over whole images is a pool too.
std::optional<op::Pool> as_pool(const Node& node) {
  if (const auto* pool = node.op.as<op::Pool>()) {
    return *pool;
  }
  const auto* reduce = node.op.as<op::Reduce>();
  const Value x = node.input(0);
  if (reduce == nullptr || x.rank() < 3 || reduce->axes != op::spatial_dims(all_axes(x.rank())) ||
      (reduce->kind != op::ReduceKind::mean && reduce->kind != op::ReduceKind::max)) {
    return std::nullopt;
  }
  return op::Pool{reduce->kind == op::ReduceKind::max ? op::PoolKind::max : op::PoolKind::average,
                  op::Window::of_size(op::spatial_dims(x.shape()))};
}

}  // namespace

std::unique_ptr<const HalfForm> half_pool(const Node& node, const Target& target) {
  const std::optional<op::Pool> pool = as_pool(node);
  if (!pool || pool->window.rank() < 1 || pool->window.rank() > 2) {
    return nullptr;
  }
  const Geometry shape = geometry_under(pool->window, node);
  const auto suits = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.window <= most_float_terms && axis.always_meets_input();
  };
  return suits(shape.y) && suits(shape.x) ? std::make_unique<PoolForm>(*pool, shape, target)
                                          : nullptr;
}

}  // namespace ulna::cpu
