#pragma once

#include <vector>

#include "backends/common/workload.hpp"
#include "base/strided_copy.hpp"
#include "ir/graph.hpp"

namespace ulna::cpu {

/// About what a copy through the second-level cache costs.
constexpr double copy_cycles_per_byte = 0.1;

/// Writes blocks of the output that do not overlap, each copied from an operand.
class Copies final : public Workload {
 public:
  Copies(const Shape& output, DataType dtype);
  explicit Copies(Value output) : Copies(output.shape(), output.dtype()) {}

  /// Offsets count elements. An absent operand reads as one zero.
  void add(size_t slot, int64_t source_offset, const Dims& source_strides, const Shape& shape,
           int64_t target_offset);

  void run(const Invocation& call) const override;

 private:
  struct Block {
    size_t slot;
    int64_t source_offset;
    int64_t target_offset;
    StridedCopier copier;
  };

  int64_t element_size_;
  Dims strides_;
  double cycles_ = 0;
  std::vector<Block> blocks_;
};

}  // namespace ulna::cpu
