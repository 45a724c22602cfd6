#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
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

/// For the kinds other than `replace` and `add`.
void combine_float_row(op::ScatterKind kind, float* row, const float* update, int64_t width) {
  for (int64_t i = 0; i < width; ++i) {
    const float extreme =
        kind == op::ScatterKind::min ? std::min(row[i], update[i]) : std::max(row[i], update[i]);
    const float kept = std::isnan(update[i]) ? update[i] : extreme;
    row[i] = kind == op::ScatterKind::multiply ? row[i] * update[i] : kept;
  }
}

/// What combines a row of integers with its update. Null for `replace`, and for other types.
DenseKernel row_combiner(op::ScatterKind kind, DataType dtype, const Target& target) {
  const auto binary = target.kernels<ScalarKernels>().binary;
  switch (kind) {
    case op::ScatterKind::add:
      return binary(op::BinaryKind::add, dtype);
    case op::ScatterKind::multiply:
      return binary(op::BinaryKind::multiply, dtype);
    case op::ScatterKind::min:
      return binary(op::BinaryKind::minimum, dtype);
    case op::ScatterKind::max:
      return binary(op::BinaryKind::maximum, dtype);
    default:
      return nullptr;
  }
}

}  // namespace

/// It takes one thread, since of two updates to one place the later must win.
WorkloadPtr make_scatter(const Node& node, const Target& target) {
  const op::ScatterKind kind = node.op.as<op::Scatter>()->kind;
  const TensorType x = node.input(0).type();
  const bool adds = kind == op::ScatterKind::add && x.dtype == DataType::float32;
  const DenseKernel combine = row_combiner(kind, x.dtype, target);
  if (kind != op::ScatterKind::replace && x.dtype != DataType::float32 && combine == nullptr) {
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
    const bool is_wide = tuples.dtype == DataType::int64;
    const auto* wide_indices = call.input<int64_t>(1);
    std::byte* y = call.output();
    RowAdder adder(sums, call.output<float>(), call.scratch);
    const std::byte* update = call.input(2);
    for (int64_t next = 0, end = tuples.shape.count(); next < end; update += row_bytes) {
      int64_t row = 0;
      for (const int64_t size : sizes) {
        const int64_t index = is_wide ? wide_indices[next] : integer_at(indices, next);
        row = row * size + op::checked_index(index, size);
        ++next;
      }
      std::byte* place = y + row * row_bytes;
      if (adds) {
        adder.add(row, reinterpret_cast<const float*>(update));
      } else if (combine != nullptr) {
        combine({{place, update}, place, width});
      } else if (kind != op::ScatterKind::replace) {
        combine_float_row(kind, reinterpret_cast<float*>(place),
                          reinterpret_cast<const float*>(update), width);
      } else if (row_bytes == sizeof(float)) {
        // With a constant size, a copy is one move and not a call.
        std::memcpy(place, update, sizeof(float));
      } else {
        std::memcpy(place, update, row_bytes);
      }
    }
    adder.finish();
  };
  const MemoryInfo in_place{
      .output_slot = 0, .size = x.byte_size(), .sharing = Sharing::in_place, .shared_inputs = 1};
  return workload_of(run, {in_place, scratch_of(sums.scratch_bytes())});
}

}  // namespace ulna::cpu
