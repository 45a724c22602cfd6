#include "backends/cpu/copies.hpp"

#include "backends/cpu/parallel.hpp"

namespace ulna::cpu {

Copies::Copies(const Shape& output, DataType dtype)
    : element_size_(static_cast<int64_t>(size_of(dtype))), strides_(strides_of(output)) {}

void Copies::add(size_t slot, int64_t source_offset, const Dims& source_strides, const Shape& shape,
                 int64_t target_offset) {
  if (shape.count() > 0) {
    blocks_.push_back({slot, source_offset * element_size_, target_offset * element_size_,
                       StridedCopier(shape, element_size_, source_strides, strides_)});
    cycles_ += copy_cycles_per_byte * static_cast<double>(shape.count() * element_size_);
  }
}

void Copies::run(const Invocation& call) const {
  // Each task takes its share of every block, and so writes one region of the output.
  const int64_t tasks = task_count(cycles_, call.threads.size());
  call.threads.run(tasks, [&](int64_t task, int) {
    static constexpr uint64_t zero = 0;
    for (const Block& block : blocks_) {
      const bool is_absent = block.slot >= call.inputs.size() || !call.inputs[block.slot];
      const void* source = &zero;
      if (!is_absent) {
        source = call.input(block.slot) + block.source_offset;
      }
      block.copier(source, call.output() + block.target_offset, task, tasks);
    }
  });
}

}  // namespace ulna::cpu
