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
  /// As in Arm NN, these two are for the backend's own use.
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                            DataLayout) const {
    return CreateTensorHandle(info);
  }
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout,
                                                            bool isManaged) const {
    return CreateTensorHandle(info, isManaged);
  }

  /// If so, a Concat's inputs and a Splitter's outputs are parts of the whole, unless one is null.
  virtual bool SupportsSubTensors() const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(
      ITensorHandle& parent, const TensorShape& shape, const unsigned int* origin) const = 0;

  /// The first factory with `Malloc` makes the handles that are exported, or imported.
  virtual MemorySourceFlags GetExportFlags() const { return 0; }
  virtual MemorySourceFlags GetImportFlags() const { return 0; }
};

}  // namespace armnn
