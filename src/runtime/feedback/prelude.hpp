#pragma once

#include <array>

#include "lowering/program.hpp"
#include "runtime/registers.hpp"

namespace ulna {

/// Something as it is when the caches are shortest, and when they are longest.
template <class T>
using Ends = std::array<T, 2>;

/// The part of a model that follows from the length of its caches: shape arithmetic, positions and
/// masks. It is small, and is evaluated at once for each token; see steady.hpp.
struct Prelude {
  struct Input {
    /// One of the model's inputs. Negative for a tensor of which only the type is asked.
    int argument;
    Ends<TensorType> types;
  };
  struct Result {
    Ends<TensorType> types;
    /// Set if the plan was made from its elements, which must then lie on the line between these.
    Ends<Constant> assumed{};
    /// Whether the plan reads it, padded with zeros to its longest.
    bool is_operand = false;
  };

  /// Appends a register for each result. False if the plan does not hold at this length.
  bool run(const Program& program, int64_t length, Registers& registers) const;

  Ends<int64_t> lengths;
  Routine routine;
  std::vector<Input> inputs;
  std::vector<Result> results;
};

}  // namespace ulna
