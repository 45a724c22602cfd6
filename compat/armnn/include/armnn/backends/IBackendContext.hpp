#pragma once

#include <armnn/IRuntime.hpp>

namespace armnn {

/// Lives as long as a runtime, and is told of all its networks. As in Arm NN, only
/// `BeforeUnloadNetwork` can refuse.
class IBackendContext {
 public:
  virtual ~IBackendContext() = default;

  virtual bool BeforeLoadNetwork(NetworkId id) = 0;
  virtual bool AfterLoadNetwork(NetworkId id) = 0;
  virtual bool BeforeUnloadNetwork(NetworkId id) = 0;
  virtual bool AfterUnloadNetwork(NetworkId id) = 0;
  virtual bool AfterEnqueueWorkload(NetworkId id) = 0;

 protected:
  explicit IBackendContext(const IRuntime::CreationOptions&) {}
};

}  // namespace armnn
