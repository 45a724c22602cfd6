#include "ops/resize.hpp"
#include "builder/builder.hpp"

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"
#include "base/walk.hpp"

namespace ulna::cpu {
namespace {

/// Resamples one axis, with the tables that are in an operand and the next. The kernels follow
/// their indices unchecked, so those must be constants that lie within the axis.
class AxisResize {
 public:
  AxisResize(const Node& node, size_t table_slot, const TensorType& x, int axis, DataType result)
      : lanes_(x.shape, axis),
        table_slot_(table_slot),
        rows_(node.input(table_slot).dim(0)),
        taps_(node.input(table_slot).dim(1)),
        x_size_(size_of(x.dtype)),
        y_size_(size_of(result)) {}

  void run(const Invocation& call, const std::byte* x, std::byte* y,
           FunctionRef<void(const Blend&)> kernel) const {
    const int64_t width = lanes_.inner;
    const double cycles = static_cast<double>(taps_) * (2 + static_cast<double>(width) / 5);
    parallel_for(call.threads, lanes_.outer * rows_, cycles, [&](Range range, int) {
      for_each_row(range, rows_, [&](int64_t outer, Range rows) {
        kernel({.x = x + outer * lanes_.size * width * x_size_,
                .y = y + (outer * rows_ + rows.begin) * width * y_size_,
                .rows = rows.size(),
                .width = width,
                .taps = taps_,
                .indices = call.input<int32_t>(table_slot_) + rows.begin * taps_,
                .weights = call.input<float>(table_slot_ + 1) + rows.begin * taps_});
      });
    });
  }

  /// Whether it is a linear one along the last axis.
  bool suits_lines() const { return lanes_.inner == 1 && taps_ == 2; }

  void run_by_lines(const Invocation& call, const ImageKernels& kernels) const {
    // Enough to pay for arranging the tables.
    constexpr int64_t lines_at_once = 32;
    const double cycles = static_cast<double>(rows_) / 2;
    parallel_for_grains(call.threads, lanes_.outer, lines_at_once, cycles, [&](Range lines) {
      for (int64_t line = lines.begin; line < lines.end; line += lines_at_once) {
        kernels.blend_lines({.x = call.input<float>(0) + line * lanes_.size,
                             .y = call.output<float>(0) + line * rows_,
                             .rows = rows_,
                             .width = 1,
                             .taps = taps_,
                             .indices = call.input<int32_t>(table_slot_),
                             .weights = call.input<float>(table_slot_ + 1)},
                            std::min(lines_at_once, lines.end - line), lanes_.size);
      }
    });
  }

 private:
  Lanes lanes_;
  size_t table_slot_;
  int64_t rows_;
  int64_t taps_;
  size_t x_size_;
  size_t y_size_;
};

}  // namespace

WorkloadPtr make_resize(const Node& node, const Target& target) {
  const Value x = node.input(0);
  const int axis = node.op.as<op::Resize>()->axis;
  if (x.dtype() != DataType::float32 || !is_constant_within(node.input(1), x.dim(axis))) {
    return nullptr;
  }
  const AxisResize resize(node, 1, x.type(), axis, DataType::float32);
  const ImageKernels* kernels = &target.kernels<ImageKernels>();
  if (resize.suits_lines()) {
    return workload_of([=](const Invocation& call) { resize.run_by_lines(call, *kernels); });
  }
  return workload_of([=](const Invocation& call) {
    resize.run(call, call.input(0), call.output(), kernels->blend);
  });
}

WorkloadPtr make_integer_resize(const Node& node, const Target& target) {
  const auto& op = *node.op.as<op::IntegerResize>();
  const TensorType x = node.input(0).type();
  if (!is_constant_within(node.input(1), x.shape[1]) ||
      !is_constant_within(node.input(3), x.shape[2])) {
    return nullptr;
  }
  TensorType between{DataType::float32, x.shape};
  between.shape[2] = node.output().dim(2);
  const AxisResize columns(node, 3, x, 2, between.dtype);
  const AxisResize rows(node, 1, between, 1, op.output.dtype);
  const ImageKernels* kernels = &target.kernels<ImageKernels>();
  const auto run = [=](const Invocation& call) {
    columns.run(call, call.input(0), call.scratch, [&](const Blend& blend) {
      kernels->blend_from_integers(blend, x.dtype, op.input_zero);
    });
    rows.run(call, call.scratch, call.output(),
             [&](const Blend& blend) { kernels->blend_to_integers(blend, op); });
  };
  return workload_of(run, {scratch_of(between.byte_size())});
}

}  // namespace ulna::cpu
