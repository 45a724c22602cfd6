#include "runtime/feedback/prelude_builder.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace ulna {
namespace {

/// For a tensor of which the prelude reads only the type. That is interpolated between the ends,
/// and no run can check it, so each size must stay or rise just as the length does. One that rises
/// faster could be its square.
void require_even_growth(const Ends<TensorType>& types, int64_t rows) {
  require(std::ranges::equal(types[0].shape, types[1].shape,
                             [rows](int64_t a, int64_t b) { return a == b || b - a == rows; }),
          "a size that is asked for does not grow as the caches do");
}

}  // namespace

Slot PreludeBuilder::add_slot(const Constant& constant) {
  prelude_.routine.slots.push_back({constant, {}});
  return static_cast<Slot>(prelude_.routine.slots.size()) - 1;
}

Slot PreludeBuilder::add_input(const Prelude::Input& input) {
  std::vector<Slot>& slots =
      slots_[Hash().add(input.argument).add(input.types[0]).add(input.types[1])];
  if (slots.empty()) {
    slots = {add_slot()};
    prelude_.routine.inputs.push_back(slots[0]);
    prelude_.inputs.push_back(input);
  }
  return slots[0];
}

Slot PreludeBuilder::add_constant(const Constant& constant) {
  std::vector<Slot>& slots = slots_[constant.key()];
  if (slots.empty()) {
    slots = {add_slot(constant)};
  }
  return slots[0];
}

std::vector<Slot> PreludeBuilder::add(const Instruction& instruction, std::vector<Slot> inputs) {
  Hash key = *instruction.key;
  std::vector<Slot>& outputs = slots_[key.add_bytes(inputs.data(), inputs.size() * sizeof(Slot))];
  if (outputs.empty()) {
    for (const Slot slot : instruction.outputs) {
      outputs.push_back(slot == no_slot ? no_slot : add_slot());
    }
    prelude_.routine.instructions.push_back(
        {instruction.layer, std::move(inputs), outputs, instruction.lower});
  }
  return outputs;
}

int PreludeBuilder::add_result(Slot slot, const Ends<TensorType>& types) {
  prelude_.routine.outputs.push_back(slot);
  prelude_.results.push_back({types});
  return static_cast<int>(prelude_.results.size()) - 1;
}

std::shared_ptr<const Prelude> PreludeBuilder::finish(const Ends<int64_t>& lengths) {
  Routine& routine = prelude_.routine;
  std::vector<bool> is_needed(routine.slots.size());
  const auto needed = [&](Slot slot) { return slot != no_slot && is_needed[slot]; };
  const auto need = [&](const std::vector<Slot>& slots) {
    for (const Slot slot : slots) {
      if (slot != no_slot) {
        is_needed[slot] = true;
      }
    }
  };
  need(routine.outputs);
  for (auto reader = routine.instructions.rbegin(); reader != routine.instructions.rend();
       ++reader) {
    if (std::ranges::any_of(reader->outputs, needed)) {
      need(reader->inputs);
    }
  }
  std::erase_if(routine.instructions, [&](const Instruction& instruction) {
    return std::ranges::none_of(instruction.outputs, needed);
  });
  for (size_t i = 0; i < routine.inputs.size(); ++i) {
    Prelude::Input& input = prelude_.inputs[i];
    if (!needed(routine.inputs[i])) {
      input.argument = -1;  // Its elements then need no copy.
    } else if (input.argument < 0) {
      require_even_growth(input.types, lengths[1] - lengths[0]);
    }
  }
  prelude_.lengths = lengths;
  return std::make_shared<Prelude>(std::move(prelude_));
}

}  // namespace ulna
