#include "planner/plan.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/meter.hpp"

namespace ulna {

using Space = Location::Space;

Plan::Plan(Graph& graph, std::span<const Backend* const> backends, const CompileContext& context)
    : input_count_(graph.inputs.size()) {
  Optimized optimized = optimize(graph, backends, context);
  placements_ = std::move(optimized.placements);

  std::vector<std::vector<MemoryInfo>> needs;
  needs.reserve(optimized.workloads.size());
  for (const WorkloadPtr& workload : optimized.workloads) {
    needs.push_back(workload->memory());
  }
  MemoryLayout layout = plan_memory(graph, needs, context.packing);
  blocks_ = std::move(layout.blocks);
  arena_bytes_ = layout.arena_bytes;
  arena_alignment_ = layout.arena_alignment;
  lower_bound_bytes_ = layout.lower_bound_bytes;

  // A constant is met before any view of it, and gets its index in `constants_` then.
  std::vector<size_t> constant_index(graph.value_count());
  const auto locate = [&](Value value) {
    Location location = value ? layout.values[value.id()] : Location();
    if (value && value.constant()) {
      constant_index[value.id()] = constants_.size();
      constants_.push_back(context.weights.elements(value.constant()));
    }
    if (location.space == Space::constant) {
      location.position = constant_index[location.position];
    }
    return location;
  };

  steps_.reserve(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    Meter::checkpoint();
    const Node& node = *graph.nodes[i];
    const int device_arena =
        reserve_on_device(*optimized.backends[i], optimized.workloads[i]->device_memory());
    steps_.push_back({std::move(optimized.workloads[i]), optimized.backends[i], node.layer,
                      operands_.size(), node.inputs.size(), node.outputs.size(), layout.scratch[i],
                      device_arena});
    std::transform(node.inputs.begin(), node.inputs.end(), std::back_inserter(operands_), locate);
    std::transform(node.outputs.begin(), node.outputs.end(), std::back_inserter(operands_), locate);
    most_operands_ = std::max(most_operands_, node.inputs.size() + node.outputs.size());
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const TensorType& type = output_types_.emplace_back(graph.outputs[i].type());
    const Location location = locate(graph.outputs[i]);
    if (location != Location{Space::output, i}) {
      final_copies_.push_back({location, i, type.byte_size()});
    }
  }
  find_edges();
  find_device_updates();
  for (const Update& update : layout.updates) {
    steps_[update.step].updates = true;
    edges_[input_count_ + update.output].updated_input = update.input;
  }
  keep_tensors(graph);
}

int Plan::reserve_on_device(const Backend& backend, const DeviceNeed& need) {
  if (backend.device() == nullptr) {
    return -1;
  }
  auto arena = std::find_if(device_arenas_.begin(), device_arenas_.end(),
                            [&](const DeviceArena& other) { return other.backend == &backend; });
  if (arena == device_arenas_.end()) {
    arena = device_arenas_.insert(arena, {&backend, need});
  }
  arena->need = {std::max(arena->need.size, need.size),
                 std::max(arena->need.alignment, need.alignment),
                 std::max(arena->need.lower_bound, need.lower_bound)};
  return static_cast<int>(arena - device_arenas_.begin());
}

DeviceNeed Plan::whole_need() const {
  DeviceNeed whole{arena_bytes_, arena_alignment_, lower_bound_bytes_};
  for (const DeviceArena& on_device : device_arenas_) {
    whole.size += on_device.need.size;
    whole.lower_bound += on_device.need.lower_bound;
  }
  return whole;
}

void Plan::find_edges() {
  edges_.resize(input_count_ + output_types_.size());
  const auto note = [&](const Location& location, const Backend* backend) {
    if (location.space != Space::input && location.space != Space::output) {
      return;
    }
    const size_t index = location.position + (location.space == Space::input ? 0 : input_count_);
    const void* device = backend != nullptr ? backend->device() : nullptr;
    Edge& edge = edges_[index];
    edge.device = edge.uses++ == 0 || edge.device == device ? device : nullptr;
    edge.crosses_to_device |= backend != nullptr && backend->copies_operands();
  };
  for (const Step& step : steps_) {
    for (size_t i = 0; i < step.input_count + step.output_count; ++i) {
      note(operands_[step.first_operand + i], step.backend);
    }
  }
  for (const FinalCopy& copy : final_copies_) {
    note(copy.from, nullptr);
    edges_[input_count_ + copy.output].is_copied = true;
  }
}

void Plan::find_device_updates() {
  for (const Step& step : steps_) {
    for (const auto [input, output] : step.workload->device_updates()) {
      const Location& from = operands_[step.first_operand + input];
      const Location& to = operands_[step.first_operand + step.input_count + output];
      if (from.space == Space::input && to.space == Space::output &&
          input_edge(from.position).uses == 1 && output_edge(to.position).device != nullptr) {
        edges_[input_count_ + to.position].updated_input = from.position;
      }
    }
  }
}

const Backend* Plan::keeper_of(const Edge& edge) const {
  for (const DeviceArena& arena : device_arenas_) {
    if (arena.backend->device() == edge.device && arena.backend->keeps_state()) {
      return arena.backend;
    }
  }
  return nullptr;
}

DeviceInvocation Plan::device_invocation(const Step& step, PlanDevices& devices,
                                         Profile* profile) const {
  devices.operands.assign(step.input_count + step.output_count, nullptr);
  for (size_t i = 0; i < devices.operands.size(); ++i) {
    const auto& [space, position] = operands_[step.first_operand + i];
    if (space == Space::input || space == Space::output) {
      devices.operands[i] = (space == Space::input ? devices.inputs : devices.outputs)[position];
    }
  }
  return {devices.arenas[step.device_arena], devices.operands, profile};
}

void* Plan::address_of(const Location& location, const PlanMemory& memory) const {
  // Only views have inputs and constants as their outputs, and those write nothing.
  switch (location.space) {
    case Space::arena:
      return memory.arena + location.position;
    case Space::input:
      return const_cast<void*>(memory.inputs[location.position]);
    case Space::output:
      return memory.outputs[location.position];
    case Space::constant:
      return const_cast<void*>(constants_[location.position].get());
    case Space::none:
      break;
  }
  return nullptr;
}

void Plan::run_step(size_t index, const PlanMemory& memory, ThreadPool& threads,
                    Profile* profile) const {
  const Step& step = steps_[index];
  for (size_t i = 0; i < step.input_count + step.output_count; ++i) {
    memory.operands[i] = address_of(operands_[step.first_operand + i], memory);
  }
  const bool on_device = step.device_arena >= 0;
  const auto device =
      on_device ? device_invocation(step, *memory.devices, profile) : DeviceInvocation{};
  try {
    step.workload->run({{memory.operands, step.input_count},
                        {memory.operands + step.input_count, step.output_count},
                        static_cast<std::byte*>(address_of(step.scratch, memory)),
                        threads,
                        on_device ? &device : nullptr,
                        step.updates && memory.operands[0] == memory.operands[step.input_count]
                            ? memory.journal
                            : nullptr});
  } catch (const Error& error) {
    // The model passed every check that needs no data, so it is the data that is at fault.
    const bool bad_data = error.kind() == ErrorKind::invalid_model;
    fail(bad_data ? ErrorKind::invalid_input : error.kind(), "{}: {}", step.layer, error.what());
  } catch (const std::bad_alloc&) {
    rethrow_with_context(to_string(step.layer));
  }
}

void Plan::run(const PlanMemory& memory, ThreadPool& threads, const RunOptions& options) const {
  if (options.profile != nullptr) {
    run_profiled(memory, threads, options);
  } else {
    for (size_t step = 0; step < steps_.size(); ++step) {
      check_not_stopped(options.stop);
      run_step(step, memory, threads);
    }
  }
  for (const FinalCopy& copy : final_copies_) {
    std::memcpy(memory.outputs[copy.output], address_of(copy.from, memory), copy.bytes);
  }
}

}  // namespace ulna
