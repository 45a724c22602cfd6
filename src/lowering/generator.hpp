#pragma once

#include <optional>

#include "lowering/lowering.hpp"
#include "ops/random.hpp"

namespace ulna {

/// An instruction's source of random numbers. It lives in one of the program's states.
class Generator {
 public:
  /// The state's first value. With a seed, each session makes the same series of draws.
  static Constant first_state(std::optional<uint32_t> seed);

  Generator(Lowering& lowering, int state) : lowering_(lowering), state_(state) {}

  /// An instruction may draw once.
  Value draw(op::Distribution distribution, const Shape& shape) const;

  /// [rows, count] classes, with the probabilities that the logits [rows, classes] stand for.
  Value draw_classes(Value logits, int64_t count, DataType dtype) const;

 private:
  Lowering& lowering_;
  int state_;
};

}  // namespace ulna
