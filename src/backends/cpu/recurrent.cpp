// Recurrent layers. The input's share of the gates is an ordinary product before this workload, so
// what is left for each step is a product of the state with the recurrent weights, and the cell:
//
//   for each direction, and each band of the batch's rows         in parallel
//     for each step
//       products = hidden @ transpose(weights)                    step_product.hpp
//       for each row: the cell                                    kernels/cells.hpp
//
// Where that leaves threads idle and the weights are large, the threads share each step's product
// instead. The state lives in the results that are to hold its last value.

#include "ops/recurrent.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/fusion.hpp"
#include "backends/cpu/kernels/cells.hpp"
#include "backends/cpu/step_product.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

namespace cell_input = op::recurrent_operand;
namespace cell_result = op::recurrent_result;

/// The gates of a band of this many rows stay in the cache from the product to the cell.
constexpr int64_t most_recurrent_rows = 48;

/// One direction.
class Sweep {
 public:
  Sweep(const op::Recurrence& layer, std::span<const Value> operands, size_t first_result,
        const Target& target, Fused& fused, ScratchLayout& scratch)
      : layer_(layer),
        size_(layer.cell, operands[cell_input::sums].shape(), operands[cell_input::hidden].shape()),
        kernels_(target.kernels<CellKernels>()),
        first_result_(first_result),
        products_offset_(scratch.add(size_.batch * size_.width * float_bytes)),
        inner_offset_(scratch.add(size_.batch * size_.units * float_bytes)) {
    const bool is_diagonal = operands[cell_input::weights].rank() == 1;
    for (size_t index = 0; index < slots_.size(); ++index) {
      const Value operand = operands[index];
      const bool is_matrix =
          index == cell_input::projection || (index == cell_input::weights && !is_diagonal);
      slots_[index] =
          !operand || (is_matrix && operand.constant()) ? -1 : add_input(fused.inputs, operand);
    }
    const auto product = [&](size_t matrix, Range outputs) {
      return StepProduct(operands[matrix], slots_[matrix], outputs, size_.batch, target, scratch);
    };
    const int64_t split = layer.cell == op::Cell::gru ? 2 * size_.units : size_.width;
    if (!is_diagonal) {
      first_.emplace(product(cell_input::weights, {0, split}));
    }
    if (split < size_.width) {
      second_.emplace(product(cell_input::weights, {split, size_.width}));
    } else if (operands[cell_input::projection]) {
      second_.emplace(product(cell_input::projection, {0, size_.state}));
    }
  }

  const op::RecurrentSizes& size() const { return size_; }

  double step_cycles(int64_t rows) const {
    return (first_ ? first_->cycles(rows) : 0) + (second_ ? second_->cycles(rows) : 0) +
           static_cast<double>(rows * size_.width);
  }

  void prepare(const Invocation& call) const {
    for (const auto* product : {&first_, &second_}) {
      if (product->has_value()) {
        (*product)->prepare(call);
      }
    }
    std::copy_n(input(call, cell_input::hidden), size_.batch * size_.state,
                result(call, cell_result::hidden));
    if (op::is_lstm(layer_.cell)) {
      std::copy_n(input(call, cell_input::cell), size_.batch * size_.units,
                  result(call, cell_result::cell));
    }
  }

  /// All steps of these rows.
  void run(const Invocation& call, Range rows, StepThreads threads) const {
    CellStep cell{.layer = layer_,
                  .size = size_,
                  .weight_scales = input(call, cell_input::weight_scales),
                  .bias = input(call, cell_input::bias),
                  .peepholes = input(call, cell_input::peepholes),
                  .norm_scale = input(call, cell_input::norm_scale),
                  .norm_bias = input(call, cell_input::norm_bias),
                  .projection_scales = input(call, cell_input::projection_scales),
                  .projection_bias = input(call, cell_input::projection_bias)};
    const auto* lengths = input<int32_t>(call, cell_input::lengths);
    for (int64_t i = 0; i < size_.steps; ++i) {
      const int64_t time = layer_.backward ? size_.steps - 1 - i : i;
      const auto runs = [&](int64_t row) { return lengths == nullptr || time < lengths[row]; };
      // Neighbours that both run, or both have ended, go together.
      for (Range same{rows.begin, rows.begin}; same.end < rows.end; same.begin = same.end) {
        while (same.end < rows.end && runs(same.end) == runs(same.begin)) {
          ++same.end;
        }
        if (runs(same.begin)) {
          step(call, cell, time, same, threads);
        }
        record(call, time, same, runs(same.begin));
      }
    }
  }

 private:
  template <class T = float>
  const T* input(const Invocation& call, size_t index) const {
    return slots_[index] < 0 ? nullptr : call.input<T>(slots_[index]);
  }

  float* result(const Invocation& call, size_t index) const {
    return call.output<float>(first_result_ + index);
  }

