#include <algorithm>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"
#include "ops/quantize.hpp"

namespace ulna::cpu {

WorkloadPtr make_dynamic_encoding(const Node& node, const Target& target) {
  // Long enough that finishing a piece's lanes costs little.
  constexpr int64_t piece_size = 4096;
  constexpr double cycles_per_piece = 0.15 * piece_size;
  const int64_t count = node.input(0).count();
  const int64_t pieces = ceil_div(count, piece_size);
  const auto find_range = target.kernels<QuantizedKernels>().find_range;
  const auto run = [=](const Invocation& call) {
    auto* ends = reinterpret_cast<float*>(call.scratch);
    parallel_for(call.threads, pieces, cycles_per_piece, [&](Range some, int) {
      for (int64_t piece = some.begin; piece < some.end; ++piece) {
        const int64_t first = piece * piece_size;
        find_range(call.input<float>(0) + first, std::min(piece_size, count - first),
                   ends + 2 * piece);
      }
    });
    find_range(ends, 2 * pieces, ends);
    op::DynamicEncoding::cover(ends[0], ends[1], call.output<float>(0), call.output<uint8_t>(1));
  };
  return workload_of(run, {scratch_of(2 * pieces * sizeof(float))});
}

}  // namespace ulna::cpu
