#include <algorithm>
#include <cstring>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

/// So many flags and their places stay in the first-level cache.
constexpr int64_t flags_per_tile = 1024;

/// Lists the places of the flags that are set, and gives their count. Zeros must follow the flags
/// up to a whole word.
int64_t list_set_flags(const uint8_t* flags, int64_t size, uint16_t* places) {
  constexpr int64_t word_size = sizeof(uint64_t);
  int64_t found = 0;
  for (int64_t begin = 0; begin < size; begin += word_size) {
    uint64_t word = 0;
    std::memcpy(&word, flags + begin, word_size);
    for (int64_t i = begin; word != 0 && i < begin + word_size; ++i) {
      places[found] = static_cast<uint16_t>(i);
      found += flags[i];
    }
  }
  return found;
}

/// Writes the coordinates of ascending positions, and divides only when it comes to another row.
class CoordinateWriter {
 public:
  CoordinateWriter(const Shape& shape, int64_t* output) : shape_(shape), output_(output) {}

  void write(int64_t position) {
    const int rank = shape_.rank();
    if (rank == 0) {
      return;
    }
    if (position < row_end_) {
      for (int axis = 0; axis < rank - 1; ++axis) {
        output_[axis] = output_[axis - rank];
      }
      output_[rank - 1] = position - row_begin_;
    } else {
      int64_t rest = position;
      for (int axis = rank - 1; axis >= 0; --axis) {
        output_[axis] = rest % shape_[axis];
        rest /= shape_[axis];
      }
      row_begin_ = position - output_[rank - 1];
      row_end_ = row_begin_ + shape_[rank - 1];
    }
    output_ += rank;
  }

 private:
  Shape shape_;
  int64_t* output_;
  int64_t row_begin_ = 0;
  int64_t row_end_ = 0;
};

}  // namespace

WorkloadPtr make_nonzero(const Node& node, const Target& target) {
  const TensorType x = node.input(0).type();
  const DenseKernel to_flags = target.kernels<ScalarKernels>().cast(x.dtype, DataType::boolean);
  if (to_flags == nullptr) {
    return nullptr;
  }
  return workload_of([x, to_flags](const Invocation& call) {
    const int64_t count = x.shape.count();
    CoordinateWriter writer(x.shape, call.output<int64_t>());
    int64_t total = 0;
    for (int64_t begin = 0; begin < count; begin += flags_per_tile) {
      const int64_t size = std::min(flags_per_tile, count - begin);
      uint8_t flags[flags_per_tile] = {};
      uint16_t places[flags_per_tile];
      to_flags({{call.input(0) + begin * size_of(x.dtype)}, flags, size});
      const int64_t found = list_set_flags(flags, size, places);
      for (int64_t i = 0; i < found; ++i) {
        writer.write(begin + places[i]);
      }
      total += found;
    }
    *call.output<int64_t>(1) = total;
  });
}

}  // namespace ulna::cpu
