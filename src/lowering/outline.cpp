#include "lowering/outline.hpp"

#include <unordered_map>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "lowering/segment.hpp"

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

/// Gives each instruction's outputs their types, and the instruction the work of the nodes that it
/// became.
void add_lowered(const Segment& segment, const Routine& routine, Outline& outline) {
  std::unordered_map<const Instruction*, size_t> positions;
  for (const Instruction& instruction : routine.instructions) {
    positions.emplace(&instruction, positions.size());
  }
  const Graph& graph = *segment.graph;
  auto value = graph.outputs.end() - std::ssize(segment.links.probes);
  size_t counted = 0;
  for (const auto& [instruction, output, node_count] : segment.links.probes) {
    const TensorType& type = (value++)->type();
    if (const auto position = positions.find(instruction); position != positions.end()) {
      outline.tensors[instruction->outputs[output]].type = type;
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
  for (const Instruction& instruction : main.instructions) {
    outline.nodes.push_back({std::string(instruction.layer.name), std::string(instruction.layer.op),
                             tensors_in(instruction.inputs, main),
                             tensors_in(instruction.outputs, main)});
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
