#include <armnn/BackendRegistry.hpp>
#include <armnn/TypesUtils.hpp>

#include "errors.hpp"

namespace armnn {

using namespace ulna::compat;

void BackendRegistry::Register(const BackendId& id, const FactoryFunction& factory) {
  if (id.Get().empty() || !factory) {
    throw InvalidArgumentException("a backend needs an id and a factory");
  }
  const std::lock_guard lock(mutex_);
  if (ParseComputeDevice(id.Get().c_str()) != Compute::Undefined ||
      !factories_.emplace(id, factory).second) {
    raise<InvalidArgumentException>("there is a backend {} already", id.Get());
  }
}

void BackendRegistry::Deregister(const BackendId& id) {
  const std::lock_guard lock(mutex_);
  factories_.erase(id);
}

BackendIdSet BackendRegistry::GetBackendIds() const {
  const std::lock_guard lock(mutex_);
  BackendIdSet ids;
  for (const auto& [id, factory] : factories_) {
    ids.insert(id);
  }
  return ids;
}

BackendRegistry::FactoryFunction BackendRegistry::GetFactory(const BackendId& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = factories_.find(id);
  if (found == factories_.end()) {
    raise<InvalidArgumentException>("no backend {} is registered", id.Get());
  }
  return found->second;
}

/// Arm NN's registry is the process's, not a runtime's.
BackendRegistry& BackendRegistryInstance() {
  static BackendRegistry registry;
  return registry;
}

}  // namespace armnn
