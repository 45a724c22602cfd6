#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/workloads.hpp"
#include "ops/checks.hpp"
#include "ops/gather.hpp"

namespace ulna::cpu {
namespace {

/// Their rows are found together, and stay in the first-level cache.
constexpr int64_t updates_per_tile = 256;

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

  void add(std::span<const int64_t> rows, const float* update) {
    for (const int64_t row : rows) {
      if (!is_counting_) {
        add_to(y_ + row * width_, update);
      } else if (counts_[row] < most_float_terms) {
        ++counts_[row];
        add_to(y_ + row * width_, update);
      } else {
        add_to(slot_of(row), update);
      }
      update += width_;
    }
  }

  void finish() const {
    for (int64_t slot = 0; slot < used_slots_; ++slot) {
      std::copy_n(slots_ + slot * width_, width_, y_ + slot_rows_[slot] * width_);
    }
  }

 private:
  /// From here on, a row's count is the number of its slot.
  static constexpr int64_t first_slot = most_float_terms + 1;

  double* slot_of(int64_t row) {
    uint32_t& count = counts_[row];
    if (count == most_float_terms) {
      std::copy_n(y_ + row * width_, width_, slots_ + used_slots_ * width_);
      slot_rows_[used_slots_] = row;
      count = first_slot + used_slots_++;
    }
    return slots_ + (count - first_slot) * width_;
  }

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

/// The rows that a tile of index tuples names. It goes axis by axis, which keeps the loop tight.
template <class Index>
void find_rows(const Index* tuples, const Dims& sizes, std::span<int64_t> rows) {
  const int depth = sizes.rank();
  std::fill(rows.begin(), rows.end(), 0);
  for (int axis = 0; axis < depth; ++axis) {
    const int64_t size = sizes[axis];
    for (size_t i = 0; i < rows.size(); ++i) {
      const int64_t index = tuples[i * depth + axis];
      const bool is_plain = static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
      rows[i] = rows[i] * size + (is_plain ? index : op::checked_index(index, size));
    }
  }
}

/// For the kinds other than `replace` and `add`.
void combine_float_rows(op::ScatterKind kind, float* y, std::span<const int64_t> rows,
                        const float* update, int64_t width) {
  const auto combine = [&](auto function) {
    for (const int64_t row : rows) {
      std::transform(y + row * width, y + (row + 1) * width, update, y + row * width, function);
      update += width;
    }
  };
  if (kind == op::ScatterKind::multiply) {
    combine([](float a, float b) { return a * b; });
  } else if (kind == op::ScatterKind::min) {
    combine([](float a, float b) { return std::isnan(b) ? b : std::min(a, b); });
  } else {
    combine([](float a, float b) { return std::isnan(b) ? b : std::max(a, b); });
  }
}

void replace_rows(std::byte* y, std::span<const int64_t> rows, const std::byte* update,
                  size_t row_bytes) {
  for (const int64_t row : rows) {
    if (row_bytes == sizeof(float)) {
      // With a constant size, a copy is one move and not a call.
      std::memcpy(y + row * sizeof(float), update, sizeof(float));
    } else {
      std::memcpy(y + row * row_bytes, update, row_bytes);
    }
    update += row_bytes;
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
  if (tuples.dtype != DataType::int32 && tuples.dtype != DataType::int64) {
    return nullptr;
  }
  const Dims sizes = subrange(x.shape, 0, static_cast<int>(last(tuples.shape)));
  const size_t row_bytes = x.byte_size() / sizes.count();
  const int64_t width = x.shape.count() / sizes.count();
  const int64_t updates = node.input(2).count() / width;
  const RowAdder::Sizes sums{sizes.count(), width, adds ? updates : 0};
  const auto run = [=](const Invocation& call) {
    if (call.output() != call.input(0)) {
      std::memcpy(call.output(), call.input(0), x.byte_size());
    }
    std::byte* y = call.output();
    RowAdder adder(sums, call.output<float>(), call.scratch);
    for (int64_t first = 0; first < updates; first += updates_per_tile) {
      int64_t tile[updates_per_tile];
      const std::span rows(tile, std::min(updates_per_tile, updates - first));
      if (tuples.dtype == DataType::int64) {
        find_rows(call.input<int64_t>(1) + first * sizes.rank(), sizes, rows);
      } else {
        find_rows(call.input<int32_t>(1) + first * sizes.rank(), sizes, rows);
      }
      const std::byte* update = call.input(2) + first * row_bytes;
      for (size_t i = 0; call.journal != nullptr && i < rows.size(); ++i) {
        call.journal->save({y + rows[i] * row_bytes, row_bytes});
      }
      if (adds) {
        adder.add(rows, reinterpret_cast<const float*>(update));
      } else if (combine != nullptr) {
        for (size_t i = 0; i < rows.size(); ++i) {
          std::byte* place = y + rows[i] * row_bytes;
          combine({{place, update + i * row_bytes}, place, width});
        }
      } else if (kind == op::ScatterKind::replace) {
        replace_rows(y, rows, update, row_bytes);
      } else {
        combine_float_rows(kind, call.output<float>(), rows, reinterpret_cast<const float*>(update),
                           width);
      }
    }
    adder.finish();
  };
  const MemoryInfo in_place{
      .output_slot = 0, .size = x.byte_size(), .sharing = Sharing::update, .shared_inputs = 1};
  return workload_of(run, {in_place, scratch_of(sums.scratch_bytes())});
}

}  // namespace ulna::cpu
