#include "backends/backend.hpp"

namespace ulna {

SubgraphAnswer Backend::optimize(const Subgraph& subgraph, const CompileContext&) const {
  SubgraphAnswer answer;
  answer.untouched.assign(subgraph.nodes.begin(), subgraph.nodes.end());
  return answer;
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

}  // namespace ulna
