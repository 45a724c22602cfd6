// What a Plan tells of itself: its outline, and the times of its steps.

#include "backends/common/profile_event.hpp"
#include "base/meter.hpp"
#include "planner/plan.hpp"

namespace ulna {

void Plan::keep_tensors(const Graph& graph) {
  std::vector<int> indices(graph.value_count(), -1);
  const auto add = [&](const Values& values) {
    for (const Value value : values) {
      if (value && indices[value.id()] < 0) {
        indices[value.id()] = static_cast<int>(tensors_.size());
        tensors_.push_back({value.type(), static_cast<bool>(value.constant())});
      }
      tensor_indices_.push_back(value ? indices[value.id()] : -1);
    }
  };
  add(graph.inputs);
  for (const Node* node : graph.nodes) {
    add(node->inputs);
    add(node->outputs);
  }
  add(graph.outputs);
  tensors_.shrink_to_fit();
}

std::vector<std::vector<Layer>> Plan::layers_by_step() const {
  std::vector<std::vector<Layer>> layers;
  layers.reserve(steps_.size());
  for (const Step& step : steps_) {
    layers.push_back({step.layer});
  }
  for (const NodePlacement& placement : placements_) {
    layers[placement.step].push_back(placement.layer);
  }
  return layers;
}

void Plan::add_to(Outline& outline) const {
  const size_t first_tensor = outline.tensors.size();
  const size_t first_node = outline.nodes.size();
  auto next_index = tensor_indices_.begin();
  const auto take_tensors = [&](size_t count) {
    std::vector<size_t> tensors;
    for (; count > 0; --count, ++next_index) {
      if (*next_index >= 0) {
        tensors.push_back(first_tensor + *next_index);
      }
    }
    return tensors;
  };
  outline.tensors.insert(outline.tensors.end(), tensors_.begin(), tensors_.end());
  outline.inputs = take_tensors(input_count_);
  const std::vector<std::vector<Layer>> layers = layers_by_step();
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    outline.nodes.push_back({.layer = std::string(step.layer.name),
                             .op = std::string(step.layer.op),
                             .inputs = take_tensors(step.input_count),
                             .outputs = take_tensors(step.output_count),
                             .backend = step.backend->info().name,
                             .fused_layers = fused_names(layers[i])});
  }
  outline.outputs = take_tensors(output_types_.size());
  for (const NodePlacement& placement : placements_) {
    outline.nodes[first_node + placement.step].multiply_adds += placement.multiply_adds;
  }
  for (auto [block, offset] : blocks_) {
    // A block that holds an output lives until after the last step.
    block.last_step = std::min(block.last_step, static_cast<int>(steps_.size()) - 1);
    block.first_step += static_cast<int>(first_node);
    block.last_step += static_cast<int>(first_node);
    outline.arena.push_back({block, offset});
  }
}

void Plan::run_profiled(const PlanMemory& memory, ThreadPool& threads,
                        const RunOptions& options) const {
  using Clock = std::chrono::steady_clock;
  std::vector<ProfileEvent>& events = options.profile->events;
  const std::vector<std::vector<Layer>> layers = layers_by_step();
  for (size_t step = 0; step < steps_.size(); ++step) {
    check_not_stopped(options.stop);
    const size_t count_before = events.size();
    const Clock::time_point start = Clock::now();
    run_step(step, memory, threads, options.profile);
    const Clock::duration duration = Clock::now() - start;
    if (events.size() == count_before) {
      events.push_back(event_for(layers[step], steps_[step].backend->info().name));
      events.back().start = start;
      events.back().duration = duration;
    }
  }
}

}  // namespace ulna
