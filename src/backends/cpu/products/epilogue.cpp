#include "backends/cpu/products/epilogue.hpp"

#include <utility>

#include "backends/cpu/fusion.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "ops/integer.hpp"
#include "ops/movement.hpp"
#include "ops/quantize.hpp"

namespace ulna::cpu {
namespace {

/// Calls `body(data, first row, size)` on each row of a block, or once if they lie end to end and
/// `may_join`.
template <class T, class Body>
void for_each_stretch(const ResultBlock& block, bool may_join, const Body& body) {
  const int64_t width = block.columns.size();
  const bool joins = may_join && block.stride == width * int64_t{sizeof(T)};
  const int64_t rows = joins ? block.rows.size() : 1;
  for (int64_t row = 0; row < block.rows.size(); row += rows) {
    body(reinterpret_cast<T*>(block.data + row * block.stride), block.rows.begin + row,
         rows * width);
  }
}

}  // namespace

bool Epilogue::absorb(const Node& node, const Target& target, Values& inputs) {
  if (node.outputs.size() != 1 || node.output().count() != result_.count() ||
      node.output().rank() == 0 || node.output().dim(-1) != columns_) {
    return false;
  }
  // The integer kernels can store their sums as floats.
  const bool casts_sums = node.op.as<op::Cast>() != nullptr && dtype_ == DataType::int32 &&
                          node.output().dtype() == DataType::float32;
  const bool absorbed = node.op.as<op::Reshape>() != nullptr || casts_sums ||
                        absorb_unary(node, target) || absorb_binary(node, target, inputs) ||
                        absorb_table(node, target, inputs) ||
                        absorb_integer_add(node, target, inputs);
  if (absorbed) {
    result_ = node.output();
    dtype_ = result_.dtype();
  }
  return absorbed;
}

bool Epilogue::absorb_unary(const Node& node, const Target& target) {
  const auto* unary = node.op.as<op::Unary>();
  if (unary == nullptr || dtype_ != DataType::float32) {
    return false;
  }
  scale_slot_ = -1;
  if (unary->kind == op::UnaryKind::clamp && std::exchange(in_registers_, false)) {
    low_ = unary->alpha;
    high_ = unary->beta;
    return true;
  }
  const auto kernel = target.kernels<ElementwiseKernels>().unary(unary->kind);
  if (kernel == nullptr) {
    return false;
  }
  in_registers_ = false;
  block_ops_.emplace_back([kernel, op = *unary](const ResultBlock& block, const Invocation&) {
    for_each_stretch<float>(block, true, [&](float* data, int64_t, int64_t size) {
      kernel(data, data, size, op.alpha, op.beta);
    });
  });
  return true;
}

bool Epilogue::absorb_binary(const Node& node, const Target& target, Values& inputs) {
  const auto* binary = node.op.as<op::Binary>();
  if (binary == nullptr || dtype_ != DataType::float32) {
    return false;
  }
  const bool result_first = node.input(0) == result_;
  const Value other = node.input(result_first ? 1 : 0);
  const bool repeats = other.rank() == 0 || other.dim(-1) == 1;
  const int64_t other_columns = repeats ? 1 : columns_;
  const bool has_rows = other.count() == result_.count() / columns_ * other_columns;
  const auto kernel = target.kernels<ElementwiseKernels>().binary(binary->kind);
  if (kernel == nullptr || (!has_rows && other.count() != other_columns)) {
    return false;
  }
  const int slot = add_input(inputs, other);
  if (binary->kind == op::BinaryKind::add && has_rows && other_columns == columns_ &&
      in_registers_ && residual_slot_ < 0) {
    residual_slot_ = slot;
    return true;
  }
  in_registers_ = false;
  const bool is_by_column = !repeats && other.count() == columns_;
  if (is_by_column && binary->kind == op::BinaryKind::add && scale_slot_ >= 0) {
    join_shift(slot, target);
    return true;
  }
  scale_slot_ = is_by_column && binary->kind == op::BinaryKind::multiply ? slot : -1;
  const int64_t row_stride = has_rows ? other_columns : 0;
  block_ops_.emplace_back([=](const ResultBlock& block, const Invocation& call) {
    auto* data = reinterpret_cast<float*>(block.data);
    const int64_t offset = block.rows.begin * row_stride + (repeats ? 0 : block.columns.begin);
    const BlockOperand own{data, block.stride / int64_t{sizeof(float)}};
    const BlockOperand operand{call.input<float>(slot) + offset, row_stride, repeats};
    kernel(result_first ? own : operand, result_first ? operand : own, data, own.row_stride,
           block.rows.size(), block.columns.size());
  });
  return true;
}

/// The scale and bias of a layer whose input is quantised at run time take one pass.
void Epilogue::join_shift(int shift_slot, const Target& target) {
  block_ops_.back() = [kernel = target.kernels<ElementwiseKernels>().affine, shift_slot,
                       scale_slot = std::exchange(scale_slot_, -1)](const ResultBlock& block,
                                                                    const Invocation& call) {
    auto* data = reinterpret_cast<float*>(block.data);
    const int64_t stride = block.stride / int64_t{sizeof(float)};
    kernel({.x = {data, stride},
            .scale = call.input<float>(scale_slot) + block.columns.begin,
            .shift = call.input<float>(shift_slot) + block.columns.begin,
            .low = TileEpilogue().low,
            .high = TileEpilogue().high,
            .y = data,
            .y_row_stride = stride,
            .rows = block.rows.size(),
            .columns = block.columns.size()});
  };
}

bool Epilogue::absorb_table(const Node& node, const Target& target, Values& inputs) {
  if (node.op.as<op::Table>() == nullptr || node.input(0) != result_ ||
      !is_8_bit(node.output().dtype())) {
    return false;
  }
  block_ops_.emplace_back(
      [kernel = target.kernels<QuantizedKernels>().table(1),
       slot = add_input(inputs, node.input(1))](const ResultBlock& block, const Invocation& call) {
        for_each_stretch<uint8_t>(block, true, [&](uint8_t* data, int64_t, int64_t size) {
          kernel({{data, call.input(slot)}, data, size});
        });
      });
  return true;
}

bool Epilogue::absorb_integer_add(const Node& node, const Target& target, Values& inputs) {
  const auto* add = node.op.as<op::IntegerAdd>();
  if (add == nullptr || !is_8_bit(dtype_) || node.input(0).type() != node.input(1).type() ||
      add->output.dtype != dtype_) {
    return false;
  }
  const int other = node.input(0) == result_ ? 1 : 0;
  block_ops_.emplace_back([kernel = target.kernels<QuantizedKernels>().add, op = *add, other,
                           columns = columns_, slot = add_input(inputs, node.input(other))](
                              const ResultBlock& block, const Invocation& call) {
    const bool has_whole_rows = block.columns.size() == columns;
    for_each_stretch<uint8_t>(block, has_whole_rows, [&](uint8_t* data, int64_t row, int64_t size) {
      Stretch stretch{{data, data}, data, size};
      stretch.inputs[other] = call.input(slot) + row * columns + block.columns.begin;
      kernel(stretch, op.output.dtype, op.output.dtype, op);
    });
  });
  return true;
}

void Epilogue::prepare(TileEpilogue& tile, const ResultBlock& block, const Invocation& call) const {
  tile.low = low_;
  tile.high = high_;
  if (residual_slot_ >= 0) {
    const int64_t first = block.rows.begin * columns_ + block.columns.begin;
    const int64_t offset = first * (residual_in_halves_ ? 2 : int64_t{sizeof(float)});
    tile.residual = reinterpret_cast<const float*>(call.input(residual_slot_) + offset);
    tile.residual_in_halves = residual_in_halves_;
    tile.residual_stride = columns_;
  }
}

void Epilogue::apply(const ResultBlock& block, const Invocation& call) const {
  for (const BlockOp& block_op : block_ops_) {
    block_op(block, call);
  }
}

}  // namespace ulna::cpu
