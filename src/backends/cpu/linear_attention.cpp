#include "ops/linear_attention.hpp"

#include <algorithm>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/linear_attention.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {

/// A task takes one head through all its steps, with the memory in the second result.
WorkloadPtr make_linear_attention(const Node& node, const Target& target) {
  namespace slot = op::linear_attention_operand;
  if (node.output().dtype() != DataType::float32) {
    return nullptr;
  }
  const Value values = node.input(slot::values);
  const int64_t batch = values.dim(0);
  const int64_t steps = values.dim(1);
  const int64_t heads = values.dim(2);
  const int64_t width = values.dim(3);
  const int64_t depth = node.input(slot::keys).dim(3);
  const int64_t group = node.input(slot::queries).dim(2) / heads;
  const bool has_decays = static_cast<bool>(node.input(slot::decays));
  const bool has_rates = static_cast<bool>(node.input(slot::rates));
  const double cycles =
      node.multiply_adds() / static_cast<double>(batch * heads) / cost::elements_per_cycle;
  const auto advance = target.kernels<LinearAttentionKernels>().advance;

  return workload_of([=](const Invocation& call) {
    parallel_for(call.threads, batch * heads, cycles, [&](Range tasks, int /*thread*/) {
      for (int64_t head = tasks.begin; head < tasks.end; ++head) {
        float* memory = call.output<float>(1) + head * depth * width;
        std::copy_n(call.input<float>(slot::memory) + head * depth * width, depth * width, memory);
        for (int64_t time = 0; time < steps; ++time) {
          const int64_t line = (head / heads * steps + time) * heads + head % heads;
          advance({.depth = depth,
                   .width = width,
                   .group = group,
                   .queries = call.input<float>(slot::queries) + line * group * depth,
                   .key = call.input<float>(slot::keys) + line * depth,
                   .value = call.input<float>(slot::values) + line * width,
                   .decays = has_decays ? call.input<float>(slot::decays) + line * depth : nullptr,
                   .rate = has_rates ? call.input<float>(slot::rates) + line : nullptr,
                   .memory = memory,
                   .y = call.output<float>() + line * group * width});
        }
      }
    });
  });
}

}  // namespace ulna::cpu
