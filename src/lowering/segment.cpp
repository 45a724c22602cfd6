#include "lowering/segment.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/hash_table.hpp"
#include "base/limits.hpp"
#include "base/meter.hpp"
#include "ir/blockers.hpp"
#include "lowering/snapshot.hpp"
#include "lowering/state_values.hpp"
#include "lowering/suspension.hpp"

namespace ulna {
namespace {

class SegmentBuilder final : public Lowering {
 public:
  SegmentBuilder(const Program& program, Snapshot start, StateTypes states, Blockers blockers = {})
      : limits_(program.limits),
        at_(std::move(start)),
        blockers_(std::move(blockers)),
        states_(program.states.size(), states) {}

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
    states_.add_outputs(segment_);
    graph().outputs.insert(graph().outputs.end(), probed_.begin(), probed_.end());
    return std::move(segment_);
  }

  Graph& graph() override { return *segment_.graph; }
  const Values& inputs() const override { return inputs_; }

  bool wants_output(size_t index) const override {
    return index < instruction().outputs.size() && instruction().outputs[index] != no_slot;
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

  Values shared(const Hash& key, FunctionRef<Values()> build) override {
    const Values* earlier = built_.find(key);
    return earlier != nullptr ? *earlier : built_[key] = build();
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
    require(routine.outputs.size() >= instruction().outputs.size(),
            "the subgraph gives {} results, not {}", routine.outputs.size(),
            instruction().outputs.size());
    SlotContents contents;
    for (const Value argument : arguments) {
      contents.push_back({.value = argument});
    }
    callee_.emplace(routine, std::move(contents));
  }

  Value read_state(int index) override { return states_.read(index, segment_); }

  void write_state(int index, Value value) override { state_writes_.emplace_back(index, value); }

  Value next_key(int generator) override { return segment_.add_key(generator); }

 private:
  using SourceKind = SegmentLinks::Source::Kind;

  Frame& frame() { return at_.frames.back(); }
  const Instruction& instruction() const { return at_.frames.back().instruction(); }

  Value value_of(SlotContent& content) {
    if (!content.value && content.held.constant) {
      content.value = graph().add_constant(content.held.constant);
    } else if (!content.value && content.held) {
      content.value = segment_.add_source(
          {SourceKind::tensor_register, content.held.register_index}, *content.type);
    }
    return content.value;
  }

  Value read(Slot slot) {
    SlotContent& content = frame()[slot];
    if (!content.value && !content.held) {
      content.held.constant = frame().routine->slots[slot].constant;
      content.is_routines_own = true;
    }
    const Value value = value_of(content);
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
      return frame().has(slot) && frame()[slot].failed;
    });
  }

  bool has_answer() const { return answers_used_ < at_.answers.size(); }

  Values next_answer() {
    Values values;
    for (SlotContent& content : at_.answers[answers_used_++]) {
      values.push_back(value_of(content));
    }
    return values;
  }

  /// Lowers one instruction, or returns from a call.
  void advance() {
    // Calls are lowered in place, so a small file can expand a great deal.
    check_limit("the model's operators", ++segment_.instruction_count, "nodes", limits_.nodes);
    if (frame().at_end()) {
      return leave_call();
    }
    try {
      Meter::checkpoint();
      if (!instruction().refusal.empty() || any_failed(frame().reads_of(instruction()))) {
        fail_outputs(true);
      } else if (instruction().twin) {
        store_outputs(read_all(frame().reads_of(instruction())));
      } else if (!take_shortcut()) {
        lower_instruction();
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::cancelled) {
        throw;
      }
      blockers_.add(instruction().layer, error.kind(), error.what());
      if (error.kind() == ErrorKind::limit) {
        blockers_.throw_if_any();
      }
      fail_outputs(error.kind() == ErrorKind::unsupported);
    } catch (const std::bad_alloc&) {
      rethrow_with_context(to_string(instruction().layer));
    }
    at_.answers.clear();
    if (callee_) {
      at_.frames.push_back(*std::exchange(callee_, std::nullopt));
    } else {
      ++frame().position;
    }
  }

  bool take_shortcut() {
    const Shortcut* shortcut = instruction().shortcut.get();
    if (shortcut == nullptr || at_.probes_layers || !blockers_.empty()) {
      return false;
    }
    const Value result = shortcut->lower(read(shortcut->input));
    if (result) {
      frame().position += shortcut->length - 1;
      store_outputs({result});
    }
    return static_cast<bool>(result);
  }

  void lower_instruction() {
    const std::optional<Hash> key = key_if_constant();
    if (const Values* earlier = key ? built_.find(*key) : nullptr) {
      return store_outputs(*earlier);
    }
    graph().layer = instruction().layer;
    inputs_ = read_all(instruction().inputs);
    outputs_.clear();
    outputs_.resize(instruction().outputs.size());
    answers_used_ = 0;
    state_writes_.clear();
    instruction().lower(*this);
    for (const auto& [index, value] : state_writes_) {
      states_.write(index, value);
    }
    if (!callee_) {
      store_outputs(outputs_);
      if (key) {
        built_[*key] = outputs_;
      }
    }
  }

