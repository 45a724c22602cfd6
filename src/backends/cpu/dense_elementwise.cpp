#include <algorithm>
#include <functional>

#include "backends/cpu/broadcast.hpp"
#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"
#include "base/error.hpp"
#include "base/strided_copy.hpp"
#include "ops/checks.hpp"

// Elementwise ops whose kernels know nothing of broadcasting.

namespace ulna::cpu {
namespace {

constexpr int most_operands = BroadcastLoop::most_operands;

/// About what these kernels take on AVX2.
constexpr double cycles_per_element = 0.5;

/// Feeds a kernel with contiguous stretches. An operand that broadcasts is first spread over a tile
/// on the stack, which mostly can be used again and again; so short rows fill whole vectors too.
class DenseWorkload final : public Workload {
 public:
  using Kernel = std::function<void(const Stretch&)>;

  DenseWorkload(const Node& node, Kernel kernel)
      : loop_(node), kernel_(std::move(kernel)), output_size_(size_of(node.output().dtype())) {
    for (const Value input : node.inputs) {
      input_sizes_.push_back(static_cast<int64_t>(size_of(input.dtype())));
    }
  }

  std::vector<MemoryInfo> memory() const override { return loop_.in_place(); }

  void run(const Invocation& call) const override {
    loop_.run(call.threads, cycles_per_element,
              [&](const BroadcastLoop::Block& block) { run_block(call, block); });
  }

 private:
  /// Three tiles of floats take a third of the smallest first-level cache.
  static constexpr int64_t tile_elements = 1024;

  struct Tile {
    alignas(default_alignment) std::byte data[tile_elements * sizeof(int64_t)];
    const std::byte* source = nullptr;
  };

  /// The first tile made from a source is the largest, so it serves for later ones.
  const void* contiguous(int operand, const std::byte* source, int64_t rows, int64_t columns,
                         Tile& tile) const {
    const int64_t row_stride = loop_.row_stride(operand);
    const int64_t step = loop_.repeats_in_row(operand) ? 0 : 1;
    if ((step == 1 || columns == 1) && (rows == 1 || row_stride == columns)) {
      return source;
    }
    if (tile.source != source) {
      tile.source = source;
      StridedCopier({rows, columns}, input_sizes_[operand], {row_stride, step}, {columns, 1})(
          source, tile.data);
    }
    return tile.data;
  }

  void run_block(const Invocation& call, const BroadcastLoop::Block& block) const {
    Tile tiles[most_operands];
    const int64_t tile_rows = std::max<int64_t>(tile_elements / block.columns, 1);
    for (int64_t row = 0; row < block.rows; row += tile_rows) {
      for (int64_t column = 0; column < block.columns; column += tile_elements) {
        const int64_t rows = std::min(tile_rows, block.rows - row);
        const int64_t columns = std::min(tile_elements, block.columns - column);
        const int64_t position = block.output_offset + row * block.columns + column;
        Stretch stretch{{}, call.output() + position * output_size_, rows * columns};
        for (int i = 0; i < input_sizes_.rank(); ++i) {
          const int64_t offset =
              block.offsets[i] + row * loop_.row_stride(i) + (loop_.repeats_in_row(i) ? 0 : column);
          stretch.inputs[i] =
              contiguous(i, call.input(i) + offset * input_sizes_[i], rows, columns, tiles[i]);
        }
        kernel_(stretch);
      }
    }
  }

