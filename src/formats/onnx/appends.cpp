#include "formats/onnx/appends.hpp"

#include "formats/onnx/node_order.hpp"
#include "formats/onnx/sequences.hpp"

namespace ulna::onnx {

std::vector<size_t> AppendFinder::find(const BoundNode& loop) {
  std::vector<size_t> starts;
  const Attribute* body = loop.find("body");
  for (size_t i = 0; i < loop.sequences.size() && body != nullptr && body->value->graph; ++i) {
    if (body_only_appends(*body->value->graph, loop.sequences[i])) {
      // Each sequence before it takes one slot more.
      starts.push_back(loop.sequences[i] - first_carried_input + i);
    }
  }
  return starts;
}

const AppendFinder::Uses& AppendFinder::uses_in(const GraphProto& graph) {
  const auto [found, is_new] = uses_.try_emplace(&graph);
  Uses& uses = found->second;
  if (!is_new) {
    return uses;
  }
  const auto note = [&](std::string_view name, const NodeProto* node, size_t position) {
    Use& use = uses.try_emplace(name, Use{node, position}).first->second;
    ++use.count;
    use.has_other_reader = use.has_other_reader || use.node != node;
  };
  for (const NodeProto& node : graph.nodes) {
    const Names names = names_read(node);
    for (size_t i = 0; i < names.size(); ++i) {
      note(names[i], &node, i);
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    note(graph.outputs[i].name, nullptr, i);
  }
  return uses;
}

bool AppendFinder::body_only_appends(const GraphProto& body, size_t input) {
  return input >= first_carried_input && input < body.inputs.size() &&
         follow(body, body.inputs[input].name) ==
             input - first_carried_input + first_carried_result;
}

std::optional<size_t> AppendFinder::follow(const GraphProto& graph, std::string_view name) {
  const Uses& uses = uses_in(graph);
  while (!name.empty() && uses.contains(name) && !uses.at(name).has_other_reader) {
    const Use& use = uses.at(name);
    if (use.node == nullptr) {
      return use.count == 1 ? std::optional(use.position) : std::nullopt;
    }
    const std::optional<size_t> output = follow_through(use, name);
    name = output && *output < use.node->outputs.size() ? use.node->outputs[*output] : "";
  }
  return std::nullopt;
}

std::optional<size_t> AppendFinder::follow_through(const Use& use, std::string_view name) {
  const NodeProto& node = *use.node;
  const std::string_view op = node.domain.empty() ? node.op_type : "";
  const auto has_subgraphs = [&](size_t count) {
    return node.attributes.size() == count && node.attributes.front().graph &&
           node.attributes.back().graph;
  };
  if (op == "If" && has_subgraphs(2)) {
    const std::optional<size_t> output = follow(*node.attributes[0].graph, name);
    return output == follow(*node.attributes[1].graph, name) ? output : std::nullopt;
  }
  if (use.count != 1 || use.position >= node.inputs.size()) {
    return std::nullopt;
  }
  if (op == "Loop" && has_subgraphs(1) &&
      body_only_appends(*node.attributes[0].graph, use.position)) {
    return use.position - first_carried_input;
  }
  const bool appends = op == "SequenceInsert" && (node.inputs.size() < 3 || node.inputs[2].empty());
  return use.position == 0 && (appends || op == "Identity") ? std::optional<size_t>(0)
                                                            : std::nullopt;
}

}  // namespace ulna::onnx
