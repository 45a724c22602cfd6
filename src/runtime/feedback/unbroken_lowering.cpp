#include "runtime/feedback/unbroken_lowering.hpp"

#include <utility>

#include "base/error_context.hpp"

namespace ulna {

UnbrokenLowering::UnbrokenLowering(const Program& program, StateTypes states, Oracle oracle)
    : oracle_(std::move(oracle)),
      segment_{std::make_unique<Graph>(program.limits), {}},
      states_(program.states.size(), states) {}

UnbrokenLowering::Outcome UnbrokenLowering::lower(const Instruction& instruction, Values inputs) {
  require(instruction.refusal.empty(), "{}", instruction.refusal);
  instruction_ = &instruction;
  inputs_ = std::move(inputs);
  outcome_ = {Values(instruction.outputs.size())};
  graph().layer = instruction.layer;
  ++segment_.instruction_count;
  with_context(to_string(instruction.layer), [&] { instruction.lower(*this); });
  return std::move(outcome_);
}

Segment UnbrokenLowering::finish(Values results) {
  graph().outputs = std::move(results);
  states_.add_outputs(segment_);
  return std::move(segment_);
}

bool UnbrokenLowering::wants_output(size_t index) const {
  return index < instruction_->outputs.size() && instruction_->outputs[index] != no_slot;
}

void UnbrokenLowering::set_output(size_t index, Value value) {
  if (index < outcome_.outputs.size()) {
    outcome_.outputs[index] = value;
  }
}

void UnbrokenLowering::call(const Routine& routine, Values arguments) {
  outcome_.callee = &routine;
  outcome_.arguments = std::move(arguments);
}

}  // namespace ulna
