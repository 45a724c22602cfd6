#include "hosts/onnxruntime/provider.hpp"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ulna/graph_builder.hpp>

#include "hosts/onnxruntime/claims.hpp"
#include "hosts/onnxruntime/fused_node.hpp"

namespace ulna::ort {
namespace {

/// The real models are loaded only at their first run, which is too late to hear of a bad option.
void try_options(const Runtime& runtime, const SessionOptions& options) {
  runtime.load(GraphBuilder::from_onnx({.inputs = {{"x"}}, .outputs = {{"x"}}}), options);
}

bool reads_outer_scope(const Host& host, const OrtGraph* graph) {
  for (const OrtNode* node : nodes_of(host, graph)) {
    for (const OrtValueInfo* input : inputs_of(host, node)) {
      if (input != nullptr && host.get(ValueInfo_IsFromOuterScope, input)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Provider::Provider(const Host& host, const OrtLogger* logger, Runtime runtime,
                   SessionOptions options)
    : OrtEp{},
      host_(host),
      logger_(logger),
      runtime_(std::move(runtime)),
      options_(std::move(options)) {
  ort_version_supported = api_version;
  GetName = [](const OrtEp*) { return provider_name; };
  GetCapability = claim;
  Compile = compile;
  ReleaseNodeComputeInfos = release;
  try_options(runtime_, options_);
}

bool Provider::may_claim_in(const OrtGraph* graph) const {
  const OrtNode* parent = host_.get(Graph_GetParentNode, graph);
  if (!host_.is_at_least(24, 4)) {
    // These number the fused nodes anew at each offer, and then refuse two of one number. So Ulna
    // takes up only one offer, and waits for the main graph. 1.23 does not tell of a parent.
    return !has_compiled_ && parent == nullptr && !reads_outer_scope(host_, graph);
  }
  // Other operators, such as SequenceMap, are expanded later, which a fused node does not survive.
  const std::string op = parent == nullptr ? "" : op_of(host_, parent);
  return op.empty() || op == "If" || op == "Loop" || op == "Scan";
}

OrtStatus* Provider::claim(OrtEp* ep, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) {
  const auto& self = *static_cast<Provider*>(ep);
  return self.host_.guard([&] {
    if (!self.may_claim_in(graph)) {
      return;
    }
    for (const HostNodes& group : claim_nodes(self.host_, graph, self.logger_)) {
      // Without options, the host keeps the constants and passes them to each run.
      self.host_.call(EpGraphSupportInfo_AddNodesToFuse, claims, group.data(), group.size(),
                      nullptr);
    }
  });
}

OrtStatus* Provider::compile(OrtEp* ep, const OrtGraph** groups, const OrtNode** fused_nodes,
                             size_t count, OrtNodeComputeInfo** compiled, OrtNode**) {
  auto& self = *static_cast<Provider*>(ep);
  self.has_compiled_ = true;
  return self.host_.guard([&] {
    std::vector<std::unique_ptr<FusedNode>> nodes(count);
    for (size_t i = 0; i < count; ++i) {
      nodes[i] = std::make_unique<FusedNode>(self.host_, groups[i], fused_nodes[i], self.runtime_,
                                             self.options_);
    }
    for (size_t i = 0; i < count; ++i) {
      compiled[i] = nodes[i].release();
    }
  });
}

void Provider::release(OrtEp*, OrtNodeComputeInfo** compiled, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    delete static_cast<FusedNode*>(compiled[i]);
  }
}

}  // namespace ulna::ort