  void step(const Invocation& call, CellStep& cell, int64_t time, Range rows,
            StepThreads threads) const {
    const float* sums = input(call, cell_input::sums) + time * size_.batch * size_.width;
    auto* products = reinterpret_cast<float*>(call.scratch + products_offset_);
    auto* inner = reinterpret_cast<float*>(call.scratch + inner_offset_);
    float* hidden = result(call, cell_result::hidden);
    float* memory = op::is_lstm(layer_.cell) ? result(call, cell_result::cell) : nullptr;
    const auto on_each_row = [&](CellKernels::Kernel kernel) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        cell.sums = sums + row * size_.width;
        cell.products = products + row * size_.width;
        cell.hidden = hidden + row * size_.state;
        cell.cell = memory != nullptr ? memory + row * size_.units : nullptr;
        cell.inner = second_ ? inner + row * size_.units : nullptr;
        kernel(cell);
      }
    };
    const bool is_reversed = time % 2 == 1;
    const auto multiply_inner = [&](const StepProduct& product, float* y, int64_t stride) {
      product.multiply(call, rows, inner + rows.begin * size_.units, y + rows.begin * stride,
                       stride, is_reversed, threads);
    };

    if (first_) {
      first_->multiply(call, rows, hidden + rows.begin * size_.state,
                       products + rows.begin * size_.width, size_.width, is_reversed, threads);
    } else {
      multiply_diagonals(input(call, cell_input::weights), hidden, products, rows);
    }
    if (layer_.cell == op::Cell::rnn) {
      on_each_row(kernels_.rnn);
    } else if (op::is_lstm(layer_.cell)) {
      on_each_row(kernels_.lstm);
      if (second_) {
        multiply_inner(*second_, hidden, size_.state);
        on_each_row(kernels_.project);
      }
    } else {
      on_each_row(kernels_.open_gru);
      if (second_) {
        multiply_inner(*second_, products + 2 * size_.units, size_.width);
      }
      on_each_row(kernels_.close_gru);
    }
  }

  void multiply_diagonals(const float* weights, const float* hidden, float* products,
                          Range rows) const {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t gate = 0; gate < size_.width; gate += size_.units) {
        std::transform(weights + gate, weights + gate + size_.units, hidden + row * size_.units,
                       products + row * size_.width + gate, std::multiplies());
      }
    }
  }

  /// Writes a step's results: the state, or zeros for rows that have ended.
  void record(const Invocation& call, int64_t time, Range rows, bool has_run) const {
    const auto write = [&](size_t all_steps, size_t state, int64_t width) {
      float* target = result(call, all_steps) + (time * size_.batch + rows.begin) * width;
      if (has_run) {
        std::copy_n(result(call, state) + rows.begin * width, rows.size() * width, target);
      } else {
        std::fill_n(target, rows.size() * width, 0.0F);
      }
    };
    write(cell_result::outputs, cell_result::hidden, size_.state);
    if (layer_.gives_cells && op::is_lstm(layer_.cell)) {
      write(cell_result::cells, cell_result::cell, size_.units);
    }
  }

  op::Recurrence layer_;
  op::RecurrentSizes size_;
  const CellKernels& kernels_;
  size_t first_result_;
  int64_t products_offset_;
  int64_t inner_offset_;
  /// With the hidden state. Diagonal weights have none.
  std::optional<StepProduct> first_;
  /// With `CellStep::inner`.
  std::optional<StepProduct> second_;
  /// By `op::recurrent_operand`; -1 for one that is absent, or packed once for all.
  std::array<int, cell_input::count> slots_{};
};

class RecurrentLayer final : public Workload {
 public:
  RecurrentLayer(const Node& node, const Target& target, Fused& fused) {
    size_t first_result = 0;
    for (const op::Recurrence& layer : node.op.as<op::Recurrent>()->directions) {
      std::array<Value, cell_input::count> operands;
      for (size_t index = 0; index < operands.size(); ++index) {
        operands[index] = node.input(sweeps_.size() * operands.size() + index);
      }
      sweeps_.emplace_back(layer, operands, first_result, target, fused, scratch_);
      first_result += layer.result_count();
    }
    share_out(target.threads);
  }

  std::vector<MemoryInfo> memory() const override { return {scratch_of(scratch_.bytes())}; }

  void run(const Invocation& call) const override {
    for (const Sweep& sweep : sweeps_) {
      sweep.prepare(call);
    }
    const auto run_tasks = [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        const Sweep& sweep = sweeps_[task / bands_];
        sweep.run(call, part_of(sweep.size().batch, task % bands_, bands_),
                  {shares_products_ ? &call.threads : nullptr, thread});
      }
    };
    const int64_t tasks = std::ssize(sweeps_) * bands_;
    if (shares_products_) {
      return run_tasks({0, tasks}, 0);
    }
    parallel_for(call.threads, tasks, task_cycles_, run_tasks);
  }

 private:
  void share_out(int threads) {
    const Sweep& sweep = sweeps_[0];
    const int64_t batch = sweep.size().batch;
    const int64_t least_bands = ceil_div(batch, most_recurrent_rows);
    bands_ = std::max(least_bands, std::min(batch, ceil_div(threads, std::ssize(sweeps_))));
    const double shared_cycles = sweep.step_cycles(ceil_div(batch, least_bands));
    shares_products_ = std::min<int64_t>(task_count(shared_cycles, threads), threads) >
                       std::ssize(sweeps_) * bands_;
    bands_ = shares_products_ ? least_bands : bands_;
    task_cycles_ =
        static_cast<double>(sweep.size().steps) * sweep.step_cycles(ceil_div(batch, bands_));
  }

  ScratchLayout scratch_;
  std::vector<Sweep> sweeps_;
  /// Of each direction's batch.
  int64_t bands_ = 1;
  bool shares_products_ = false;
  double task_cycles_ = 0;
};

}  // namespace

std::optional<Fused> fuse_recurrent(const Node& node, const Neighbours& /*neighbours*/,
                                    const Target& target) {
  const auto is_float32 = [](Value result) { return result.dtype() == DataType::float32; };
  if (node.op.as<op::Recurrent>() == nullptr ||
      !std::all_of(node.outputs.begin(), node.outputs.end(), is_float32)) {
    return std::nullopt;
  }
  Fused fused{.nodes = {&node},
              .output = node.output(),
              .more_outputs = {node.outputs.begin() + 1, node.outputs.end()}};
  fused.workload = std::make_shared<RecurrentLayer>(node, target, fused);
  return fused;
}

}  // namespace ulna::cpu
