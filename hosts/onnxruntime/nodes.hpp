#pragma once

#include <string>
#include <vector>

#include <ulna/model.hpp>
#include <ulna/onnx_graph.hpp>

#include "hosts/onnxruntime/host.hpp"

// The host's nodes, as those of an OnnxGraph.

namespace ulna::ort {

using HostNodes = std::vector<const OrtNode*>;
/// An optional one that is absent is null.
using HostValues = std::vector<const OrtValueInfo*>;

/// Each comes after those that it reads.
HostNodes nodes_of(const Host& host, const OrtGraph* graph);

HostValues inputs_of(const Host& host, const OrtNode* node);
HostValues outputs_of(const Host& host, const OrtNode* node);

/// Its first output's, if it has no name of its own.
std::string name_of(const Host& host, const OrtNode* node);

/// With its domain in front, unless that is ONNX's own.
std::string op_of(const Host& host, const OrtNode* node);

/// Adds the node, but not its operands, and raises the graph's opset to the one that it needs.
void add_node(const Host& host, const OrtNode* node, OnnxGraph& graph);

/// What every graph from the host is built with.
ModelOptions model_options();

/// For `OnnxGraph::owner`, where the caller sees to it that the host's tensors outlive the model.
std::shared_ptr<const void> owned_by_host();

}  // namespace ulna::ort
