#pragma once

#include <memory>
#include <string>

#include <armnn/backends/ITensorHandle.hpp>

namespace armnn {

class ITensorHandleFactory {
 public:
  using FactoryId = std::string;

  virtual ~ITensorHandleFactory() = default;

  virtual const FactoryId& GetId() const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const = 0;
  /// A handle that is not managed is one that memory is imported into.
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                            bool /*isManaged*/) const {
    return CreateTensorHandle(info);
  }

  // Ulna calls none of the rest. They are here since every factory for Arm NN overrides them.
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                            DataLayout layout) const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout,
                                                            bool isManaged) const {
    return CreateTensorHandle(info, isManaged);
  }
  virtual bool SupportsSubTensors() const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(
      ITensorHandle& parent, const TensorShape& shape, const unsigned int* origin) const = 0;
  virtual MemorySourceFlags GetExportFlags() const { return 0; }
  virtual MemorySourceFlags GetImportFlags() const { return 0; }
};

}  // namespace armnn
