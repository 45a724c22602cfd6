#include "runtime/context.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "memory/resident_memory.hpp"

namespace ulna {
namespace {

/// A loop whose shapes keep changing meets a new stage each time, and should not keep them all.
constexpr size_t most_visited = 256;

void add_to_key(Hash& key, std::span<const Register> registers) {
  for (const Register& item : registers) {
    if (item.constant) {
      key.add(item.constant.key());
    } else {
      key.add(type_of(item.view));
    }
  }
}

class DepthGuard {
 public:
  DepthGuard(int& depth, const Limits& limits) : depth_(depth) {
    check_limit("the loops inside one another", depth, "nesting", limits.nesting);
    ++depth_;
  }
  ~DepthGuard() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

Context::Context(Engine& engine, State& state)
    : engine_(engine),
      state_(state),
      memory_(engine.devices().working_memory(engine.options().shared_arena)) {}

void Context::start(Meter& meter, const RunOptions& options) {
  meter_ = &meter;
  options_ = options;
  iterations_ = 0;
  work_ = 0;
  arena_bytes_ = 0;
  meter.set_held(engine_.held_bytes());
  meter.add(state_.bytes());
}

void Context::finish() {
  main_registers.clear();
  visited.clear();
  probes_.clear();
  memory_->end_call();
  options_ = {};
  meter_ = nullptr;
}

void Context::run(const Routine& routine, Registers& registers, ResultSink sink, StagePtr stage) {
  const DepthGuard guard(depth_, limits());
  check_not_stopped(options_.stop);
  const auto into_registers = [&](size_t, const TensorType& type) {
    return registers.emplace_back(Tensor(type.dtype, type.shape)).owner.data();
  };
  if (!stage) {
    stage = first_stage(routine, registers);
  }
  while (stage->links.snapshot) {
    run_stage(stage, registers, into_registers);
    stage = next_stage(*stage, registers);
  }
  run_stage(stage, registers, sink);
}

StagePtr Context::first_stage(const Routine& routine, const Registers& arguments) {
  Hash key = Hash().add(reinterpret_cast<uintptr_t>(&routine));
  add_to_key(key, arguments);
  state_.add_types_to(key);
  return stage(key, [&] {
    const Program& program = *engine_.program();
    const bool probes_layers = engine_.options().on_layer_output && &routine != program.initializer;
    return lower(program, routine, as_arguments(arguments), state_.types(), probes_layers);
  });
}

StagePtr Context::next_stage(const Stage& stage, Registers& registers) {
  check_not_stopped(options_.stop);
  // Only the caller's own tensors, which come first, can be on a device.
  for (size_t i = 0; i < std::min(registers.size(), engine_.program()->inputs.size()); ++i) {
    if (registers[i].device != nullptr) {
      note_input_copy(i, "the model's shapes or branches depend on run-time values");
      bring_to_host(registers[i]);
    }
  }
  StagePtr next;
  if (const auto* need = std::get_if<NeedValue>(&stage.links.exit)) {
    next = resume_with_value(stage, registers[need->register_index].view);
  } else {
    const Registers results = run_loop(std::get<NeedLoop>(stage.links.exit), registers, *this);
    registers.insert(registers.end(), results.begin(), results.end());
    next = resume_with_loop(stage, results);
  }
  for (const int dead : stage.links.dead_registers) {
    registers[dead] = {};
  }
  return next;
}

StagePtr Context::resume_with_value(const Stage& stage, const TensorView& value) {
  const TensorType type = type_of(value);
  work_ += static_cast<double>(type.shape.count());
  Hash key = stage.key;
  key.add(type).add_bytes(value.data, type.byte_size());
  state_.add_types_to(key);
  const bool follows_count = stage.follows_count || type.dtype != DataType::boolean;
  return engine_.stage({key, follows_count, *meter_, options_.profile}, [&] {
    // The copy is made here, so that it counts as the stage's, which may keep it.
    const Argument answer{type, Constant::copied(value)};
    return resume(*engine_.program(), *stage.links.snapshot, {&answer, 1}, state_.types());
  });
}

StagePtr Context::resume_with_loop(const Stage& stage, std::span<const Register> results) {
  Hash key = stage.key;
  add_to_key(key, results);
  state_.add_types_to(key);
  return engine_.stage({key, stage.follows_count, *meter_, options_.profile}, [&] {
    return resume(*engine_.program(), *stage.links.snapshot, as_arguments(results), state_.types());
  });
}

void Context::acquire(const Plan& plan) {
  const auto turn = memory_->take_turn();
  memory_->acquire(plan, devices_.memory()->arenas);
  memory_->keep();
}

void Context::count_iteration(const Layer& loop) {
  if (++iterations_ > limits().loop_iterations) {
    fail(ErrorKind::limit, "{}: the run's loops go on past the limit loop_iterations, which is {}",
         loop, limits().loop_iterations);
  }
}

void Context::count_against_limits(const Stage& stage, const Registers& registers) {
  // Handing a register on is work too, even if it holds no elements.
  work_ += stage.work + static_cast<double>(registers.size());
  check_limit("the steps of a run", work_, "run_work", limits().run_work);

  // The arena counts by what this call needs of it, whoever supplies it and however large it is.
  const auto arena = std::max(arena_bytes_, static_cast<int64_t>(stage.plan.whole_need().size));
  meter_->add(arena - std::exchange(arena_bytes_, arena));
  meter_->set_held(engine_.held_bytes());
  if (!meter_->has_room(stage.result_bytes) && engine_.forget_plans()) {
    meter_->set_held(engine_.held_bytes());
  }
  meter_->check_room(0);
}

void Context::run_stage(const StagePtr& stage, Registers& registers, ResultSink sink) {
  const Plan& plan = stage->plan;
  count_against_limits(*stage, registers);
  if (visited.size() < most_visited &&
      std::find(visited.begin(), visited.end(), stage) == visited.end()) {
    visited.push_back(stage);
  }

  devices_.start(plan, stage->links.sources.size());
  gather_inputs(*stage, registers);
  place_outputs(*stage, sink);
  operands_.resize(std::max(operands_.size(), plan.most_operands()));
  try {
    run_plan(*stage);
  } catch (const WouldOverwrite&) {
    state_.note_overwrite();
    place_states(*stage, false);
    run_plan(*stage);
  }
  if (!state_writes_.empty()) {
    journal_.forget();
    for (const auto& [index, type, is_in_place] : state_writes_) {
      state_.commit(index, type, is_in_place);
    }
  }
}

void Context::run_plan(const Stage& stage) {
  try {
    {
      const auto turn = memory_->take_turn();
      std::byte* arena = memory_->acquire(stage.plan, devices_.memory()->arenas);
      stage.plan.run({inputs_, outputs_, arena, operands_.data(), devices_.memory(), &journal_},
                     engine_.threads(), options_);
    }
    devices_.deliver();
    if (!probes_.empty()) {
      report_probes(stage.links);
    }
  } catch (...) {
    journal_.undo();
    throw;
  }
}

void Context::gather_inputs(const Stage& stage, Registers& registers) {
  using enum SegmentLinks::Source::Kind;
  inputs_.clear();
  numbers_.resize(std::max(numbers_.size(), stage.links.sources.size()));
  const auto add_number = [&](int64_t number) {
    inputs_.push_back(&(numbers_[inputs_.size()] = number));
  };
  for (const auto& [kind, index] : stage.links.sources) {
    switch (kind) {
      case tensor_register:
        gather_register(stage, registers[index], index);
        break;
      case state:
      case cache:
        gather_state(stage, {kind, index});
        break;
      case generator:
        add_number(state_.next_key(index));
        break;
      case rows_held:
      case rows_after: {
        const SegmentLinks::Cache& grown = stage.links.caches[index];
        add_number(state_.types()[grown.state]->shape[grown.axis] +
                   (kind == rows_after ? grown.added_rows : 0));
      }
    }
  }
}

void Context::gather_register(const Stage& stage, Register& item, int index) {
  if (item.device != nullptr && !devices_.use_in_place(stage.plan, inputs_.size(), *item.device)) {
    note_input_copy(index, "a layer outside its device reads it");
    bring_to_host(item);
  }
  if (item.device == nullptr && stage.plan.input_edge(inputs_.size()).crosses_to_device) {
    note_input_copy(index, "it is in host memory, and a layer on a device reads it");
  }
  inputs_.push_back(item.view.data);
}

void Context::place_outputs(const Stage& stage, ResultSink sink) {
  const std::vector<TensorType>& types = stage.plan.output_types();
  const size_t first_probe = types.size() - stage.links.probes.size();
  outputs_.resize(types.size());
  probes_.clear();
  for (size_t i = 0; i < first_probe - stage.links.written_states.size(); ++i) {
    outputs_[i] = place_result(stage, i, sink(i, types[i]));
  }
  place_states(stage, !stage.links.caches.empty() && state_.tries_device_updates());
  for (size_t i = first_probe; i < types.size(); ++i) {
    outputs_[i] = probes_.emplace_back(types[i].dtype, types[i].shape).data();
  }
}

void* Context::place_result(const Stage& stage, size_t index, const Destination& to) {
  if (options_.profile != nullptr && !stage.links.snapshot) {
    const Plan::Edge& edge = stage.plan.output_edge(index);
    if (edge.is_copied) {
      note_output_copy(index, "it is an input, a constant or another output, or needs more room");
    } else if (to.device == nullptr && edge.crosses_to_device) {
      note_output_copy(index, "it is in host memory, and a layer on a device uses it");
    } else if (to.device != nullptr && to.device->device() != edge.device) {
      note_output_copy(index, "a layer outside its device uses it");
    }
  }
  return to.device == nullptr ? to.data : devices_.receive(stage.plan, index, *to.device);
}

void Context::report_probes(const SegmentLinks& links) {
  const std::vector<Tensor> tensors = std::exchange(probes_, {});
  try {
    const Meter::Pause pause;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Layer& layer = links.probes[i].instruction->layer;
      engine_.options().on_layer_output({layer.name, layer.op, links.probes[i].output, tensors[i]});
    }
  } catch (const std::exception& error) {
    fail(ErrorKind::cancelled, "on_layer_output ended the run: {}", error.what());
  }
}

void Context::note_input_copy(size_t index, std::string_view reason) const {
  note_copy(engine_.program()->inputs, index, reason);
}

void Context::note_output_copy(size_t index, std::string_view reason) const {
  note_copy(engine_.program()->outputs, index, reason);
}

/// Deeper routines, and registers past the inputs, are none of the caller's.
void Context::note_copy(const std::vector<TensorInfo>& infos, size_t index,
                        std::string_view reason) const {
  if (options_.profile != nullptr && depth_ <= 1 && index < infos.size()) {
    options_.profile->copies.push_back({infos[index].name, std::string(reason)});
  }
}

}  // namespace ulna
