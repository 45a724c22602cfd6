#pragma once

#include <array>

#include "base/function_ref.hpp"
#include "base/thread_pool.hpp"
#include "ir/graph.hpp"
#include "memory/memory_info.hpp"

namespace ulna::cpu {

/// Walks an elementwise op over broadcast operands, as blocks of rows and columns.
class BroadcastLoop {
 public:
  static constexpr int most_operands = 3;

  /// All in elements. The output's rows lie end to end.
  struct Block {
    std::array<int64_t, most_operands> offsets;
    int64_t output_offset;
    int64_t rows;
    int64_t columns;
  };

  explicit BroadcastLoop(const Node& node);

  int64_t row_stride(int operand) const { return strides_[operand][shape_.rank() - 2]; }

  /// Whether the operand has one value for a whole row. Otherwise its row is contiguous.
  bool repeats_in_row(int operand) const { return last(strides_[operand]) == 0; }

  /// Lets the output overwrite any operand that has its shape and element size.
  std::vector<MemoryInfo> in_place() const { return {in_place_}; }

  void run(ThreadPool& threads, double cycles_per_element,
           FunctionRef<void(const Block&)> body) const;

 private:
  /// With the axes that broadcast alike merged, and at least two of them.
  Shape shape_;
  std::array<Dims, most_operands> strides_;
  int64_t count_;
  MemoryInfo in_place_;
};

/// The need of an elementwise node whose output can overwrite the operands that are like it.
MemoryInfo in_place_output(const Node& node);

}  // namespace ulna::cpu
