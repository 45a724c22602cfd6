#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/onnx/proto.hpp"

// A program has only tensors, so a sequence takes two slots, side by side wherever it is passed:
// its elements end to end, and a table of their shapes (see operators/sequence.hpp). If and Loop
// then hand it on as they do any tensors.

namespace ulna::onnx {

/// Ascending positions among the inputs or outputs of a node or graph, as the file counts them.
using Positions = std::vector<size_t>;

/// A Loop's count and condition come before what it carries. Its body gives a condition first.
constexpr size_t first_carried_input = 2;
constexpr size_t first_carried_result = 1;

/// Follows sequences through one node.
class SequenceFlow {
 public:
  /// `inputs` are the node's sequences.
  SequenceFlow(std::string_view op, const Positions& inputs) : op_(op), inputs_(inputs) {}

  /// Which inputs of the node's subgraph are sequences.
  Positions body_inputs() const { return op_ == "Loop" ? inputs_ : Positions(); }
  /// Notes which outputs of a subgraph are.
  void add_subgraph(Positions outputs) { subgraphs_.push_back(std::move(outputs)); }

  bool gives_sequence(size_t output) const;
  /// Empty unless the node has a sequence where it needs a tensor.
  std::string refusal() const;

 private:
  std::string_view op_;
  Positions inputs_;
  std::vector<Positions> subgraphs_;
};

/// Exporters use sequences mostly to split or join tensors at once, which needs no copy in between.
/// This merges the node that makes such a sequence into each node that reads it, as an operator
/// named "Maker+Reader". That has the attributes of both, and the reader's other inputs followed by
/// the maker's. `outputs` are the names that are read after the nodes.
void merge_sequences(std::vector<NodeProto>& nodes, const Names& outputs);

}  // namespace ulna::onnx
