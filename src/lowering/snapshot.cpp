#include "lowering/snapshot.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace ulna {
namespace {

/// Gives each argument the next register.
SlotContents assign_registers(Snapshot& snapshot, std::span<const Argument> arguments) {
  SlotContents contents;
  for (const Argument& argument : arguments) {
    const int index = snapshot.register_count++;
    snapshot.live_registers.push_back(index);
    contents.push_back({.held = {argument.constant, argument.constant ? -1 : index},
                        .type = std::make_shared<TensorType>(argument.type)});
  }
  return contents;
}

}  // namespace

Frame::Frame(const Routine& routine, SlotContents arguments) : routine(&routine) {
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
  if (places_.empty()) {
    // Enough for most segments, in a block that the heap need not map afresh.
    constexpr size_t likely_slots = 1024;
    contents_.reserve(contents_.size() + std::min(routine->slots.size(), likely_slots));
    places_.assign(routine->slots.size(), -1);
    for (int place = 0; place < std::ssize(slots_); ++place) {
      places_[slots_[place]] = place;
    }
  }
  int& place = places_[slot];
  if (place < 0) {
    place = static_cast<int>(slots_.size());
    slots_.push_back(slot);
    contents_.emplace_back();
  }
  return contents_[place];
}

void Frame::find_last_reads() {
  std::vector<uint32_t> last_reads(routine->slots.size());
  uint32_t after = 0;
  const auto note_reader = [&](const std::vector<Slot>& read) {
    ++after;
    for (const Slot slot : read) {
      if (has(slot)) {
        last_reads[slot] = after;
      }
    }
  };
  for (const Instruction& reader : routine->instructions) {
    note_reader(reads_of(reader));
  }
  note_reader(routine->outputs);
  last_reads_ = std::make_shared<std::vector<uint32_t>>(std::move(last_reads));
}

void Frame::drop_dead_slots() {
  if (!last_reads_) {
    find_last_reads();
  }
  std::vector<int> kept;
  for (int place = 0; place < std::ssize(slots_); ++place) {
    if ((*last_reads_)[slots_[place]] > position && !contents_[place].is_routines_own) {
      kept.push_back(place);
    }
  }
  SlotContents contents;
  contents.reserve(kept.size());
  for (int& place : kept) {
    contents.push_back(std::move(contents_[place]));
    place = slots_[place];
  }
  contents_ = std::move(contents);
  slots_ = std::move(kept);
  places_ = std::vector<int>();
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
    for (SlotContent& content : frame.contents()) {
      if (content.held.register_index == awaited_register) {
        content = known;
      }
    }
  }
  next.answers.push_back({known});
  return next;
}

}  // namespace ulna
