#include "graph/snapshot.hpp"

#include "core/error.hpp"

namespace ulna {
namespace {

/// Gives each argument the next register.
Bindings bind_arguments(Snapshot& snapshot, std::span<const Argument> arguments) {
  Bindings bindings;
  for (const Argument& argument : arguments) {
    const int index = static_cast<int>(snapshot.register_types.size());
    bindings.push_back({.held = {argument.constant, argument.constant ? -1 : index}});
    snapshot.register_types.push_back(argument.type);
  }
  return bindings;
}

}  // namespace

Frame::Frame(const Routine& routine, Bindings arguments)
    : routine(&routine), slots(routine.slots.size()) {
  require(arguments.size() == routine.inputs.size(), "a subgraph takes {} inputs, but gets {}",
          routine.inputs.size(), arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (routine.inputs[i] != no_slot) {
      (*this)[routine.inputs[i]] = std::move(arguments[i]);
    }
  }
}

Binding& Frame::operator[](Slot slot) {
  require(has(slot), "there is no tensor {}", slot);
  return slots[slot];
}

void Frame::drop_dead_slots() {
  Bindings live(slots.size());
  const auto keep_alive = [&](const std::vector<Slot>& read) {
    for (const Slot slot : read) {
      if (has(slot)) {
        live[slot] = slots[slot];
      }
    }
  };
  for (size_t i = position; i < routine->steps.size(); ++i) {
    keep_alive(routine->steps[i].inputs);
  }
  keep_alive(routine->outputs);
  slots = std::move(live);
}

Snapshot Snapshot::start(const Routine& routine, std::span<const Argument> arguments) {
  Snapshot start;
  start.frames.emplace_back(routine, bind_arguments(start, arguments));
  return start;
}

Snapshot Snapshot::answered(std::span<const Argument> answer) const {
  Snapshot next = *this;
  if (awaited_register < 0) {
    next.answers.push_back(bind_arguments(next, answer));
    return next;
  }
  // Every slot that holds the value is now a constant, so no later step has to ask again.
  const Binding known{.held = {answer[0].constant}};
  for (Frame& frame : next.frames) {
    for (Binding& binding : frame.slots) {
      if (binding.held.register_index == awaited_register) {
        binding = known;
      }
    }
  }
  next.answers.push_back({known});
  return next;
}

}  // namespace ulna
