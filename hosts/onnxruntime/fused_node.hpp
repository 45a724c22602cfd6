#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <ulna/onnx_graph.hpp>
#include <ulna/runtime.hpp>

#include "hosts/onnxruntime/fallback.hpp"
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
  FusedNode(const Host& host, const OrtGraph* group, const OrtNode* fused, const OrtLogger* logger,
            Runtime runtime, SessionOptions options);

 private:
  Session& load_once(const OrtKernelContext* context);
  void run(OrtKernelContext* context);
  void run_in_ulna(OrtKernelContext* context);
  /// Whether the host could do what Ulna has refused.
  bool run_in_host(OrtKernelContext* context, const Error& refusal);
  void* make_output(OrtKernelContext* context, size_t index, const TensorType& type) const;

  Host host_;
  const OrtLogger* logger_;
  Runtime runtime_;
  SessionOptions options_;
  /// Its initialisers have only their names until the first run.
  OnnxGraph graph_;
  /// Of the fused node, which has both kinds.
  std::vector<std::string> input_names_;
  /// Where its inputs and its initialisers are among the fused node's inputs.
  std::vector<size_t> input_positions_;
  std::vector<size_t> initializer_positions_;

  std::mutex loading_;
  std::optional<Session> session_;
  std::optional<Fallback> fallback_;
  std::atomic_flag has_warned_;
};

}  // namespace ulna::ort
