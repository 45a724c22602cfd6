#pragma once

#include <map>
#include <string_view>

#include <ulna/onnx_graph.hpp>

#include "bound_model.hpp"

namespace ulna::compat {

/// An ONNX model's main graph, with whatever follows from its constants worked out.
struct OnnxFile {
  int64_t opset = 0;
  /// Those that depend on an input, in order.
  std::vector<OnnxGraph::Node> nodes;
  /// The constants that they, or the outputs, read.
  std::map<std::string, Tensor> constants;
  /// Of all tensors, but for those whose shapes only a run can tell.
  std::map<std::string, TensorType> types;
};

/// `model` is what the engine has read from the file. Throws for subgraphs and functions.
OnnxFile read_onnx_file(std::string_view file, const BoundModel& model,
                        const ModelOptions& options);

}  // namespace ulna::compat
