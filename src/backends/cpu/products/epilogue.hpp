#pragma once

#include <functional>
#include <vector>

#include "backends/cpu/kernels/tile_epilogue.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/target.hpp"

namespace ulna::cpu {

/// Results that a kernel has just written, and that are still in the cache.
struct ResultBlock {
  std::byte* data;
  /// Bytes from row to row.
  int64_t stride;
  /// Counted in the whole tensor, whose last axis is the columns.
  Range rows;
  Range columns;
};

/// The elementwise nodes after a product. A residual add and a clamp happen in the kernel's
/// registers, and the rest in place on each block.
class Epilogue {
 public:
  explicit Epilogue(Value result)
      : result_(result), dtype_(result.dtype()), columns_(result.dim(-1)) {}

  /// Takes in the one reader of the result so far, if it can. Its other operands are appended to
  /// `inputs`, the inputs of the compiled node.
  bool absorb(const Node& node, const Target& target, Values& inputs);

  /// Valid only while the graph lives.
  Value result() const { return result_; }
  DataType dtype() const { return dtype_; }
  bool has_block_ops() const { return !block_ops_.empty(); }
  /// Negative if there is no residual.
  int residual_slot() const { return residual_slot_; }
  void read_residual_as_halves() { residual_in_halves_ = true; }

  /// Sets the residual and the clamp of a float32 block.
  void prepare(TileEpilogue& tile, const ResultBlock& block, const Invocation& call) const;

  void apply(const ResultBlock& block, const Invocation& call) const;

 private:
  using BlockOp = std::function<void(const ResultBlock&, const Invocation&)>;

  bool absorb_unary(const Node& node, const Target& target);
  bool absorb_binary(const Node& node, const Target& target, Values& inputs);
  void join_shift(int shift_slot, const Target& target);
  bool absorb_table(const Node& node, const Target& target, Values& inputs);
  bool absorb_integer_add(const Node& node, const Target& target, Values& inputs);

  Value result_;
  DataType dtype_;
  int64_t columns_;
  /// Whether the next node could still happen in registers.
  bool in_registers_ = dtype_ == DataType::float32;
  int residual_slot_ = -1;
  bool residual_in_halves_ = false;
  float low_ = TileEpilogue().low;
  float high_ = TileEpilogue().high;
  std::vector<BlockOp> block_ops_;
  /// If the last of those multiplies by a value for each column, where those are.
  int scale_slot_ = -1;
};

}  // namespace ulna::cpu
