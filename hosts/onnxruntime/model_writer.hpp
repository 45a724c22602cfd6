#pragma once

#include <span>
#include <string>

#include <ulna/onnx_graph.hpp>

namespace ulna::ort {

struct TypedName {
  std::string name;
  /// In TensorProto.DataType.
  int element_code;
};

/// An ONNX file of the graph's nodes and outputs. It has these inputs, of any shape, in place of
/// the graph's inputs and initialisers.
std::string write_model(const OnnxGraph& graph, std::span<const TypedName> inputs);

}  // namespace ulna::ort
