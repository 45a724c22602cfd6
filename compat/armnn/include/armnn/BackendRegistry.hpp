#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include <armnn/BackendId.hpp>

namespace armnn {

class IBackendInternal;

/// The backends that are linked into the program. A runtime has those that were here when it was
/// made. It is safe from many threads.
class BackendRegistry {
 public:
  using PointerType = std::unique_ptr<IBackendInternal>;
  using FactoryFunction = std::function<PointerType()>;

  struct StaticRegistryInitializer {
    StaticRegistryInitializer(BackendRegistry& registry, const BackendId& id,
                              const FactoryFunction& factory) {
      registry.Register(id, factory);
    }
  };

  /// Throws if the id is taken, as those of Ulna's own three are.
  void Register(const BackendId& id, const FactoryFunction& factory);
  void Deregister(const BackendId& id);

  BackendIdSet GetBackendIds() const;
  bool IsBackendRegistered(const BackendId& id) const { return GetBackendIds().count(id) > 0; }
  size_t Size() const { return GetBackendIds().size(); }
  FactoryFunction GetFactory(const BackendId& id) const;

 private:
  mutable std::mutex mutex_;
  std::map<BackendId, FactoryFunction> factories_;
};

BackendRegistry& BackendRegistryInstance();

}  // namespace armnn
