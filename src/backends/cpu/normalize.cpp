#include "backends/cpu/broadcast.hpp"
#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/line_loop.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

// About what the kernels take for an element.
constexpr double softmax_cycles = 1.5;
constexpr double integer_softmax_cycles = 3;
constexpr double normalize_cycles = 0.7;

}  // namespace

WorkloadPtr make_softmax(const Node& node, const Target& target) {
  if (node.output().dtype() != DataType::float32) {
    return nullptr;
  }
  const auto& op = *node.op.as<op::Softmax>();
  const LineLoop loop(node.output().shape(), op.axis);
  const auto kernel = target.kernels<AxisKernels>().softmax;
  return workload_of([=](const Invocation& call) {
    loop.run(call.threads, softmax_cycles, [&](const LineLoop::Part& part) {
      kernel(part.lines, call.input<float>(0) + part.offset, call.output<float>() + part.offset,
             op.logarithm);
    });
  });
}

WorkloadPtr make_integer_softmax(const Node& node, const Target& target) {
  const auto& op = *node.op.as<op::IntegerSoftmax>();
  const DataType dtype = node.input(0).dtype();
  const LineLoop loop(node.output().shape(), node.output().rank() - 1);
  const auto kernel = target.kernels<AxisKernels>().integer_softmax;
  return workload_of([=](const Invocation& call) {
    loop.run(call.threads, integer_softmax_cycles, [&](const LineLoop::Part& part) {
      kernel(part.lines, call.input(0) + part.offset, dtype, call.input<int32_t>(1),
             call.output() + part.offset * size_of(op.output.dtype), op);
    });
  });
}

WorkloadPtr make_normalize(const Node& node, const Target& target) {
  const auto& op = *node.op.as<op::Normalize>();
  const Shape& shape = node.output().shape();
  const bool is_affine = node.input(1) || node.input(2);
  // The kernel cannot repeat the scale of a lone channel.
  const bool has_lone_channel = op.axis < shape.rank() - 1 && last(shape) == 1;
  if (node.output().dtype() != DataType::float32 || (is_affine && has_lone_channel)) {
    return nullptr;
  }
  const LineLoop loop(shape, op.axis, is_affine);
  const auto kernel = target.kernels<AxisKernels>().normalize;
  const auto run = [=](const Invocation& call) {
    loop.run(call.threads, normalize_cycles, [&](const LineLoop::Part& part) {
      const auto per_channel = [&](size_t slot) {
        const float* values = slot < call.inputs.size() ? call.input<float>(slot) : nullptr;
        return values != nullptr ? values + part.channel : nullptr;
      };
      kernel(part.lines, call.input<float>(0) + part.offset, per_channel(1), per_channel(2),
             call.output<float>() + part.offset, op);
    });
  };
  return workload_of(run, {in_place_output(node)});
}

}  // namespace ulna::cpu
