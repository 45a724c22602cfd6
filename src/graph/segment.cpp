#include "graph/segment.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "graph/blockers.hpp"
#include "graph/snapshot.hpp"
#include "graph/suspension.hpp"

namespace ulna {
namespace {

class SegmentBuilder final : public Lowering {
 public:
  SegmentBuilder(const Program& program, Snapshot start, StateTypes states, Blockers blockers = {})
      : limits_(program.limits),
        at_(std::move(start)),
        state_types_(states),
        blockers_(std::move(blockers)),
        states_(program.states.size()) {}

  Segment build() {
    try {
      while (at_.frames.size() > 1 || !frame().at_end()) {
        advance();
      }
      if (blockers_.empty()) {
        graph().outputs = read_all(frame().routine->outputs);
      }
    } catch (const Suspension& suspension) {
      blockers_.throw_if_any();
      suspend(suspension, std::move(at_), segment_);
    }
    blockers_.throw_if_any();
    for (int index = 0; index < std::ssize(states_); ++index) {
      if (states_[index].written) {
        segment_.links.written_states.push_back(index);
        graph().outputs.push_back(states_[index].value);
      }
    }
    graph().outputs.insert(graph().outputs.end(), tapped_.begin(), tapped_.end());
    return std::move(segment_);
  }

  Graph& graph() override { return *segment_.graph; }
  const Values& inputs() const override { return inputs_; }

  bool wants_output(size_t index) const override {
    return index < step().outputs.size() && step().outputs[index] != no_slot;
  }

  void set_output(size_t index, Value value) override {
    if (index < outputs_.size()) {
      outputs_[index] = value;
    }
  }

  Constant known(Value value) override {
    if (!has_answer()) {
      if (!value.constant()) {
        throw Suspension{.needed = value};
      }
      at_.answers.push_back({{.value = value}});
    }
    return next_answer()[0].constant();
  }

  Value keep(Value value) override {
    if (!has_answer()) {
      at_.answers.push_back({{.value = value}});
    }
    return next_answer()[0];
  }

  Values run_loop(const Loop& loop) override {
    if (!has_answer()) {
      require(loop.body->outputs.size() > loop.carried.size(),
              "the loop's body gives {} values, too few for a condition and {} carried values",
              loop.body->outputs.size(), loop.carried.size());
      throw Suspension{.loop = loop};
    }
    return next_answer();
  }

  void call(const Routine& routine, Values arguments) override {
    check_limit("the calls inside one another", at_.frames.size(), "nesting", limits_.nesting);
    require(routine.outputs.size() >= step().outputs.size(),
            "the subgraph gives {} results, not {}", routine.outputs.size(), step().outputs.size());
    Bindings bindings;
    for (const Value argument : arguments) {
      bindings.push_back({.value = argument});
    }
    callee_.emplace(routine, std::move(bindings));
  }

  Value read_state(int index) override {
    State& state = state_at(index);
    if (!state.value) {
      require(index < std::ssize(state_types_) && state_types_[index].has_value(),
              "a variable is read before it is written");
      state.value = add_source({true, index}, *state_types_[index]);
    }
    return state.value;
  }

  void write_state(int index, Value value) override { state_writes_.emplace_back(index, value); }

 private:
  struct State {
    Value value;
    bool written = false;
  };

  Frame& frame() { return at_.frames.back(); }
  const Step& step() const { return at_.frames.back().step(); }

  /// The index can come from the model, as the value of a resource handle.
  State& state_at(int index) {
    require(index >= 0 && index < std::ssize(states_), "variable {} does not exist; there are {}",
            index, states_.size());
    return states_[index];
  }

  Value add_source(SegmentLinks::Source source, const TensorType& type) {
    segment_.links.sources.push_back(source);
    return graph().add_input(type);
  }

  Value value_of(Binding& binding) {
    if (!binding.value && binding.held.constant) {
      binding.value = graph().add_constant(binding.held.constant);
    } else if (!binding.value && binding.held) {
      const int index = binding.held.register_index;
      binding.value = add_source({false, index}, at_.register_types[index]);
    }
    return binding.value;
  }

  Value read(Slot slot) {
    Binding& binding = frame()[slot];
    if (!binding.value && !binding.held) {
      binding.held.constant = frame().routine->slots[slot].constant;
    }
    const Value value = value_of(binding);
    require(static_cast<bool>(value), "tensor {} is read before anything writes it", slot);
    return value;
  }

  Values read_all(const std::vector<Slot>& slots) {
    Values values;
    values.reserve(slots.size());
    for (const Slot slot : slots) {
      values.push_back(slot == no_slot ? Value() : read(slot));
    }
    return values;
  }

  bool any_failed(const std::vector<Slot>& slots) {
    return !blockers_.empty() && std::any_of(slots.begin(), slots.end(), [&](Slot slot) {
      return frame().has(slot) && frame().slots[slot].failed;
    });
  }

