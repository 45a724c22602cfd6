#pragma once

#include "lowering/segment.hpp"

namespace ulna {

/// What the program's states hold, as a segment's instructions read and write them.
class StateValues {
 public:
  StateValues(size_t count, StateTypes types) : types_(types), states_(count) {}

  /// The first reading of one that has not been written adds an input to the segment.
  Value read(int index, Segment& segment);
  void write(int index, Value value) { at(index).value = value; }

  /// Appends those that have changed to the segment's outputs.
  void add_outputs(Segment& segment) const;

 private:
  struct State {
    Value input;
    Value value;
  };
  State& at(int index);

  StateTypes types_;
  std::vector<State> states_;
};

}  // namespace ulna