  BroadcastLoop loop_;
  Kernel kernel_;
  size_t output_size_;
  Dims input_sizes_;
};

WorkloadPtr dense_workload(const Node& node, DenseWorkload::Kernel kernel) {
  return kernel ? std::make_shared<DenseWorkload>(node, std::move(kernel)) : nullptr;
}

template <class Op>
WorkloadPtr integer_pair(const Node& node, void (*kernel)(Stretch, DataType, DataType, const Op&)) {
  return dense_workload(
      node, [kernel, a = node.input(0).dtype(), b = node.input(1).dtype(),
             op = *node.op.as<Op>()](const Stretch& stretch) { kernel(stretch, a, b, op); });
}

/// Tasks must not throw, so the divisors are checked beforehand.
template <class T>
WorkloadPtr refusing_zeros(const WorkloadPtr& division, int64_t divisors) {
  const auto run = [division, divisors](const Invocation& call) {
    const T* end = call.input<T>(1) + divisors;
    if (std::find(call.input<T>(1), end, 0) != end) {
      fail(ErrorKind::invalid_input, "an integer is divided by zero");
    }
    division->run(call);
  };
  return workload_of(run, division->memory());
}

}  // namespace

WorkloadPtr make_cast(const Node& node, const Target& target) {
  const auto& kernels = target.kernels<ScalarKernels>();
  return dense_workload(node, kernels.cast(node.input(0).dtype(), node.output().dtype()));
}

WorkloadPtr make_select(const Node& node, const Target& target) {
  const auto& kernels = target.kernels<ScalarKernels>();
  return dense_workload(node, kernels.select(size_of(node.output().dtype())));
}

WorkloadPtr make_mask_unary(const Node& node, const Target& target) {
  const auto& kernels = target.kernels<ScalarKernels>();
  return dense_workload(node, kernels.unary(node.op.as<op::Unary>()->kind, node.input(0).dtype()));
}

WorkloadPtr make_mask_or_index_binary(const Node& node, const Target& target) {
  using enum op::BinaryKind;
  const op::BinaryKind kind = node.op.as<op::Binary>()->kind;
  const Value b = node.input(1);
  WorkloadPtr workload =
      dense_workload(node, target.kernels<ScalarKernels>().binary(kind, b.dtype()));
  if (workload && (kind == divide || kind == floor_divide || kind == modulo || kind == remainder)) {
    switch (size_of(b.dtype())) {
      case sizeof(int8_t):
        return refusing_zeros<uint8_t>(workload, b.count());
      case sizeof(int32_t):
        return refusing_zeros<int32_t>(workload, b.count());
      default:
        return refusing_zeros<int64_t>(workload, b.count());
    }
  }
  return workload;
}

WorkloadPtr make_quantize(const Node& node, const Target& target) {
  const DataType dtype = node.output().dtype();
  if (!op::is_quantized(dtype)) {
    return nullptr;
  }
  const auto low = static_cast<int32_t>(lowest(dtype));
  const auto high = static_cast<int32_t>(highest(dtype));
  const QuantizedKernels* kernels = &target.kernels<QuantizedKernels>();
  if (node.input(1).count() > 1 || node.input(2).count() > 1) {
    return dense_workload(
        node, [=](const Stretch& stretch) { kernels->quantize(stretch, dtype, low, high); });
  }
  return workload_of([=, count = node.output().count()](const Invocation& call) {
    parallel_for_grains(call.threads, count, default_alignment, cycles_per_element,
                        [&](Range range) {
                          kernels->quantize_evenly(
                              {{call.input<float>(0) + range.begin, call.input(1), call.input(2)},
                               call.output() + range.begin * size_of(dtype),
                               range.size()},
                              dtype, low, high);
                        });
  });
}

WorkloadPtr make_dequantize(const Node& node, const Target& target) {
  const DataType dtype = node.input(0).dtype();
  if (!op::is_quantized(dtype)) {
    return nullptr;
  }
  const auto kernel = target.kernels<QuantizedKernels>().dequantize;
  return dense_workload(node, [=](const Stretch& stretch) { kernel(stretch, dtype); });
}

WorkloadPtr make_integer_add(const Node& node, const Target& target) {
  return integer_pair(node, target.kernels<QuantizedKernels>().add);
}

WorkloadPtr make_integer_multiply(const Node& node, const Target& target) {
  return integer_pair(node, target.kernels<QuantizedKernels>().multiply);
}

WorkloadPtr make_table(const Node& node, const Target& target) {
  const size_t entry_size = size_of(node.output().dtype());
  const DenseKernel kernel = target.kernels<QuantizedKernels>().table(entry_size);
  if (kernel == nullptr) {
    return nullptr;
  }
  const auto run = [=, count = node.output().count()](const Invocation& call) {
    parallel_for_grains(call.threads, count, default_alignment, cycles_per_element,
                        [&](Range range) {
                          kernel({{call.input(0) + range.begin, call.input(1)},
                                  call.output() + range.begin * entry_size,
                                  range.size()});
                        });
  };
  MemoryInfo need = in_place_output(node);
  need.shared_inputs &= 1;  // Never over the table.
  return workload_of(run, {need});
}

}  // namespace ulna::cpu