  /// Shape arithmetic starts anew from each layer's tensor, but mostly comes to the same. If the
  /// instruction reads only constants, this tells it from all that would give other results.
  std::optional<Hash> key_if_constant() {
    std::optional<Hash> key = instruction().key;
    for (size_t i = 0; key && i < instruction().inputs.size(); ++i) {
      const Slot slot = instruction().inputs[i];
      if (slot == no_slot) {
        key->add(0);
      } else if (const Constant& constant = constant_in(slot)) {
        key->add(constant.key());
      } else {
        key.reset();
      }
    }
    return key;
  }

  const Constant& constant_in(Slot slot) {
    if (frame().has(slot) && frame().routine->slots[slot].constant) {
      return frame().routine->slots[slot].constant;
    }
    const SlotContent& content = frame()[slot];
    return content.value ? content.value.constant() : content.held.constant;
  }

  void leave_call() {
    const bool failed = any_failed(frame().routine->outputs);
    const Values results = failed ? Values() : read_all(frame().routine->outputs);
    at_.frames.pop_back();
    if (failed) {
      fail_outputs(false);
    } else {
      store_outputs(results);
    }
    ++frame().position;
  }

  void store_outputs(const Values& values) {
    for (size_t i = 0; i < instruction().outputs.size(); ++i) {
      if (wants_output(i)) {
        require(static_cast<bool>(values[i]), "the operator has no output {}", i);
        frame()[instruction().outputs[i]] = {.value = values[i]};
        if (at_.probes_layers && !instruction().layer.op.empty()) {
          segment_.links.probes.push_back({&instruction(), i, graph().nodes.size()});
          probed_.push_back(values[i]);
        }
      }
    }
  }

  /// Where the file declares the outputs' types, later instructions can still be checked.
  void fail_outputs(bool use_declared_types) {
    callee_.reset();
    for (const Slot slot : instruction().outputs) {
      if (frame().has(slot)) {
        const std::optional<TensorType>& declared = frame().routine->slots[slot].declared;
        frame()[slot] = use_declared_types && declared
                            ? SlotContent{.value = graph().add_input(*declared)}
                            : SlotContent{.failed = true};
      }
    }
  }

  const Limits& limits_;
  Snapshot at_;
  Blockers blockers_;
  Segment segment_{std::make_unique<Graph>(limits_), {}};
  /// The values of `segment_.links.probes`.
  Values probed_;
  StateValues states_;
  /// The outputs of instructions, by `key_if_constant`, and what `shared` has built.
  HashTable<Values> built_;

  // The current instruction.
  Values inputs_;
  Values outputs_;
  size_t answers_used_ = 0;
  std::optional<Frame> callee_;
  /// They take effect when the instruction ends, since one that suspends is lowered again.
  std::vector<std::pair<int, Value>> state_writes_;
};

}  // namespace

std::vector<std::optional<TensorType>> initial_state_types(const Program& program) {
  std::vector<std::optional<TensorType>> types;
  types.reserve(program.states.size());
  for (const Constant& state : program.states) {
    types.push_back(state ? std::optional(state.type()) : std::nullopt);
  }
  return types;
}

Segment lower(const Program& program, const Routine& routine, std::span<const Argument> arguments,
              StateTypes states, bool probes_layers) {
  Snapshot start = Snapshot::start(routine, arguments);
  start.probes_layers = probes_layers;
  return SegmentBuilder(program, std::move(start), states).build();
}

Segment lower_main(const Program& program, std::span<const Shape> shapes, bool probes_layers) {
  std::vector<Argument> arguments;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    arguments.push_back({{program.inputs[i].dtype, shapes[i]}});
  }
  const auto states = initial_state_types(program);
  check_refusals(program, arguments, states);
  return lower(program, *program.main, arguments, states, probes_layers);
}

Segment resume(const Program& program, const Snapshot& snapshot, std::span<const Argument> answer,
               StateTypes states) {
  return SegmentBuilder(program, snapshot.answered(answer), states).build();
}

void check_refusals(const Program& program, std::optional<std::span<const Argument>> arguments,
                    StateTypes states) {
  Blockers blockers;
  for (const Routine& routine : program.routines) {
    for (const Instruction& instruction : routine.instructions) {
      if (!instruction.refusal.empty()) {
        blockers.add(instruction.layer, ErrorKind::unsupported, instruction.refusal);
      }
    }
  }
  if (!blockers.empty() && arguments) {
    SegmentBuilder(program, Snapshot::start(*program.main, *arguments), states, blockers).build();
  }
  blockers.throw_if_any();
}

}  // namespace ulna
