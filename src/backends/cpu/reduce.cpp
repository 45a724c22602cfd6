#include "backends/cpu/reduce.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/line_loop.hpp"
#include "backends/cpu/workloads.hpp"
#include "base/arithmetic.hpp"
#include "ops/checks.hpp"

namespace ulna::cpu {
namespace {

// About what the kernels take for an element.
constexpr double reduce_cycles = 0.2;
constexpr double arg_reduce_cycles = 0.5;

/// How much of an axis one stage reduces. Long axes go in pieces, which threads can share, which
/// stay in the cache while one vector of lines after another is taken, and which keep sums
/// accurate.
int64_t piece_of(int64_t size, int64_t inner) {
  const int64_t longest = inner == 1 ? 4096 : 128;
  for (int64_t piece = longest; size > 2 * longest && piece >= 8; --piece) {
    if (size % piece == 0) {
      return piece;
    }
  }
  return size;
}

/// Each is [outer, size, inner], to be reduced along the middle. There is at least one.
std::vector<Shape> stages_of(Shape shape, const Dims& axes) {
  std::vector<Shape> stages;
  for (int end = shape.rank(); end > 0; --end) {
    int begin = end;
    while (begin > 0 && (contains(axes, begin - 1) || shape[begin - 1] == 1)) {
      --begin;
    }
    const int64_t outer = count_between(shape, 0, begin);
    const int64_t inner = count_between(shape, end, shape.rank());
    for (int64_t size = count_between(shape, begin, end); size > 1;) {
      const int64_t piece = piece_of(size, inner);
      size /= piece;
      stages.push_back({outer * size, piece, inner});
    }
    for (int axis = begin; axis < end; ++axis) {
      shape[axis] = 1;
    }
  }
  if (stages.empty()) {
    stages.push_back({1, 1, shape.count()});
  }
  return stages;
}

/// Reduces one run of axes after another, with the partial results in scratch space.
class Reduction final : public Workload {
 public:
  using Kernel = std::function<void(Lines, const void* x, DataType dtype, void* y, bool is_last)>;

  Reduction(const TensorType& x, const Dims& axes, DataType partial, DataType result, Kernel kernel)
      : kernel_(std::move(kernel)) {
    const std::vector<Shape> shapes = stages_of(x.shape, axes);
    for (const Shape& shape : shapes) {
      const bool is_last = &shape == &shapes.back();
      stages_.push_back({LineLoop(shape, 1), stages_.empty() ? x.dtype : partial,
                         size_of(is_last ? result : partial), scratch_bytes_});
      if (!is_last) {
        scratch_bytes_ += round_up(shape[0] * shape[2] * size_of(partial), default_alignment);
      }
    }
  }

  std::vector<MemoryInfo> memory() const override { return {scratch_of(scratch_bytes_)}; }

  void run(const Invocation& call) const override {
    const std::byte* x = call.input(0);
    for (const Stage& stage : stages_) {
      const bool is_last = &stage == &stages_.back();
      std::byte* y = is_last ? call.output() : call.scratch + stage.scratch_offset;
      stage.loop.run(call.threads, reduce_cycles, [&](const LineLoop::Part& part) {
        kernel_(part.lines, x + part.offset * size_of(stage.input_type), stage.input_type,
                y + part.number * stage.result_size, is_last);
      });
      x = y;
    }
  }

 private:
  struct Stage {
    LineLoop loop;
    DataType input_type;
    size_t result_size;
    size_t scratch_offset;
  };

  Kernel kernel_;
  std::vector<Stage> stages_;
  size_t scratch_bytes_ = 0;
};

/// Reduces integers or flags with an elementwise kernel, since their order makes no difference.
class Folding {
 public:
  Folding(DenseKernel combine, DataType dtype) : combine_(combine), bytes_(size_of(dtype)) {}

  void operator()(Lines lines, const void* input, DataType, void* output, bool) const {
    const auto* x = static_cast<const std::byte*>(input);
    auto* y = static_cast<std::byte*>(output);
    if (lines.stride > 1) {
      std::memcpy(y, x, lines.count * bytes_);
      for (int64_t i = 1; i < lines.size; ++i) {
        combine_({{y, x + i * lines.stride * bytes_}, y, lines.count});
      }
      return;
    }
    for (int64_t line = 0; line < lines.count; ++line) {
      fold_line(x + line * lines.size * bytes_, lines.size, y + line * bytes_);
    }
  }

 private:
  /// Wide enough to hide the cost of a call, and narrow enough to halve in a few.
  static constexpr int64_t tile_width = 128;

