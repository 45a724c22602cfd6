#include "backends/cpu/broadcast.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

/// About what streaming an element through the second-level cache costs.
constexpr double cycles_per_float = 0.4;

class FloatUnary final : public Workload {
 public:
  FloatUnary(const Node& node, ElementwiseKernels::Unary kernel)
      : op_(*node.op.as<op::Unary>()), loop_(node), kernel_(kernel) {}

  std::vector<MemoryInfo> memory() const override { return loop_.in_place(); }

  void run(const Invocation& call) const override {
    loop_.run(call.threads, 2 * cycles_per_float, [&](const BroadcastLoop::Block& block) {
      kernel_(call.input<float>(0) + block.output_offset,
              call.output<float>() + block.output_offset, block.rows * block.columns, op_.alpha,
              op_.beta);
    });
  }

 private:
  op::Unary op_;
  BroadcastLoop loop_;
  ElementwiseKernels::Unary kernel_;
};

class FloatBinary final : public Workload {
 public:
  FloatBinary(const Node& node, ElementwiseKernels::Binary kernel) : loop_(node), kernel_(kernel) {}

  std::vector<MemoryInfo> memory() const override { return loop_.in_place(); }

  void run(const Invocation& call) const override {
    loop_.run(call.threads, cycles_per_float, [&](const BroadcastLoop::Block& block) {
      const auto operand = [&](int i) {
        return BlockOperand{call.input<float>(i) + block.offsets[i], loop_.row_stride(i),
                            loop_.repeats_in_row(i)};
      };
      kernel_(operand(0), operand(1), call.output<float>() + block.output_offset, block.columns,
              block.rows, block.columns);
    });
  }

 private:
  BroadcastLoop loop_;
  ElementwiseKernels::Binary kernel_;
};

}  // namespace

WorkloadPtr make_float_unary(const Node& node, const Target& target) {
  const auto kernel = target.kernels<ElementwiseKernels>().unary(node.op.as<op::Unary>()->kind);
  if (node.input(0).dtype() != DataType::float32 || kernel == nullptr) {
    return nullptr;
  }
  return std::make_shared<FloatUnary>(node, kernel);
}

WorkloadPtr make_float_binary(const Node& node, const Target& target) {
  const auto kernel = target.kernels<ElementwiseKernels>().binary(node.op.as<op::Binary>()->kind);
  if (node.input(0).dtype() != DataType::float32 || kernel == nullptr) {
    return nullptr;
  }
  return std::make_shared<FloatBinary>(node, kernel);
}

}  // namespace ulna::cpu
