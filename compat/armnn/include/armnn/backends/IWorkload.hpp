#pragma once

#include <string>

#include <armnn/backends/WorkloadInfo.hpp>

namespace armnn {

/// A layer, made ready to run on its tensors. A network runs one workload at a time.
class IWorkload {
 public:
  virtual ~IWorkload() = default;

  /// Once the lifetimes of all tensors are known. The managed ones have no memory yet.
  virtual void PostAllocationConfigure() = 0;
  virtual void Execute() const = 0;
  virtual const std::string& GetName() const = 0;
  virtual Optional<MemoryRequirements> GetMemoryRequirements() { return EmptyOptional(); }
};

}  // namespace armnn
