#pragma once

#include <span>

#include "ir/graph.hpp"

namespace ulna::onnx {

/// A list of tensors of one data type, whose shapes may differ.
struct Sequence {
  /// A vector: the tensors end to end.
  Value elements;
  /// int64, with a row for each tensor: where it starts in `elements`, then its dimensions, then
  /// -1 up to the highest rank. Where shapes are known while lowering, so is the table.
  Value table;

  int64_t length() const { return table.dim(0); }
  /// With the same data type, and no tensors.
  Sequence emptied() const;
};

/// One after another. The parts' starts are worked out anew, and so need not be right.
Sequence join_sequences(std::span<const Sequence> parts);

}  // namespace ulna::onnx
