#pragma once

#include "formats/onnx/proto.hpp"

namespace ulna::onnx {

/// Its inputs, and what its subgraphs read from outside.
Names names_read(const NodeProto& node);

/// Puts each node after those whose outputs it reads, as ONNX demands but not every writer does.
/// Nodes that are in order stay as they are. Refuses a cycle.
void sort_nodes(std::vector<NodeProto>& nodes);

/// The names that a graph, or one nested in it, reads but does not define.
Names outer_names(const GraphProto& graph);

}  // namespace ulna::onnx
