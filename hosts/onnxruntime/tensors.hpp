#pragma once

#include <string>

#include <ulna/onnx_graph.hpp>

#include "hosts/onnxruntime/host.hpp"

// The host's tensors and their types, as Ulna's. One that Ulna cannot hold throws an Error of the
// kind `unsupported`.

namespace ulna::ort {

/// In TensorProto.DataType.
int element_code_of(DataType dtype);

/// Empty for an optional operand that is absent.
std::string name_of(const Host& host, const OrtValueInfo* value);

/// What the host has inferred of a tensor of its graph.
OnnxGraph::Port port_of(const Host& host, const OrtValueInfo* value);

/// These borrow the elements.
TensorView view_of(const Host& host, const OrtValue* value);
OnnxGraph::Initializer initializer_of(const Host& host, std::string name, const OrtValue* value);

}  // namespace ulna::ort
