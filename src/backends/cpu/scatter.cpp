#include <cstring>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/workloads.hpp"
#include "base/elements.hpp"
#include "ops/checks.hpp"
#include "ops/gather.hpp"

namespace ulna::cpu {

/// It takes one thread, since of two updates to one place the later must win.
WorkloadPtr make_scatter(const Node& node, const Target&) {
  const op::ScatterKind kind = node.op.as<op::Scatter>()->kind;
  const TensorType x = node.input(0).type();
  const bool adds = kind == op::ScatterKind::add && x.dtype == DataType::float32;
  if (kind != op::ScatterKind::replace && !adds) {
    return nullptr;
  }
  const TensorType tuples = node.input(1).type();
  const Dims sizes = subrange(x.shape, 0, static_cast<int>(last(tuples.shape)));
  const size_t row_bytes = x.byte_size() / sizes.count();
  const auto run = [=](const Invocation& call) {
    if (call.output() != call.input(0)) {
      std::memcpy(call.output(), call.input(0), x.byte_size());
    }
    const TensorView indices(tuples.dtype, tuples.shape, call.inputs[1]);
    const std::byte* update = call.input(2);
    for (int64_t next = 0, end = tuples.shape.count(); next < end; update += row_bytes) {
      int64_t row = 0;
      for (const int64_t size : sizes) {
        row = row * size + op::checked_index(integer_at(indices, next++), size);
      }
      std::byte* target = call.output() + row * row_bytes;
      if (!adds) {
        std::memcpy(target, update, row_bytes);
        continue;
      }
      for (size_t i = 0; i < row_bytes / sizeof(float); ++i) {
        reinterpret_cast<float*>(target)[i] += reinterpret_cast<const float*>(update)[i];
      }
    }
  };
  return workload_of(run, {{.output_slot = 0,
                            .size = x.byte_size(),
                            .sharing = Sharing::in_place,
                            .shared_inputs = 1}});
}

}  // namespace ulna::cpu
