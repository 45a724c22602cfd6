#pragma once

#include <span>
#include <vector>

#include "graph/segment.hpp"

// How far lowering has come. Only the files that build segments look inside.

namespace ulna {

/// What a slot holds. One from an earlier segment enters the graph only when it is read.
struct Binding {
  Value value{};
  Held held{};
  /// Its step could not be lowered, so the steps that read it are passed over.
  bool failed = false;
};

using Bindings = std::vector<Binding>;

/// One call of a routine.
struct Frame {
  Frame(const Routine& routine, Bindings arguments);

  bool at_end() const { return position == routine->steps.size(); }
  const Step& step() const { return routine->steps[position]; }

  bool has(Slot slot) const { return slot >= 0 && slot < std::ssize(slots); }

  /// Refuses a slot that does not exist.
  Binding& operator[](Slot slot);

  /// Forgets the slots that no later step reads.
  void drop_dead_slots();

  const Routine* routine;
  size_t position = 0;
  Bindings slots;
};

struct Snapshot {
  static Snapshot start(const Routine& routine, std::span<const Argument> arguments);

  /// A copy that has what this one awaits.
  Snapshot answered(std::span<const Argument> answer) const;

  std::vector<Frame> frames;
  std::vector<TensorType> register_types;
  /// What `known`, `keep` and `run_loop` have returned to the current step so far.
  std::vector<Bindings> answers;
  /// Negative if it is a loop that is awaited.
  int awaited_register = -1;
  bool taps_layers = false;
};

}  // namespace ulna
