#pragma once

#include "base/error.hpp"
#include "lowering/lowering.hpp"
#include "lowering/state_values.hpp"

namespace ulna {

/// Lowers instructions one by one into a segment that cannot be suspended.
class UnbrokenLowering final : public Lowering {
 public:
  /// Gives the elements of a run-time value that an instruction asks for, or throws.
  using Oracle = std::function<Constant(Value)>;

  UnbrokenLowering(const Program& program, StateTypes states, Oracle oracle);

  /// What an instruction has done.
  struct Outcome {
    Values outputs;
    /// Optional: the routine that is to give them.
    const Routine* callee = nullptr;
    Values arguments{};
  };
  Outcome lower(const Instruction& instruction, Values inputs);

  Value add_register(int index, const TensorType& type) {
    return segment_.add_source({SegmentLinks::Source::Kind::tensor_register, index}, type);
  }
  Segment finish(Values results);

  Graph& graph() override { return *segment_.graph; }

 private:
  const Values& inputs() const override { return inputs_; }
  bool wants_output(size_t index) const override;
  void set_output(size_t index, Value value) override;
  Constant known(Value value) override {
    return value.constant() ? value.constant() : oracle_(value);
  }
  Value keep(Value value) override { return value; }
  void call(const Routine& routine, Values arguments) override;
  Values run_loop(const Loop&) override { unsupported("it has a loop"); }
  Value read_state(int index) override { return states_.read(index, segment_); }
  void write_state(int index, Value value) override { states_.write(index, value); }
  Value next_key(int generator) override { return segment_.add_key(generator); }

  Oracle oracle_;
  Segment segment_;
  StateValues states_;

  const Instruction* instruction_ = nullptr;
  Values inputs_;
  Outcome outcome_;
};

}  // namespace ulna
