#include <algorithm>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/axis.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"
#include "ops/quantize.hpp"

namespace ulna::cpu {

WorkloadPtr make_dynamic_encoding(const Node& node, const Target& target) {
  // A piece is searched twice, so it should stay in the first-level cache.
  constexpr int64_t piece_size = 4096;
  constexpr double cycles_per_piece = 0.4 * piece_size;
  const int64_t count = node.input(0).count();
  const int64_t pieces = ceil_div(count, piece_size);
  const auto extreme = [reduce = target.kernels<AxisKernels>().reduce](
                           op::ReduceKind kind, const float* x, int64_t size) {
    float result = 0;
    reduce({1, size, 1}, kind, x, &result, 1);
    return result;
  };
  const auto run = [=](const Invocation& call) {
    auto* lows = reinterpret_cast<float*>(call.scratch);
    float* highs = lows + pieces;
    parallel_for(call.threads, pieces, cycles_per_piece, [&](Range some, int) {
      for (int64_t piece = some.begin; piece < some.end; ++piece) {
        const float* x = call.input<float>(0) + piece * piece_size;
        const int64_t size = std::min(piece_size, count - piece * piece_size);
        lows[piece] = extreme(op::ReduceKind::min, x, size);
        highs[piece] = extreme(op::ReduceKind::max, x, size);
      }
    });
    op::DynamicEncoding::cover(extreme(op::ReduceKind::min, lows, pieces),
                               extreme(op::ReduceKind::max, highs, pieces), call.output<float>(0),
                               call.output<uint8_t>(1));
  };
  return workload_of(run, {scratch_of(2 * pieces * sizeof(float))});
}

}  // namespace ulna::cpu
