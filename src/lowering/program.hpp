#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "lowering/source.hpp"

// What a reader makes of a model file, in any format: routines of instructions over numbered slots.
// It has no shapes yet. An instruction's function builds core ops once they are known.

namespace ulna {

class Lowering;
struct ModelOptions;

/// A tensor's number within its routine.
using Slot = int;
constexpr Slot no_slot = -1;

/// A quicker way to lower a run of instructions that makes one tensor of one other.
struct Shortcut {
  Slot input;
  size_t length;
  /// Gives the last instruction's output, or an absent value if they must be lowered one by one.
  std::function<Value(Value input)> lower;
};

/// One operator of the model.
struct Instruction {
  /// Empty for one that is not the model's.
  Layer layer;
  /// `no_slot` for an optional one that is absent.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  /// Builds the outputs from the inputs. It is called again for each new shape, from any thread.
  std::function<void(Lowering&)> lower;
  /// Why the reader already knows that it cannot be lowered. Empty if it knows no reason.
  std::string refusal{};
  /// Optional. Instructions with equal ones make the same of the same inputs, and do nothing else.
  std::optional<Hash> key{};
  /// The position of an earlier instruction whose outputs are also this one's; see twins.hpp.
  std::optional<size_t> twin{};
  /// Optional, for a run that starts here.
  std::shared_ptr<const Shortcut> shortcut{};
};

struct SlotInfo {
  Constant constant;
  /// The type that the file declares. Used only to go on past a refused instruction, to find more
  /// faults.
  std::optional<TensorType> declared;
};

/// A graph, subgraph or function of the model. It is closed: what it uses of an enclosing scope is
/// passed to it as inputs. Lowering checks slot numbers, and that a slot is written before it is
/// read.
struct Routine {
  std::vector<SlotInfo> slots;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<Instruction> instructions;
};

struct Program {
  /// The file's name, for messages.
  std::string name;
  Limits limits;
  Source source;
  /// If the file has signatures, the options to read another with.
  std::shared_ptr<const ModelOptions> signature_options;

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// A concrete shape for each input, to describe a model with open dimensions before it has run.
  std::vector<Shape> default_shapes;

  /// A deque, so that instructions can refer to routines by address.
  std::deque<Routine> routines;
  const Routine* main = nullptr;

  /// What persists between runs, by its first value. That is absent where an instruction must write
  /// it first.
  std::vector<Constant> states;
  /// What tells each of those from the others of the file, whichever signature is read. Empty in a
  /// format with no signatures.
  std::vector<Hash> state_keys;
  /// By input: the state that stands in for it, or -1. Empty unless a session has feedback.
  std::vector<int> input_states;
  /// The first key of each source of random numbers; see generator.hpp.
  std::vector<int64_t> generators;
  /// Optional, with no inputs or outputs. It runs to set the states up, at load and at each reset.
  const Routine* initializer = nullptr;

  /// Whatever the instructions point into.
  std::shared_ptr<const void> storage;
};

inline bool is_fed_back(const Program& program, size_t input) {
  return !program.input_states.empty() && program.input_states[input] >= 0;
}

inline bool has_fixed_shapes(const Program& program) {
  return std::ranges::all_of(program.inputs, has_fixed_shape);
}

}  // namespace ulna
