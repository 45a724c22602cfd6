#pragma once

#include "lowering/program.hpp"

namespace ulna {

/// A loop that the host runs. The body takes (iteration as an int64 scalar, condition, carried...,
/// captured...) and gives (condition, carried..., scanned...). A condition is one bool.
struct Loop {
  const Routine* body;
  /// Optional: one integer.
  Value max_iterations;
  /// Optional: whether to start. If it is absent, the body's condition is ignored too.
  Value condition;
  /// The first values of what each iteration hands to the next. Their shapes may change.
  Values carried;
  Values captured;
  /// Carried values, by index, that each iteration gets as they first were. The loop's result is
  /// what the iterations gave for them, joined along the first axis.
  std::vector<size_t> joined{};
};

/// What an instruction sees while it is lowered.
///
/// `known` and `run_loop` may need the run itself. They then suspend lowering by throwing something
/// that is not an Error; the graph so far runs, and the instruction is called again from its start,
/// to get its answer this time. So an instruction must make the same calls in the same order each
/// time.
class Lowering {
 public:
  virtual ~Lowering() = default;

  virtual Graph& graph() = 0;

  /// Absent optional inputs are absent values.
  virtual const Values& inputs() const = 0;
  /// Absent past the end too.
  Value input(size_t index) const { return index < inputs().size() ? inputs()[index] : Value(); }

  /// Whether the model names this output. Setting one that it does not name does nothing.
  virtual bool wants_output(size_t index) const = 0;
  virtual void set_output(size_t index, Value value) = 0;

  /// The elements of a value that a shape or a branch depends on. Each distinct run-time answer
  /// costs a plan, so never ask for a value that could be an ordinary operand.
  virtual Constant known(Value value) = 0;

  /// Returns the same tensor, but one that is not computed again after a later suspension of this
  /// instruction. For a costly result whose length is then asked for.
  virtual Value keep(Value value) = 0;

  /// What `build` gives, perhaps from an earlier call with the same key, which may cover the ids of
  /// values. For the nodes that every layer of a model would build alike.
  virtual Values shared(const Hash& /*key*/, FunctionRef<Values()> build) { return build(); }

  /// Lowers a routine in place once this instruction returns. Its outputs become the instruction's.
  virtual void call(const Routine& routine, Values arguments) = 0;

  /// The last carried values, then each scanned value stacked along a new first axis.
  virtual Values run_loop(const Loop& loop) = 0;

  /// Access to `Program::states`, in the order of the instructions.
  virtual Value read_state(int index) = 0;
  virtual void write_state(int index, Value value) = 0;

  /// An int64 scalar: the next key of one of `Program::generators`, another in each run.
  virtual Value next_key(int generator) = 0;
};

}  // namespace ulna
