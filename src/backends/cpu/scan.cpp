#include "backends/cpu/kernels/scan.hpp"

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/line_loop.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {

WorkloadPtr make_scan(const Node& node, const Target& target) {
  const op::Scan op = *node.op.as<op::Scan>();
  const DataType dtype = node.input(0).dtype();
  const ScanKernels::Sum kernel = target.kernels<ScanKernels>().sum(dtype);
  if (op.kind != op::ReduceKind::sum || kernel == nullptr) {
    return nullptr;
  }
  const LineLoop loop(node.input(0).shape(), op.axis);
  return workload_of([=](const Invocation& call) {
    constexpr double cycles_per_sum = 1;
    loop.run(call.threads, cycles_per_sum, [&](const LineLoop::Part& part) {
      const Lines lines = part.lines;
      const size_t offset = part.offset * size_of(dtype);
      kernel(lines, op.reverse ? (lines.size - 1) * lines.stride : 0,
             op.reverse ? -lines.stride : lines.stride, op.exclusive, call.input(0) + offset,
             call.output() + offset);
    });
  });
}

}  // namespace ulna::cpu
