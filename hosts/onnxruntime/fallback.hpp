#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <ulna/onnx_graph.hpp>

#include "hosts/onnxruntime/host.hpp"

namespace ulna::ort {

/// Runs a group of nodes in a session of the host's own, for the runs that Ulna refuses.
///
/// Nodes are claimed before their shapes and values are known, and the host cannot take them back.
/// Here their constants are inputs too, so no weight is copied.
class Fallback {
 public:
  /// `input_names` are those of the fused node, and empty where one is absent. `context` gives
  /// their types.
  Fallback(const Host& host, const OnnxGraph& graph, std::span<const std::string> input_names,
           const OrtKernelContext* context, int threads);

  /// Safe from many threads.
  void run(OrtKernelContext* context) const;

 private:
  void copy_to_output(const OrtValue* result, OrtKernelContext* context, size_t index) const;

  Host host_;
  /// They point into the arguments of the constructor, which must stay.
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  std::vector<size_t> input_positions_;
  std::shared_ptr<OrtSession> session_;
};

}  // namespace ulna::ort
