#include "runtime/context.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "runtime/loop.hpp"

namespace ulna {
namespace {

constexpr int deepest_loop = 32;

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

std::vector<Argument> as_arguments(std::span<const Register> registers) {
  std::vector<Argument> arguments;
  for (const Register& item : registers) {
    arguments.push_back({type_of(item.view), item.constant});
  }
  return arguments;
}

void bring_to_host(Register& item) {
  if (item.device != nullptr) {
    Tensor copy(item.view.dtype, item.view.shape);
    item.device->read(copy.data());
    item = Register(copy);
  }
}

class DepthGuard {
 public:
  explicit DepthGuard(int& depth) : depth_(depth) {
    if (depth >= deepest_loop) {
      fail(ErrorKind::limit, "loops are nested more than {} deep", deepest_loop);
    }
    ++depth_;
  }
  ~DepthGuard() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

void Context::run(const Routine& routine, Registers& registers, ResultSink sink) {
  const DepthGuard guard(depth_);
  const auto into_registers = [&](size_t, const TensorType& type) {
    return registers.emplace_back(Tensor(type.dtype, type.shape)).owner.data();
  };
  StagePtr stage = first_stage(routine, registers);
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
  return engine_.stage(key, [&] {
    return lower(*engine_.program(), routine, as_arguments(arguments), state_.types());
  });
}

StagePtr Context::next_stage(const Stage& stage, Registers& registers) {
  std::for_each(registers.begin(), registers.end(), bring_to_host);
  Registers answer;
  if (const auto* need = std::get_if<NeedValue>(&stage.links.exit)) {
    answer.emplace_back(Constant(copy_of(registers[need->register_index].view)));
  } else {
    answer = run_loop(std::get<NeedLoop>(stage.links.exit), registers, *this);
    registers.insert(registers.end(), answer.begin(), answer.end());
  }
  for (const int dead : stage.links.dead_registers) {
    registers[dead] = {};
  }
  Hash key = stage.key;
  add_to_key(key, answer);
  state_.add_types_to(key);
  return engine_.stage(key, [&] {
    return resume(*engine_.program(), *stage.links.snapshot, as_arguments(answer), state_.types());
  });
}

std::byte* Context::acquire(const Plan& plan) {
  if (!plan.device_arenas().empty()) {
    devices_.acquire(plan);
  }
  memory_.reserve(plan.arena_bytes(), plan.arena_alignment());
  return memory_.acquire();
}

void Context::release() {
  memory_.release();
  devices_.release();
}

void Context::run_stage(const StagePtr& stage, Registers& registers, ResultSink sink) {
  const SegmentLinks& links = stage->links;
  const Plan& plan = stage->plan;
  if (visited.size() < most_visited &&
      std::find(visited.begin(), visited.end(), stage) == visited.end()) {
    visited.push_back(stage);
  }

  devices_.start(plan, links.sources.size());
  inputs_.clear();
  for (const auto& [is_state, index] : links.sources) {
    if (!is_state && registers[index].device != nullptr &&
        !devices_.use_in_place(plan, inputs_.size(), *registers[index].device)) {
      bring_to_host(registers[index]);
    }
    inputs_.push_back(is_state ? state_.data(index) : registers[index].view.data);
  }
  outputs_.clear();
  const size_t result_count = plan.output_types().size() - links.written_states.size();
  for (const TensorType& type : plan.output_types()) {
    const size_t index = outputs_.size();
    const Destination to = index < result_count
                               ? sink(index, type)
                               : state_.prepare(links.written_states[index - result_count], type);
    outputs_.push_back(to.device == nullptr ? to.data : devices_.receive(plan, index, *to.device));
  }
  operands_.resize(std::max(operands_.size(), plan.most_operands()));

  plan.run({inputs_, outputs_, acquire(plan), operands_.data(), devices_.memory()},
           engine_.threads());
  devices_.deliver();
  for (const int index : links.written_states) {
    state_.commit(index);
  }
}

}  // namespace ulna
