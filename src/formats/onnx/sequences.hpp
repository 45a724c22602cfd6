#pragma once

#include "formats/onnx/proto.hpp"

namespace ulna::onnx {

/// Exporters use sequences mostly to split or join tensors at once, and then of unlike shapes too.
/// This merges the node that makes such a sequence into each node that reads it, as an operator
/// named "Maker+Reader". That has the attributes of both, and the reader's other inputs followed by
/// the maker's. `outputs` are the names that are read after the nodes.
void merge_sequences(std::vector<NodeProto>& nodes, const Names& outputs);

}  // namespace ulna::onnx
