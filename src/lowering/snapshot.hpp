#pragma once

#include <span>
#include <vector>

#include "lowering/segment.hpp"

// How far lowering has come. Only the files that build segments look inside.

namespace ulna {

/// What a slot holds. One from an earlier segment enters the graph only when it is read.
struct SlotContent {
  Value value{};
  Held held{};
  /// Its instruction could not be lowered, so the instructions that read it are passed over.
  bool failed = false;
};

using SlotContents = std::vector<SlotContent>;

/// One call of a routine.
struct Frame {
  Frame(const Routine& routine, SlotContents arguments);

  bool at_end() const { return position == routine->instructions.size(); }
  const Instruction& instruction() const { return routine->instructions[position]; }

  bool has(Slot slot) const { return slot >= 0 && slot < std::ssize(slots); }

  /// Refuses a slot that does not exist.
  SlotContent& operator[](Slot slot);

  /// Forgets the slots that no later instruction reads.
  void drop_dead_slots();

  const Routine* routine;
  size_t position = 0;
  SlotContents slots;
};

struct Snapshot {
  static Snapshot start(const Routine& routine, std::span<const Argument> arguments);

  /// A copy that has what this one awaits.
  Snapshot answered(std::span<const Argument> answer) const;

  std::vector<Frame> frames;
  std::vector<TensorType> register_types;
  /// What `known`, `keep` and `run_loop` have returned to the current instruction so far.
  std::vector<SlotContents> answers;
  /// Negative if it is a loop that is awaited.
  int awaited_register = -1;
  bool probes_layers = false;
};

}  // namespace ulna
