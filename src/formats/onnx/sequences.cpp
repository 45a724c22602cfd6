#include "formats/onnx/sequences.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "formats/onnx/node_order.hpp"

namespace ulna::onnx {
namespace {

constexpr std::string_view merged_operators[] = {
    "SequenceConstruct+ConcatFromSequence",
    "SequenceConstruct+SequenceAt",
    "SplitToSequence+SequenceAt",
};

constexpr std::string_view sequence_makers[] = {
    "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert", "SplitToSequence"};

/// Their first input may be a sequence.
constexpr std::string_view sequence_readers[] = {
    "ConcatFromSequence", "Identity",      "OptionalGetElement", "OptionalHasElement",
    "SequenceAt",         "SequenceErase", "SequenceInsert",     "SequenceLength"};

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

bool SequenceFlow::gives_sequence(size_t output) const {
  if (!subgraphs_.empty()) {
    return std::ranges::binary_search(subgraphs_[0],
                                      output + (op_ == "Loop" ? first_carried_result : 0));
  }
  if (op_ == "Identity" || op_ == "OptionalGetElement") {
    return output == 0 && !inputs_.empty();
  }
  return output == 0 && std::ranges::count(sequence_makers, op_) > 0;
}

std::string SequenceFlow::refusal() const {
  if (op_ == "Loop" && subgraphs_.size() == 1) {
    const auto is_carried = [](size_t input, size_t result) {
      return input >= first_carried_input &&
             input - first_carried_input + first_carried_result == result;
    };
    return std::ranges::equal(inputs_, subgraphs_[0], is_carried)
               ? ""
               : "its body must give a sequence for each that it carries, and no other";
  }
  if (op_ == "If" && subgraphs_.size() == 2 && subgraphs_[0] != subgraphs_[1]) {
    return "one branch gives a sequence where the other gives a tensor";
  }
  for (const size_t input : inputs_) {
    if (input > 0 || std::ranges::count(sequence_readers, op_) == 0) {
      return format("input {} is a sequence, but must be a tensor", input);
    }
  }
  const bool gives_any = !subgraphs_.empty() && !subgraphs_[0].empty();
  return gives_any && op_ != "If" ? "its subgraph gives a sequence, but must give tensors" : "";
}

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
