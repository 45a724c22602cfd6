#include "runtime/plan.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace ulna {

using Space = Location::Space;

Plan::Plan(Graph& graph, std::span<const Backend* const> backends, const CompileContext& context) {
  Optimized optimized = optimize(graph, backends, context);
  placements_ = std::move(optimized.placements);

  std::vector<std::vector<MemoryInfo>> needs;
  needs.reserve(optimized.workloads.size());
  for (const WorkloadPtr& workload : optimized.workloads) {
    needs.push_back(workload->memory());
  }
  const MemoryLayout layout = plan_memory(graph, needs, GreedyPacking());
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
    const Node& node = *graph.nodes[i];
    steps_.push_back({std::move(optimized.workloads[i]), node.layer, operands_.size(),
                      node.inputs.size(), node.outputs.size(), layout.scratch[i]});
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

void Plan::run_step(size_t index, const PlanMemory& memory, ThreadPool& threads) const {
  const Step& step = steps_[index];
  for (size_t i = 0; i < step.input_count + step.output_count; ++i) {
    memory.operands[i] = address_of(operands_[step.first_operand + i], memory);
  }
  try {
    step.workload->run({{memory.operands, step.input_count},
                        {memory.operands + step.input_count, step.output_count},
                        static_cast<std::byte*>(address_of(step.scratch, memory)),
                        threads});
  } catch (const Error& error) {
    // The model passed every check that needs no data, so it is the data that is at fault.
    const bool bad_data = error.kind() == ErrorKind::invalid_model;
    fail(bad_data ? ErrorKind::invalid_input : error.kind(), "{}: {}", step.layer, error.what());
  }
}

void Plan::run(const PlanMemory& memory, ThreadPool& threads) const {
  for (size_t step = 0; step < steps_.size(); ++step) {
    run_step(step, memory, threads);
  }
  for (const FinalCopy& copy : final_copies_) {
    std::memcpy(memory.outputs[copy.output], address_of(copy.from, memory), copy.bytes);
  }
}

}  // namespace ulna
