#include "lowering/snapshot.hpp"

#include "base/error.hpp"

namespace ulna {
namespace {

/// Gives each argument the next register.
SlotContents assign_registers(Snapshot& snapshot, std::span<const Argument> arguments) {
  SlotContents contents;
  for (const Argument& argument : arguments) {
    const int index = static_cast<int>(snapshot.register_types.size());
    contents.push_back({.held = {argument.constant, argument.constant ? -1 : index}});
    snapshot.register_types.push_back(argument.type);
  }
  return contents;
}

}  // namespace

Frame::Frame(const Routine& routine, SlotContents arguments)
    : routine(&routine), slots(routine.slots.size()) {
  require(arguments.size() == routine.inputs.size(), "a subgraph takes {} inputs, but gets {}",
          routine.inputs.size(), arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (routine.inputs[i] != no_slot) {
      (*this)[routine.inputs[i]] = std::move(arguments[i]);
    }
  }
}

SlotContent& Frame::operator[](Slot slot) {
  require(has(slot), "there is no tensor {}", slot);
  return slots[slot];
}

void Frame::drop_dead_slots() {
  SlotContents live(slots.size());
  const auto keep_alive = [&](const std::vector<Slot>& read) {
    for (const Slot slot : read) {
      if (has(slot)) {
        live[slot] = slots[slot];
      }
    }
  };
  for (size_t i = position; i < routine->instructions.size(); ++i) {
    keep_alive(routine->instructions[i].inputs);
  }
  keep_alive(routine->outputs);
  slots = std::move(live);
}

Snapshot Snapshot::start(const Routine& routine, std::span<const Argument> arguments) {
  Snapshot start;
  start.frames.emplace_back(routine, assign_registers(start, arguments));
  return start;
}

Snapshot Snapshot::answered(std::span<const Argument> answer) const {
  Snapshot next = *this;
  if (awaited_register < 0) {
    next.answers.push_back(assign_registers(next, answer));
    return next;
  }
  // Every slot that holds the value is now a constant, so no later instruction has to ask again.
  const SlotContent known{.held = {answer[0].constant}};
  for (Frame& frame : next.frames) {
    for (SlotContent& content : frame.slots) {
      if (content.held.register_index == awaited_register) {
        content = known;
      }
    }
  }
  next.answers.push_back({known});
  return next;
}

}  // namespace ulna
