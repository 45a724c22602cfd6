#include "lowering/state_values.hpp"

#include "base/error.hpp"

namespace ulna {

/// The index can come from the model, as the value of a resource handle.
StateValues::State& StateValues::at(int index) {
  require(index >= 0 && index < std::ssize(states_), "variable {} does not exist; there are {}",
          index, states_.size());
  return states_[index];
}

Value StateValues::read(int index, Segment& segment) {
  State& state = at(index);
  if (!state.value) {
    require(index < std::ssize(types_) && types_[index].has_value(),
            "a variable is read before it is written");
    state.value = state.input =
        segment.add_source({SegmentLinks::Source::Kind::state, index}, *types_[index]);
  }
  return state.value;
}

void StateValues::add_outputs(Segment& segment) const {
  for (int index = 0; index < std::ssize(states_); ++index) {
    if (states_[index].value != states_[index].input) {
      segment.links.written_states.push_back(index);
      segment.graph->outputs.push_back(states_[index].value);
    }
  }
}

}  // namespace ulna
