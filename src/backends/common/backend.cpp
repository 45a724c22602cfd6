#include "backends/common/backend.hpp"

#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "memory/memory_manager.hpp"
#include "memory/resident_memory.hpp"
#include "platform/host.hpp"

namespace ulna {

Boundary::Boundary(const Subgraph& subgraph) {
  const std::unordered_set<const Node*> inside(subgraph.nodes.begin(), subgraph.nodes.end());
  std::unordered_map<int, int> readers_inside;
  for (const Node* node : subgraph.nodes) {
    for (const Value input : node->inputs) {
      if (input && !input.constant() && ++readers_inside[input.id()] == 1 &&
          !inside.contains(input.producer())) {
        inputs.push_back(input);
      }
    }
  }
  for (const Node* node : subgraph.nodes) {
    for (const Value output : node->outputs) {
      if (subgraph.readers[output.id()] > readers_inside[output.id()]) {
        outputs.push_back(output);
      }
    }
  }
}

SubgraphAnswer Backend::optimize(const Subgraph& subgraph, const CompileContext&) const {
  SubgraphAnswer answer;
  answer.untouched.assign(subgraph.nodes.begin(), subgraph.nodes.end());
  return answer;
}

std::unique_ptr<MemoryManager> Backend::create_memory_manager(
    std::shared_ptr<Allocator> allocator) const {
  return std::make_unique<HostMemoryManager>(std::move(allocator));
}

std::unique_ptr<ResidentMemory> Backend::allocate(const TensorType&) const {
  fail(ErrorKind::internal, "the backend {} keeps no state", info().name);
}

DeviceSpec::DeviceSpec(std::vector<BackendInfo> backends) : backends_(std::move(backends)) {}

const BackendInfo* DeviceSpec::find(std::string_view name) const {
  for (const BackendInfo& backend : backends_) {
    if (backend.name == name) {
      return &backend;
    }
  }
  return nullptr;
}

BackendInfo with_processor_name(BackendInfo info) {
  info.device = processor_name();
  return info;
}

}  // namespace ulna
