#include <algorithm>
#include <cstring>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/workloads.hpp"
#include "base/elements.hpp"
#include "ops/checks.hpp"
#include "ops/gather.hpp"

namespace ulna::cpu {
namespace {

/// Adds updates to the rows of a float tensor. A row that has had `most_float_terms` of them moves
/// to a slot of doubles, so there can be only a few slots, and other rows cost just a count.
class RowAdder {
 public:
  struct Sizes {
    int64_t rows;
    int64_t width;
    int64_t updates;

    int64_t slots() const { return std::min(rows, updates / (most_float_terms + 1)); }
    int64_t counts() const { return slots() > 0 ? rows : 0; }
    size_t scratch_bytes() const {
      return slots() * (width * sizeof(double) + sizeof(int64_t)) + counts() * sizeof(uint32_t);
    }
  };

  RowAdder(const Sizes& sizes, float* y, std::byte* scratch)
      : width_(sizes.width),
        is_counting_(sizes.counts() > 0),
        y_(y),
        slots_(reinterpret_cast<double*>(scratch)),
        slot_rows_(reinterpret_cast<int64_t*>(slots_ + sizes.slots() * width_)),
        counts_(reinterpret_cast<uint32_t*>(slot_rows_ + sizes.slots())) {
    std::fill_n(counts_, sizes.counts(), 0);
  }

  void add(int64_t row, const float* update) {
    float* floats = y_ + row * width_;
    if (!is_counting_) {
      return add_to(floats, update);
    }
    uint32_t& count = counts_[row];
    if (count < most_float_terms) {
      ++count;
      return add_to(floats, update);
    }
    if (count == most_float_terms) {
      std::copy_n(floats, width_, slots_ + used_slots_ * width_);
      slot_rows_[used_slots_] = row;
      count = first_slot + used_slots_++;
    }
    add_to(slots_ + (count - first_slot) * width_, update);
  }

  void finish() const {
    for (int64_t slot = 0; slot < used_slots_; ++slot) {
      std::copy_n(slots_ + slot * width_, width_, y_ + slot_rows_[slot] * width_);
    }
  }

 private:
  /// From here on, a row's count is the number of its slot.
  static constexpr int64_t first_slot = most_float_terms + 1;

  template <class T>
  void add_to(T* sums, const float* update) const {
    for (int64_t i = 0; i < width_; ++i) {
      sums[i] += update[i];
    }
  }

  int64_t width_;
  bool is_counting_;
  float* y_;
  double* slots_;
  int64_t* slot_rows_;
  uint32_t* counts_;
  int64_t used_slots_ = 0;
};

}  // namespace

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
  const int64_t width = x.shape.count() / sizes.count();
  const RowAdder::Sizes sums{sizes.count(), width, adds ? node.input(2).count() / width : 0};
  const auto run = [=](const Invocation& call) {
    if (call.output() != call.input(0)) {
      std::memcpy(call.output(), call.input(0), x.byte_size());
    }
    const TensorView indices(tuples.dtype, tuples.shape, call.inputs[1]);
    RowAdder adder(sums, call.output<float>(), call.scratch);
    const std::byte* update = call.input(2);
    for (int64_t next = 0, end = tuples.shape.count(); next < end; update += row_bytes) {
      int64_t row = 0;
      for (const int64_t size : sizes) {
        row = row * size + op::checked_index(integer_at(indices, next++), size);
      }
      if (adds) {
        adder.add(row, reinterpret_cast<const float*>(update));
      } else {
        std::memcpy(call.output() + row * row_bytes, update, row_bytes);
      }
    }
    adder.finish();
  };
  const MemoryInfo in_place{
      .output_slot = 0, .size = x.byte_size(), .sharing = Sharing::in_place, .shared_inputs = 1};
  return workload_of(run, {in_place, scratch_of(sums.scratch_bytes())});
}

}  // namespace ulna::cpu
