#include "hosts/onnxruntime/provider.hpp"

#include <cstring>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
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

/// False for a file that cannot be read.
bool file_contains(const char* path, std::string_view word) {
  constexpr size_t block_bytes = 1 << 16;
  std::ifstream file(path, std::ios::binary);
  // It starts with the end of the block before, since the word may lie across two.
  std::string window(word.size() + block_bytes, '\0');
  while (file) {
    window.replace(0, word.size(), window, block_bytes);
    file.read(window.data() + word.size(), block_bytes);
    if (memmem(window.data(), word.size() + file.gcount(), word.data(), word.size()) != nullptr) {
      return true;
    }
  }
  return false;
}

/// Whether the model has no file to look in, and an opset that has SequenceMap.
bool may_hide_sequence_map(const Host& host, const OrtGraph* graph) {
  constexpr int64_t first_opset_with_it = 17;
  if (std::ifstream(host.get(Graph_GetModelPath, graph))) {
    return false;
  }
  const size_t count = host.get(Graph_GetNumOperatorSets, graph);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  host.call(Graph_GetOperatorSets, graph, domains.data(), versions.data(), count);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view domain = domains[i];
    if ((domain.empty() || domain == "ai.onnx") && versions[i] >= first_opset_with_it) {
      return true;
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

/// The host offers the innermost graphs first, and tells only of the node right round each. Later
/// it expands each SequenceMap, which a fused node at any depth inside does not survive. So only
/// the model's file, or its opset, can tell that a body is safe.
bool Provider::file_has_sequence_map(const OrtGraph* graph) {
  if (!file_has_sequence_map_) {
    file_has_sequence_map_ = file_contains(host_.get(Graph_GetModelPath, graph), "SequenceMap");
  }
  return *file_has_sequence_map_;
}

bool Provider::may_claim_in(const OrtGraph* graph) {
  const OrtNode* parent = host_.get(Graph_GetParentNode, graph);
  if (!host_.is_at_least(24, 4)) {
    // These number the fused nodes anew at each offer, and then refuse two of one number. So Ulna
    // takes up only one offer, and waits for the main graph. 1.23 does not tell of a parent.
    return !has_compiled_ && parent == nullptr && !reads_outer_scope(host_, graph) &&
           (host_.is_at_least(24) || !file_has_sequence_map(graph));
  }
  if (parent == nullptr) {
    return true;
  }
  const std::string op = op_of(host_, parent);
  return (op == "If" || op == "Loop" || op == "Scan") && !file_has_sequence_map(graph) &&
         !may_hide_sequence_map(host_, graph);
}

OrtStatus* Provider::claim(OrtEp* ep, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) {
  auto& self = *static_cast<Provider*>(ep);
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
      nodes[i] = std::make_unique<FusedNode>(self.host_, groups[i], fused_nodes[i], self.logger_,
                                             self.runtime_, self.options_);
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
