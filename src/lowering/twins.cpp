#include "lowering/twins.hpp"

#include <numeric>
#include <unordered_map>

namespace ulna {

void find_twins(Routine& routine) {
  // By slot: the first one that always holds the same.
  std::vector<Slot> originals(routine.slots.size());
  std::iota(originals.begin(), originals.end(), 0);
  std::unordered_map<Hash, size_t, Hash::Bucket> firsts;
  for (size_t position = 0; position < routine.instructions.size(); ++position) {
    Instruction& instruction = routine.instructions[position];
    if (!instruction.key) {
      continue;
    }
    Hash key = *instruction.key;
    for (const Slot slot : instruction.inputs) {
      if (slot != no_slot && routine.slots[slot].constant) {
        key.add(routine.slots[slot].constant.key());
      } else {
        key.add(slot == no_slot ? no_slot : originals[slot]);
      }
    }
    const auto [first, is_new] = firsts.emplace(key, position);
    if (is_new) {
      continue;
    }
    instruction.twin = first->second;
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
      if (instruction.outputs[i] != no_slot) {
        originals[instruction.outputs[i]] = routine.instructions[first->second].outputs[i];
      }
    }
  }
}

}  // namespace ulna
