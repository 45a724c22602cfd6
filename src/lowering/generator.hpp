#pragma once

#include <optional>

#include "lowering/lowering.hpp"
#include "ops/random.hpp"

namespace ulna {

/// An instruction's source of random numbers. Each draw takes the next of its keys, which
/// are counted outside the graph, so that runs need not take turns.
class Generator {
 public:
  /// Adds one, and gives its index. With a seed, each session makes the same series of draws.
  static int add_to(Program& program, std::optional<uint32_t> seed);

  Generator(Lowering& lowering, int index) : lowering_(lowering), index_(index) {}

  Value draw(op::Distribution distribution, const Shape& shape) const;

  /// [rows, count] classes, with the probabilities that the logits [rows, classes] stand for.
  Value draw_classes(Value logits, int64_t count, DataType dtype) const;

 private:
  Lowering& lowering_;
  int index_;
};

}  // namespace ulna
