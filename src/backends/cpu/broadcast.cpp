#include "backends/cpu/broadcast.hpp"

#include "backends/cpu/parallel.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {

MemoryInfo in_place_output(const Node& node) {
  const Value output = node.output();
  MemoryInfo need{
      .output_slot = 0, .size = output.type().byte_size(), .sharing = Sharing::in_place};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = node.inputs[i];
    if (input && input.count() == output.count() &&
        size_of(input.dtype()) == size_of(output.dtype())) {
      need.shared_inputs |= 1U << i;
    }
  }
  return need;
}

BroadcastLoop::BroadcastLoop(const Node& node)
    : count_(node.output().count()), in_place_(in_place_output(node)) {
  const Shape& full = node.output().shape();
  std::array<Dims, most_operands> full_strides;
  for (int i = 0; i < most_operands; ++i) {
    full_strides[i] = broadcast_strides(node.input(i) ? node.input(i).shape() : Shape(), full);
  }
  for (int axis = 0; axis < full.rank(); ++axis) {
    if (full[axis] == 1) {
      continue;
    }
    bool merges = shape_.rank() > 0;
    for (int i = 0; merges && i < most_operands; ++i) {
      merges = last(strides_[i]) == full_strides[i][axis] * full[axis];
    }
    if (!merges) {
      shape_.push_back(1);
    }
    const int merged = shape_.rank() - 1;
    shape_[merged] *= full[axis];
    for (int i = 0; i < most_operands; ++i) {
      strides_[i] = concatenate(subrange(strides_[i], 0, merged), {full_strides[i][axis]});
    }
  }
  const int missing = std::max(0, 2 - shape_.rank());
  shape_ = concatenate(filled(missing, 1), shape_);
  for (Dims& strides : strides_) {
    strides = concatenate(filled(missing, 0), strides);
  }
}

void BroadcastLoop::run(ThreadPool& threads, double cycles_per_element,
                        FunctionRef<void(const Block&)> body) const {
  // Tasks start on cache lines of the output, wherever the rows do.
  constexpr int64_t grain = 64;
  const int rank = shape_.rank();
  const int64_t columns = shape_[rank - 1];
  const auto run_range = [&](Range grains, int) {
    const int64_t end = std::min(count_, grains.end * grain);
    for (int64_t position = grains.begin * grain; position < end;) {
      Block block{{}, position, 1, std::min(columns - position % columns, end - position)};
      int64_t rest = position;
      for (int axis = rank - 1; axis >= 0; --axis) {
        const int64_t index = rest % shape_[axis];
        rest /= shape_[axis];
        for (int i = 0; i < most_operands; ++i) {
          block.offsets[i] += index * strides_[i][axis];
        }
        if (axis == rank - 2 && block.columns == columns) {
          block.rows = std::min(shape_[axis] - index, (end - position) / columns);
        }
      }
      body(block);
      position += block.rows * block.columns;
    }
  };
  parallel_for(threads, ceil_div(count_, grain), cycles_per_element * grain, run_range);
}

}  // namespace ulna::cpu
