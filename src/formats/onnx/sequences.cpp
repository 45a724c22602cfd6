#include "formats/onnx/sequences.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "formats/onnx/node_order.hpp"

namespace ulna::onnx {
namespace {

constexpr std::string_view merged_operators[] = {
    "SequenceConstruct+ConcatFromSequence",
    "SequenceConstruct+SequenceAt",
    "SplitToSequence+SequenceAt",
};

/// Each reader gets a copy of the maker's inputs, so this keeps the work in step with the file.
constexpr size_t longest_sequence = 1024;

bool makes_sequence(const NodeProto& node) {
  const size_t most_attributes = node.op_type == "SplitToSequence" ? 2 : 0;
  return (node.op_type == "SequenceConstruct" || node.op_type == "SplitToSequence") &&
         node.domain.empty() && node.outputs.size() == 1 &&
         node.inputs.size() <= longest_sequence && node.attributes.size() <= most_attributes;
}

void merge(const NodeProto& maker, NodeProto& reader) {
  const std::string wanted = std::string(maker.op_type).append("+").append(reader.op_type);
  const auto* name = std::find(std::begin(merged_operators), std::end(merged_operators), wanted);
  if (name != std::end(merged_operators) && reader.domain.empty()) {
    reader.op_type = *name;
    reader.inputs.erase(reader.inputs.begin());
    reader.inputs.insert(reader.inputs.end(), maker.inputs.begin(), maker.inputs.end());
    for (const AttributeProto& attribute : maker.attributes) {
      reader.attributes.push_back(attribute);
    }
  }
}

}  // namespace

void merge_sequences(std::vector<NodeProto>& nodes, const Names& outputs) {
  std::unordered_map<std::string_view, const NodeProto*> makers;
  for (NodeProto& node : nodes) {
    if (makes_sequence(node)) {
      makers[node.outputs[0]] = &node;
    } else if (!node.inputs.empty() && makers.contains(node.inputs[0])) {
      merge(*makers[node.inputs[0]], node);
    }
  }
  if (makers.empty()) {
    return;
  }
  // A maker that is still read stays.
  std::unordered_set<std::string_view> read(outputs.begin(), outputs.end());
  for (const NodeProto& node : nodes) {
    const Names names = names_read(node);
    read.insert(names.begin(), names.end());
  }
  std::erase_if(nodes, [&](const NodeProto& node) {
    return makes_sequence(node) && !read.contains(node.outputs[0]);
  });
}

}  // namespace ulna::onnx
