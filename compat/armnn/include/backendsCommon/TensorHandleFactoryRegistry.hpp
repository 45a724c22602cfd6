#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <armnn/backends/IMemoryManager.hpp>
#include <armnn/backends/ITensorHandleFactory.hpp>

namespace armnn {

/// Where a backend leaves the factories of its tensors, and the managers of their memory.
class TensorHandleFactoryRegistry {
 public:
  void RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory) {
    factories_.push_back(std::move(factory));
  }
  void RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager) {
    managers_.push_back(std::move(manager));
  }

  /// The first with this id, or null.
  ITensorHandleFactory* GetFactory(const ITensorHandleFactory::FactoryId& id) const {
    for (const auto& factory : factories_) {
      if (factory != nullptr && factory->GetId() == id) {
        return factory.get();
      }
    }
    return nullptr;
  }
  std::vector<std::shared_ptr<IMemoryManager>>& GetMemoryManagers() { return managers_; }

 private:
  std::vector<std::shared_ptr<IMemoryManager>> managers_;
  std::vector<std::unique_ptr<ITensorHandleFactory>> factories_;
};

}  // namespace armnn
