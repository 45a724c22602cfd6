#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lowering/segment.hpp"

// How far lowering has come. Only the files that build segments look inside.
//
// A detector can have a hundred segments, each of a few instructions. So what it costs to stop and
// to resume, and what a snapshot holds, go by the tensors that are live and not by the routine.

namespace ulna {

/// What a slot holds. One from an earlier segment enters the graph only when it is read.
struct SlotContent {
  Value value{};
  Held held{};
  /// Of what is held in a register.
  std::shared_ptr<const TensorType> type{};
  /// Its instruction could not be lowered, so the instructions that read it are passed over.
  bool failed = false;
  /// It is the routine's constant for the slot, which can be had from there again.
  bool is_routines_own = false;
};

using SlotContents = std::vector<SlotContent>;

/// One call of a routine.
class Frame {
 public:
  Frame(const Routine& routine, SlotContents arguments);

  bool at_end() const { return position == routine->instructions.size(); }
  const Instruction& instruction() const { return routine->instructions[position]; }

  /// The slots that an instruction of this routine reads: its inputs, or its twin's outputs.
  const std::vector<Slot>& reads_of(const Instruction& reader) const {
    return reader.twin ? routine->instructions[*reader.twin].outputs : reader.inputs;
  }

  bool has(Slot slot) const { return slot >= 0 && slot < std::ssize(routine->slots); }

  /// Valid until the next call. Refuses a slot that does not exist.
  SlotContent& operator[](Slot slot);

  /// Of the slots that have been used, in no order.
  SlotContents& contents() { return contents_; }

  /// Forgets the slots that no later instruction reads, and the routine's own constants.
  void drop_dead_slots();

  const Routine* routine;
  size_t position = 0;

 private:
  void find_last_reads();

  SlotContents contents_;
  /// The slot of each of those.
  std::vector<Slot> slots_;
  /// By slot: its place in those lists, or -1. A snapshot does without.
  std::vector<int> places_;
  /// By slot: the position after its last reader. Null until it is needed.
  std::shared_ptr<const std::vector<uint32_t>> last_reads_;
};

struct Snapshot {
  static Snapshot start(const Routine& routine, std::span<const Argument> arguments);

  /// A copy that has what this one awaits.
  Snapshot answered(std::span<const Argument> answer) const;

  std::vector<Frame> frames;
  int register_count = 0;
  /// Those that still hold a tensor.
  std::vector<int> live_registers;
  /// What `known`, `keep` and `run_loop` have returned to the current instruction so far.
  std::vector<SlotContents> answers;
  /// Negative if it is a loop that is awaited.
  int awaited_register = -1;
  bool probes_layers = false;
};

}  // namespace ulna
