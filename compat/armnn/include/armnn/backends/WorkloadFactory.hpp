#pragma once

#include <memory>

#include <armnn/INetwork.hpp>
#include <armnn/backends/Workload.hpp>

namespace armnn {

class IWorkloadFactory {
 public:
  virtual ~IWorkloadFactory() = default;

  /// Asks a backend of the registry. With a type, it asks as if the layer's floats had that.
  static bool IsLayerSupported(const BackendId& backend, const IConnectableLayer& layer,
                               const Optional<DataType>& type, std::string& reasonIfUnsupported);

  virtual const BackendId& GetBackendId() const = 0;

  /// The descriptor is of the layer's type. Null makes `LoadNetwork` fail.
  virtual std::unique_ptr<IWorkload> CreateWorkload(LayerType type,
                                                    const QueueDescriptor& descriptor,
                                                    const WorkloadInfo& info) const = 0;
  virtual void AfterWorkloadsCreated() {}

  // The rest is for a backend that prefers no ITensorHandleFactory, and means what it does there.
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                            bool isManaged = true) const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout,
                                                            bool isManaged = true) const {
    return CreateTensorHandle(info, isManaged);
  }
  virtual bool SupportsSubTensors() const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(
      ITensorHandle& parent, const TensorShape& shape, const unsigned int* origin) const = 0;
};

}  // namespace armnn
