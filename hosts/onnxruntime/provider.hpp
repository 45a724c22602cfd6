#pragma once

#include <optional>

#include <ulna/runtime.hpp>

#include "hosts/onnxruntime/host.hpp"

namespace ulna::ort {

constexpr const char* provider_name = "UlnaExecutionProvider";

/// Ulna's side of one of the host's sessions. The host offers it each graph, and then has it
/// compile the groups of nodes that it claimed.
class Provider : public OrtEp {
 public:
  /// Throws if the runtime does not accept the options.
  Provider(const Host& host, const OrtLogger* logger, Runtime runtime, SessionOptions options);

 private:
  static OrtStatus* claim(OrtEp* ep, const OrtGraph* graph, OrtEpGraphSupportInfo* claims);
  static OrtStatus* compile(OrtEp* ep, const OrtGraph** groups, const OrtNode** fused_nodes,
                            size_t count, OrtNodeComputeInfo** compiled, OrtNode** context_nodes);
  static void release(OrtEp* ep, OrtNodeComputeInfo** compiled, size_t count);

  bool may_claim_in(const OrtGraph* graph);
  bool file_has_sequence_map(const OrtGraph* graph);

  Host host_;
  const OrtLogger* logger_;
  Runtime runtime_;
  SessionOptions options_;
  bool has_compiled_ = false;
  std::optional<bool> file_has_sequence_map_;
};

}  // namespace ulna::ort
