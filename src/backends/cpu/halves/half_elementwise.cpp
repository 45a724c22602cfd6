#include <algorithm>

#include "backends/cpu/broadcast.hpp"
#include "backends/cpu/halves/half_form.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/cpu/kernels/operands.hpp"

namespace ulna::cpu {
namespace {

/// Sums and products of halves have kernels of their own. Anything else is widened a piece at a
/// time, and goes through the kernel for floats in the first-level cache.
class HalfElementwise final : public Workload {
 public:
  HalfElementwise(const Node& node, const HalfOperands& halves, const Target& target)
      : loop_(node),
        halves_(halves),
        in_place_(in_place_output(node)),
        widen_(target.kernels<OperandKernels>().recode(DataType::float16, DataType::float32)),
        narrow_(target.kernels<OperandKernels>().recode(DataType::float32, DataType::float16)) {
    in_place_.shared_inputs &= halves.output ? halves.inputs : ~halves.inputs;
    if (const auto* unary = node.op.as<op::Unary>()) {
      op_ = *unary;
      unary_ = target.kernels<ElementwiseKernels>().unary(unary->kind);
      return;
    }
    const op::BinaryKind kind = node.op.as<op::Binary>()->kind;
    binary_ = target.kernels<ElementwiseKernels>().binary(kind);
    const auto has_half_rows = [&](int i) {
      return halves.has_input(i) && !loop_.repeats_in_row(i);
    };
    if (halves.output && has_half_rows(0) && has_half_rows(1)) {
      const auto& kernels = target.kernels<HalfKernels>();
      in_halves_ = kind == op::BinaryKind::add
                       ? kernels.add
                       : (kind == op::BinaryKind::multiply ? kernels.multiply : nullptr);
    }
  }

  std::vector<MemoryInfo> memory() const override { return {in_place_}; }

  void run(const Invocation& call) const override {
    loop_.run(call.threads, cycles_per_element, [&](const BroadcastLoop::Block& block) {
      const int64_t rows = in_halves_ != nullptr ? 1 : std::max<int64_t>(1, piece / block.columns);
      const int64_t columns = in_halves_ != nullptr ? block.columns : piece;
      for (int64_t row = 0; row < block.rows; row += rows) {
        for (int64_t column = 0; column < block.columns; column += columns) {
          BroadcastLoop::Block part{
              block.offsets, block.output_offset + row * block.columns + column,
              std::min(rows, block.rows - row), std::min(columns, block.columns - column)};
          for (const int i : {0, 1}) {
            part.offsets[i] += row * loop_.row_stride(i) + (loop_.repeats_in_row(i) ? 0 : column);
          }
          compute(call, part);
        }
      }
    });
  }

 private:
  /// About what streaming an element through the second-level cache and converting it costs.
  static constexpr double cycles_per_element = 0.5;
  /// Three times as many floats take a small part of the first-level cache, and of the stack.
  static constexpr int64_t piece = 512;

  void compute(const Invocation& call, const BroadcastLoop::Block& part) const {
    if (in_halves_ != nullptr) {
      return in_halves_(call.input<uint16_t>(0) + part.offsets[0],
                        call.input<uint16_t>(1) + part.offsets[1],
                        call.output<uint16_t>() + part.output_offset, part.columns);
    }
    float floats[3][piece];
    const int64_t size = part.rows * part.columns;
    float* y = halves_.output ? floats[2] : call.output<float>() + part.output_offset;
    const BlockOperand a = as_floats(call, 0, part, floats[0]);
    if (unary_ != nullptr) {
      unary_(a.data, y, size, op_.alpha, op_.beta);
    } else {
      binary_(a, as_floats(call, 1, part, floats[1]), y, part.columns, part.rows, part.columns);
    }
    if (halves_.output) {
      narrow_(y, call.output<uint16_t>() + part.output_offset, size, 0);
    }
  }

  BlockOperand as_floats(const Invocation& call, int slot, const BroadcastLoop::Block& part,
                         float* floats) const {
    const int64_t stride = loop_.row_stride(slot);
    const bool repeats = loop_.repeats_in_row(slot);
    if (!halves_.has_input(slot)) {
      return {call.input<float>(slot) + part.offsets[slot], stride, repeats};
    }
    // An operand's rows are all one row, or lie end to end.
    const int64_t width = repeats ? 1 : part.columns;
    widen_(call.input<uint16_t>(slot) + part.offsets[slot], floats,
           stride == 0 ? width : part.rows * width, 0);
    return {floats, stride == 0 ? 0 : width, repeats};
  }

  BroadcastLoop loop_;
  HalfOperands halves_;
  MemoryInfo in_place_;
  OperandKernels::Recode widen_;
  OperandKernels::Recode narrow_;
  op::Unary op_{};
  ElementwiseKernels::Unary unary_ = nullptr;
  ElementwiseKernels::Binary binary_ = nullptr;
  HalfKernels::Binary in_halves_ = nullptr;
};

class ElementwiseForm final : public HalfForm {
 public:
  ElementwiseForm(const Node& node, const Target& target) : node_(node), target_(target) {}

  uint64_t possible_inputs() const override { return UINT64_MAX; }

  WorkloadPtr compile(const HalfOperands& halves) const override {
    return std::make_shared<HalfElementwise>(node_, halves, target_);
  }

 private:
  const Node& node_;
  const Target& target_;
};

}  // namespace

bool suits_halves(const Node& node) {
  if (const auto* unary = node.op.as<op::Unary>()) {
    using enum op::UnaryKind;
    constexpr op::UnaryKind kinds[] = {abs,          negate,     tanh, clamp,
                                       leaky_relu,   elu,        silu, sigmoid,
                                       hard_sigmoid, hard_swish, gelu, gelu_tanh};
    return std::ranges::count(kinds, unary->kind) > 0;
  }
  using enum op::BinaryKind;
  constexpr op::BinaryKind kinds[] = {add, subtract, multiply, minimum, maximum, prelu};
  const auto* binary = node.op.as<op::Binary>();
  return binary != nullptr && std::ranges::count(kinds, binary->kind) > 0 &&
         (binary->kind != multiply || node.input(0) != node.input(1));
}

std::unique_ptr<const HalfForm> half_elementwise(const Node& node, const Target& target) {
  return suits_halves(node) ? std::make_unique<ElementwiseForm>(node, target) : nullptr;
}

}  // namespace ulna::cpu
