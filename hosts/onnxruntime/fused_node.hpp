#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <ulna/onnx_graph.hpp>
#include <ulna/runtime.hpp>

#include "hosts/onnxruntime/host.hpp"

namespace ulna::ort {

/// A group of nodes that the host runs as one, by calling a session of Ulna's.
///
/// The tensors of the graph that the host compiles are gone afterwards. But each run is given the
/// constants among its inputs, and those live as long as the host's session. So the model is built
/// at the first run, where it can borrow them.
class FusedNode : public OrtNodeComputeInfo {
 public:
  /// `group` has the nodes, and `fused` the order of the inputs and outputs.
  FusedNode(const Host& host, const OrtGraph* group, const OrtNode* fused, Runtime runtime,
            SessionOptions options);

 private:
  Session& load_once(const OrtKernelContext* context);
  void run(OrtKernelContext* context);
  void* make_output(OrtKernelContext* context, size_t index, const TensorType& type) const;

  Host host_;
  Runtime runtime_;
  SessionOptions options_;
  /// Its initialisers have only their names until the first run.
  OnnxGraph graph_;
  /// Where its inputs and its initialisers are among the fused node's inputs.
  std::vector<size_t> input_positions_;
  std::vector<size_t> initializer_positions_;

  std::mutex loading_;
  std::optional<Session> session_;
};

}  // namespace ulna::ort