  bool has_answer() const { return answers_used_ < at_.answers.size(); }

  Values next_answer() {
    Values values;
    for (Binding& binding : at_.answers[answers_used_++]) {
      values.push_back(value_of(binding));
    }
    return values;
  }

  /// Lowers one step, or returns from a call.
  void advance() {
    // Calls are lowered in place, so a small file can expand a great deal.
    check_limit("the model's operators", ++steps_lowered_, "nodes", limits_.nodes);
    if (frame().at_end()) {
      return leave_call();
    }
    try {
      if (!step().refusal.empty() || any_failed(step().inputs)) {
        fail_outputs(true);
      } else {
        lower_step();
      }
    } catch (const Error& error) {
      blockers_.add(step().layer, error.kind(), error.what());
      if (error.kind() == ErrorKind::limit) {
        blockers_.throw_if_any();
      }
      fail_outputs(error.kind() == ErrorKind::unsupported);
    }
    at_.answers.clear();
    if (callee_) {
      at_.frames.push_back(*std::exchange(callee_, std::nullopt));
    } else {
      ++frame().position;
    }
  }

  void lower_step() {
    graph().layer = step().layer;
    inputs_ = read_all(step().inputs);
    outputs_.assign(step().outputs.size(), {});
    answers_used_ = 0;
    state_writes_.clear();
    step().lower(*this);
    for (const auto& [index, value] : state_writes_) {
      state_at(index) = {value, true};
    }
    if (!callee_) {
      bind_outputs(outputs_);
    }
  }

  void leave_call() {
    const bool failed = any_failed(frame().routine->outputs);
    const Values results = failed ? Values() : read_all(frame().routine->outputs);
    at_.frames.pop_back();
    if (failed) {
      fail_outputs(false);
    } else {
      bind_outputs(results);
    }
    ++frame().position;
  }

  void bind_outputs(const Values& values) {
    for (size_t i = 0; i < step().outputs.size(); ++i) {
      if (wants_output(i)) {
        require(static_cast<bool>(values[i]), "the operator has no output {}", i);
        frame()[step().outputs[i]] = {.value = values[i]};
        if (at_.taps_layers) {
          segment_.links.taps.push_back({&step(), i, graph().nodes.size()});
          tapped_.push_back(values[i]);
        }
      }
    }
  }

  /// Where the file declares the outputs' types, later steps can still be checked.
  void fail_outputs(bool use_declared_types) {
    callee_.reset();
    for (const Slot slot : step().outputs) {
      if (frame().has(slot)) {
        const std::optional<TensorType>& declared = frame().routine->slots[slot].declared;
        frame().slots[slot] = use_declared_types && declared
                                  ? Binding{.value = graph().add_input(*declared)}
                                  : Binding{.failed = true};
      }
    }
  }

  const Limits& limits_;
  Snapshot at_;
  StateTypes state_types_;
  Blockers blockers_;
  Segment segment_{std::make_unique<Graph>(limits_), {}};
  Values tapped_;
  std::vector<State> states_;
  int64_t steps_lowered_ = 0;

  // The current step.
  Values inputs_;
  Values outputs_;
  size_t answers_used_ = 0;
  std::optional<Frame> callee_;
  /// They take effect when the step ends, since one that suspends is lowered again.
  std::vector<std::pair<int, Value>> state_writes_;
};

}  // namespace

Segment lower(const Program& program, const Routine& routine, std::span<const Argument> arguments,
              StateTypes states, bool taps_layers) {
  Snapshot start = Snapshot::start(routine, arguments);
  start.taps_layers = taps_layers;
  return SegmentBuilder(program, std::move(start), states).build();
}

Segment lower_main(const Program& program, std::span<const Shape> shapes, bool taps_layers) {
  std::vector<Argument> arguments;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    arguments.push_back({{program.inputs[i].dtype, shapes[i]}});
  }
  std::vector<std::optional<TensorType>> states;
  states.reserve(program.states.size());
  for (const Constant& state : program.states) {
    states.push_back(state ? std::optional(state.type()) : std::nullopt);
  }
  check_refusals(program, arguments, states);
  return lower(program, *program.main, arguments, states, taps_layers);
}

Segment resume(const Program& program, const Snapshot& snapshot, std::span<const Argument> answer,
               StateTypes states) {
  return SegmentBuilder(program, snapshot.answered(answer), states).build();
}

void check_refusals(const Program& program, std::optional<std::span<const Argument>> arguments,
                    StateTypes states) {
  Blockers blockers;
  for (const Routine& routine : program.routines) {
    for (const Step& step : routine.steps) {
      if (!step.refusal.empty()) {
        blockers.add(step.layer, ErrorKind::unsupported, step.refusal);
      }
    }
  }
  if (!blockers.empty() && arguments) {
    SegmentBuilder(program, Snapshot::start(*program.main, *arguments), states, blockers).build();
  }
  blockers.throw_if_any();
}

}  // namespace ulna
