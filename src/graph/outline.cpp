#include "graph/outline.hpp"

#include <unordered_map>

#include "core/arithmetic.hpp"
#include "core/error.hpp"
#include "graph/segment.hpp"

namespace ulna {
namespace {

std::vector<size_t> tensors_in(const std::vector<Slot>& slots, const Routine& routine) {
  std::vector<size_t> tensors;
  for (const Slot slot : slots) {
    if (slot >= 0 && slot < std::ssize(routine.slots)) {
      tensors.push_back(slot);
    }
  }
  return tensors;
}

/// Gives each step's outputs their types, and the step the work of the nodes that it became.
void add_lowered(const Segment& segment, const Routine& routine, Outline& outline) {
  std::unordered_map<const Step*, size_t> positions;
  for (const Step& step : routine.steps) {
    positions.emplace(&step, positions.size());
  }
  const Graph& graph = *segment.graph;
  auto value = graph.outputs.end() - std::ssize(segment.links.taps);
  size_t counted = 0;
  for (const auto& [step, output, node_count] : segment.links.taps) {
    const TensorType& type = (value++)->type();
    if (const auto position = positions.find(step); position != positions.end()) {
      outline.tensors[step->outputs[output]].type = type;
      double multiply_adds = 0;
      for (; counted < node_count; ++counted) {
        multiply_adds += graph.nodes[counted]->multiply_adds();
      }
      outline.nodes[position->second].multiply_adds += saturated(multiply_adds);
    }
  }
}

}  // namespace

Outline outline_of(const Program& program, std::span<const Shape> shapes) {
  const Routine& main = *program.main;
  Outline outline;
  for (const auto& [constant, declared] : main.slots) {
    outline.tensors.push_back({constant ? constant.type() : declared, static_cast<bool>(constant)});
  }
  for (const Step& step : main.steps) {
    outline.nodes.push_back({std::string(step.layer.name), std::string(step.layer.op),
                             tensors_in(step.inputs, main), tensors_in(step.outputs, main)});
  }
  outline.inputs = tensors_in(main.inputs, main);
  outline.outputs = tensors_in(main.outputs, main);
  for (size_t i = 0; i < outline.inputs.size(); ++i) {
    outline.tensors[outline.inputs[i]].type = {program.inputs[i].dtype, shapes[i]};
  }
  try {
    add_lowered(lower_main(program, shapes, true), main, outline);
  } catch (const Error&) {
    // A session says why.
  }
  return outline;
}

}  // namespace ulna
