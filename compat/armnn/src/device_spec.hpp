#pragma once

#include <armnn/IRuntime.hpp>
#include <mutex>

#include <ulna/runtime.hpp>

#include "hosted_backends.hpp"

namespace ulna::compat {

/// A runtime of Ulna's. `Optimize` is given nothing else, and plans with it.
class DeviceSpec final : public armnn::IDeviceSpec {
 public:
  explicit DeviceSpec(const armnn::IRuntime::CreationOptions& options);

  /// Only this, or a preference for another backend than the processor's, loads a GPU's driver.
  const armnn::BackendIdSet& GetSupportedBackends() const override;
  bool is_ulnas(const armnn::BackendId& backend) const;

  const HostedBackends hosted;
  const Runtime runtime;
  const std::vector<armnn::BackendOptions> backend_options;
  const bool profiles_all;
  /// Unlike an address, it is not used again once this is gone.
  const armnn::LayerGuid guid;

 private:
  mutable std::once_flag is_listed_;
  mutable armnn::BackendIdSet backends_;
};

}  // namespace ulna::compat
