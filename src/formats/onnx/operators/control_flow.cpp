#include <array>
#include <numeric>

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/operators/sequence.hpp"
#include "formats/onnx/sequences.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

Values joined(Values front, const Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// Checks how many inputs of its own and how many outputs a subgraph has.
const Attribute& subgraph(const BoundNode& node, std::string_view name, size_t inputs,
                          size_t outputs) {
  const Attribute& graph = node.attribute(name);
  require(graph.routine != nullptr, "the attribute '{}' must be a graph", name);
  const size_t own_inputs = graph.routine->inputs.size() - graph.capture_count;
  require(own_inputs == inputs && graph.routine->outputs.size() == outputs,
          "{} has {} inputs and {} outputs, but needs {} and {}", name, own_inputs,
          graph.routine->outputs.size(), inputs, outputs);
  return graph;
}

Value lower_if(const Call& call) {
  const bool holds = call.known_integer(call.input(0)) != 0;
  const Attribute& branch =
      subgraph(call.node, holds ? "then_branch" : "else_branch", 0, call.node.output_count);
  call.lowering.call(*branch.routine, call.captures(branch));
  return {};
}

Value lower_loop(const Call& call) {
  const Values carried = call.inputs(first_carried_input);
  require(carried.size() <= call.node.output_count, "it carries {} values, but has only {} outputs",
          carried.size(), call.node.output_count);
  const Attribute& body = subgraph(call.node, "body", carried.size() + first_carried_input,
                                   call.node.output_count + first_carried_result);
  Loop loop{body.routine, call.input(0), call.input(1), carried, call.captures(body)};
  for (const size_t at : call.node.appended) {
    const Sequence none = Sequence{carried[at], carried[at + 1]}.emptied();
    loop.carried[at] = none.elements;
    loop.carried[at + 1] = none.table;
    loop.joined.insert(loop.joined.end(), {at, at + 1});
  }
  Values results = call.lowering.run_loop(loop);
  for (const size_t at : call.node.appended) {
    const Sequence all = join_sequences(
        std::array{Sequence{carried[at], carried[at + 1]}, Sequence{results[at], results[at + 1]}});
    results[at] = all.elements;
    results[at + 1] = all.table;
  }
  return call.set_outputs(results);
}

/// Scan's inputs are states and then sequences, and so are its outputs. In opset 8 the sequence
/// lengths come first.
struct ScanLayout {
  explicit ScanLayout(const BoundNode& node) : first(node.opset < 9 ? 1 : 0) {
    const int64_t count = node.integer("num_scan_inputs");
    const int64_t inputs = static_cast<int64_t>(node.input_count) - static_cast<int64_t>(first);
    require(count > 0 && count <= inputs, "num_scan_inputs is {}, but there are {} inputs", count,
            inputs);
    sequences = count;
    states = inputs - count;
    require(states <= node.output_count, "it has {} states, but only {} outputs", states,
            node.output_count);
  }

  size_t first;
  size_t states;
  size_t sequences;
};

std::vector<Slot> slot_range(size_t first, size_t count) {
  std::vector<Slot> slots(count);
  std::iota(slots.begin(), slots.end(), static_cast<Slot>(first));
  return slots;
}

/// Replaces Scan's body by a loop's body. That captures the whole sequences, and calls Scan's body
/// with the iteration's element of each.
void prepare_scan(BoundNode& node, Program& program) {
  const ScanLayout layout(node);
  const Attribute& graph =
      subgraph(node, "body", layout.states + layout.sequences, node.output_count);
  const Routine& body = *graph.routine;
  const auto iterate = [&body, layout](Lowering& lowering) {
    Values arguments(lowering.inputs().begin() + first_carried_input, lowering.inputs().end());
    for (size_t i = layout.states; i < layout.states + layout.sequences; ++i) {
      arguments[i] = gather(arguments[i], lowering.input(0), 0);
    }
    lowering.call(body, arguments);
  };
  Routine& loop = program.routines.emplace_back();
  loop.inputs = slot_range(0, first_carried_input + body.inputs.size());
  loop.outputs = slot_range(loop.inputs.size(), body.outputs.size());
  loop.slots.resize(loop.inputs.size() + loop.outputs.size());
  loop.instructions.push_back({{"body", "Scan"}, loop.inputs, loop.outputs, iterate});
  loop.outputs.insert(loop.outputs.begin(), loop.inputs[1]);
  node.attributes[&graph - node.attributes.data()].routine = &loop;
}

/// One of a list that has an entry for each sequence, or is absent to mean zeros.
int64_t entry(const BoundNode& node, std::string_view name, size_t index, size_t count) {
  const std::span<const int64_t> list = node.integers(name);
  require(list.empty() || list.size() == count, "{} has {} entries for {} sequences", name,
          list.size(), count);
  return list.empty() ? 0 : list[index];
}

Values scan(const Call& call, const ScanLayout& layout, const Values& inputs) {
  const BoundNode& node = call.node;
  Values sequences;
  for (size_t i = 0; i < layout.sequences; ++i) {
    const Value x = move_axis(inputs[layout.states + i],
                              entry(node, "scan_input_axes", i, layout.sequences), 0);
    const bool backward = entry(node, "scan_input_directions", i, layout.sequences) != 0 ||
                          entry(node, "directions", i, layout.sequences) != 0;
    sequences.push_back(backward ? reverse(x, 0) : x);
    require(x.dim(0) == sequences[0].dim(0), "the sequences have the lengths {} and {}",
            sequences[0].dim(0), x.dim(0));
  }
  const Attribute& body = node.attribute("body");
  const Value length = scalar(call.graph(), DataType::int64, sequences[0].dim(0));
  const Values states(inputs.begin(), inputs.begin() + layout.states);
  Values results = call.lowering.run_loop(
      {body.routine, length, {}, states, joined(sequences, call.captures(body))});

  const size_t scanned = results.size() - layout.states;
  for (size_t i = 0; i < scanned; ++i) {
    Value& y = results[layout.states + i];
    y = entry(node, "scan_output_directions", i, scanned) != 0 ? reverse(y, 0) : y;
    y = move_axis(y, 0, entry(node, "scan_output_axes", i, scanned));
  }
  return results;
}

/// In opset 8, every input and output has a batch axis in front.
Values scan_batches(const Call& call, const ScanLayout& layout) {
  constexpr int64_t largest_batch = 256;
  const Values inputs = call.inputs(layout.first);
  const int64_t batch = inputs[0].dim(0);
  if (call.input(0) || batch < 1 || batch > largest_batch) {
    unsupported("in opset 8, only a batch of 1 to {} with no sequence_lens is supported",
                largest_batch);
  }
  std::vector<Values> parts(call.node.output_count);
  for (int64_t index = 0; index < batch; ++index) {
    Values rows;
    for (const Value input : inputs) {
      rows.push_back(squeeze(slice(input, 0, index, 1), {0}));
    }
    const Values results = scan(call, layout, rows);
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i].push_back(results[i]);
    }
  }
  Values outputs;
  for (const Values& rows : parts) {
    outputs.push_back(stack(rows, 0));
  }
  return outputs;
}

Value lower_scan(const Call& call) {
  const ScanLayout layout(call.node);
  return call.set_outputs(call.node.opset < 9 ? scan_batches(call, layout)
                                              : scan(call, layout, call.inputs()));
}

constexpr Operator control_flow_table[] = {
    {"If", lower_if, "else_branch then_branch"},
    {"Loop", lower_loop, "body"},
    {"Scan", lower_scan,
     "body directions=0|1 num_scan_inputs scan_input_axes scan_input_directions=0|1 "
     "scan_output_axes scan_output_directions=0|1",
     "In opset 8, no sequence_lens and a batch of at most 256.", 8, prepare_scan},
};

}  // namespace

Operators control_flow_operators() { return control_flow_table; }

}  // namespace ulna::onnx