  void fold_line(const std::byte* x, int64_t size, std::byte* y) const {
    alignas(default_alignment) std::byte tile[tile_width * sizeof(int64_t)];
    int64_t width = std::min(size, tile_width);
    std::memcpy(tile, x, width * bytes_);
    for (int64_t i = width; i < size; i += width) {
      combine_({{tile, x + i * bytes_}, tile, std::min(width, size - i)});
    }
    for (; width > 1; width -= width / 2) {
      combine_({{tile, tile + (width - width / 2) * bytes_}, tile, width / 2});
    }
    std::memcpy(y, tile, bytes_);
  }

  DenseKernel combine_;
  size_t bytes_;
};

/// Null for floats, for a mean, whose sum must not wrap round, and for the rarer types.
DenseKernel folding_kernel(op::ReduceKind kind, DataType dtype, const Target& target) {
  const auto binary = target.kernels<ScalarKernels>().binary;
  switch (kind) {
    case op::ReduceKind::sum:
      return binary(op::BinaryKind::add, dtype);
    case op::ReduceKind::product:
      return binary(op::BinaryKind::multiply, dtype);
    case op::ReduceKind::min:
      return binary(op::BinaryKind::minimum, dtype);
    case op::ReduceKind::max:
      return binary(op::BinaryKind::maximum, dtype);
    default:
      return nullptr;
  }
}

}  // namespace

WorkloadPtr make_reduction(const op::Reduce& op, const TensorType& x, const Target& target) {
  const auto& kernels = target.kernels<AxisKernels>();
  const op::ReduceKind kind = op.kind;
  Reduction::Kernel kernel;
  if (x.dtype == DataType::float32) {
    const auto count = static_cast<float>(permute(x.shape, op.axes).count());
    const float factor = kind == op::ReduceKind::mean ? 1 / count : 1;
    kernel = [&kernels, kind, factor](Lines lines, const void* in, DataType, void* y,
                                      bool is_last) {
      kernels.reduce(lines, kind, static_cast<const float*>(in), static_cast<float*>(y),
                     is_last ? factor : 1);
    };
  } else if ((kind == op::ReduceKind::min || kind == op::ReduceKind::max) &&
             (op::is_quantized(x.dtype) || x.dtype == DataType::int32)) {
    kernel = [&kernels, kind](Lines lines, const void* in, DataType dtype, void* y, bool) {
      kernels.integer_extreme(lines, kind == op::ReduceKind::max, in, dtype, y);
    };
  } else if (const DenseKernel combine = folding_kernel(kind, x.dtype, target)) {
    kernel = Folding(combine, x.dtype);
  }
  return kernel ? std::make_shared<Reduction>(x, op.axes, x.dtype, x.dtype, kernel) : nullptr;
}

WorkloadPtr make_reduction(const op::IntegerReduce& op, const TensorType& x, const Target& target) {
  const int64_t count = permute(x.shape, op.axes).count();
  if (count * (highest(x.dtype) - lowest(x.dtype)) > INT32_MAX) {
    return nullptr;
  }
  const SumRequantization finish{static_cast<int32_t>(count * op.input_zero), op.multiplier,
                                 op.output};
  const auto sum = target.kernels<AxisKernels>().integer_sum;
  const auto kernel = [=](Lines lines, const void* in, DataType dtype, void* y, bool is_last) {
    sum(lines, in, dtype, y, is_last ? &finish : nullptr);
  };
  return std::make_shared<Reduction>(x, op.axes, DataType::int32, op.output.dtype, kernel);
}

WorkloadPtr make_reduce(const Node& node, const Target& target) {
  return make_reduction(*node.op.as<op::Reduce>(), node.input(0).type(), target);
}

WorkloadPtr make_integer_reduce(const Node& node, const Target& target) {
  return make_reduction(*node.op.as<op::IntegerReduce>(), node.input(0).type(), target);
}

WorkloadPtr make_arg_reduce(const Node& node, const Target& target) {
  const auto& op = *node.op.as<op::ArgReduce>();
  const DataType dtype = node.input(0).dtype();
  const int64_t size = node.input(0).dim(op.axis);
  // What `AxisKernels::arg_reduce` takes.
  const bool is_float32 = dtype == DataType::float32;
  const int64_t longest = is_float32 ? 1 << 24 : 1 << 15;
  if (!(is_float32 || op::is_quantized(dtype)) || size > longest) {
    return nullptr;
  }
  const LineLoop loop(node.input(0).shape(), op.axis);
  const auto kernel = target.kernels<AxisKernels>().arg_reduce;
  return workload_of([=](const Invocation& call) {
    loop.run(call.threads, arg_reduce_cycles, [&](const LineLoop::Part& part) {
      kernel(part.lines, call.input(0) + part.offset * size_of(dtype), dtype,
             call.output<int64_t>() + part.number, op);
    });
  });
}

}  // namespace ulna::cpu
