#include <array>
#include <functional>

#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/reduce.hpp"
#include "backends/cpu/workloads.hpp"
#include "ops/taps.hpp"

namespace ulna::cpu {
namespace {

/// Takes every pool as having three spatial axes, of which the first ones may have size 1.
class Pooling final : public Workload {
 public:
  using Kernel = std::function<void(const PoolRow&)>;

  Pooling(const Node& node, const op::Pool& pool, Kernel kernel)
      : kernel_(std::move(kernel)), x_(node.input(0).type()), y_(node.output().type()) {
    const op::Window& window = pool.window;
    const Dims strides = strides_of(x_.shape);
    double taps = 1;
    for (int axis = 0; axis < window.rank(); ++axis) {
      Axis& own = axes_[3 - window.rank() + axis];
      const int64_t size = x_.shape[axis + 1];
      const int64_t dilation = window.dilations[axis];
      own.step = std::min(dilation, size) * strides[axis + 1];
      own.spans.clear();
      for (int64_t i = 0; i < y_.shape[axis + 1]; ++i) {
        const int64_t start = i * window.strides[axis] - window.pad_before[axis];
        const op::TapRange range(start, window.size[axis], dilation, size);
        const int64_t first = range.count() > 0 ? start + range.begin * dilation : 0;
        own.spans.push_back(
            {first * strides[axis + 1], range.count(), op::divisor_along(pool, axis, size, i)});
      }
      taps *= static_cast<double>(window.size[axis]);
    }
    cycles_per_pixel_ = (taps + 2) * (1 + static_cast<double>(last(x_.shape)) / 10);
  }

  void run(const Invocation& call) const override {
    const int64_t depth = std::ssize(axes_[0].spans);
    const int64_t height = std::ssize(axes_[1].spans);
    const int64_t width = std::ssize(axes_[2].spans);
    const int64_t channels = last(x_.shape);
    const size_t image_bytes = x_.byte_size() / x_.shape[0];
    const size_t pixel_bytes = channels * size_of(y_.dtype);
    parallel_for(call.threads, op::pixel_count(y_.shape), cycles_per_pixel_, [&](Range range, int) {
      for_each_row(range, width, [&](int64_t row, Range pixels) {
        kernel_({.x = call.input(0) + row / (depth * height) * image_bytes,
                 .y = call.output() + (row * width + pixels.begin) * pixel_bytes,
                 .channels = channels,
                 .plane_step = axes_[0].step,
                 .row_step = axes_[1].step,
                 .column_step = axes_[2].step,
                 .planes = axes_[0].spans[row / height % depth],
                 .rows = axes_[1].spans[row % height],
                 .columns = &axes_[2].spans[pixels.begin],
                 .pixels = pixels.size()});
      });
    });
  }

 private:
  struct Axis {
    int64_t step = 0;
    /// One for each output index.
    std::vector<TapSpan> spans{{0, 1, 1}};
  };

  Kernel kernel_;
  TensorType x_;
  TensorType y_;
  std::array<Axis, 3> axes_;
  double cycles_per_pixel_;
};

WorkloadPtr make_pooling(const Node& node, const op::Pool& pool, Pooling::Kernel kernel) {
  // This bounds the tables, which are made before any tensor has been given memory.
  constexpr int64_t longest_axis = 1 << 22;
  const Dims size = op::spatial_dims(node.output().shape());
  if (!kernel || *std::max_element(size.begin(), size.end()) > longest_axis) {
    return nullptr;
  }
  return std::make_shared<Pooling>(node, pool, std::move(kernel));
}

/// Whether there is one window, which is just the whole image.
bool is_global(const Node& node, const op::Window& window) {
  return window.size == op::spatial_dims(node.input(0).shape()) &&
         op::spatial_dims(node.output().shape()).count() == 1 && window.dilations.count() == 1 &&
         window.pad_before == filled(window.rank(), 0);
}

int64_t most_taps_inside(const op::Window& window, Value x) {
  int64_t taps = 1;
  for (int axis = 0; axis < window.rank(); ++axis) {
    taps *= std::min(window.size[axis], x.dim(axis + 1));
  }
  return taps;
}

Dims spatial_axes(Value x) { return op::spatial_dims(all_axes(x.rank())); }

}  // namespace

WorkloadPtr make_pool(const Node& node, const Target& target) {
  const auto& pool = *node.op.as<op::Pool>();
  const Value x = node.input(0);
  const bool is_max = pool.kind == op::PoolKind::max;
  if (is_global(node, pool.window)) {
    const op::Reduce whole{is_max ? op::ReduceKind::max : op::ReduceKind::mean, spatial_axes(x)};
    return make_reduction(whole, x.type(), target);
  }
  const auto& kernels = target.kernels<ImageKernels>();
  if (is_max) {
    return make_pooling(node, pool, kernels.max_pool(x.dtype()));
  }
  if (x.dtype() != DataType::float32) {
    return nullptr;
  }
  return make_pooling(node, pool, kernels.average_pool(most_taps_inside(pool.window, x)));
}

WorkloadPtr make_integer_pool(const Node& node, const Target& target) {
  const auto& op = *node.op.as<op::IntegerPool>();
  const Value x = node.input(0);
  const DataType dtype = x.dtype();
  const int64_t taps = op.pool.window.size.count();
  if (is_global(node, op.pool.window)) {
    const float multiplier = op.multiplier / static_cast<float>(taps);
    const op::IntegerReduce whole{spatial_axes(x), op.input_zero, multiplier, op.output};
    return make_reduction(whole, x.type(), target);
  }
  if (taps > INT32_MAX / (highest(dtype) - lowest(dtype))) {
    return nullptr;
  }
  const auto kernel = target.kernels<ImageKernels>().integer_pool;
  return make_pooling(node, op.pool, [=](const PoolRow& row) { kernel(row, dtype, op); });
}

}  // namespace ulna::cpu
