#pragma once

#include <vector>

#include <armnn/Descriptors.hpp>

namespace armnn {

class IConnectableLayer;

/// Is shown a network's layers: the inputs, then each layer after those that it reads, and then the
/// outputs.
class IStrategy {
 public:
  /// The descriptor is of the layer's type. `id` is the binding of an input or output.
  virtual void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& descriptor,
                               const std::vector<ConstTensor>& constants, const char* name,
                               LayerBindingId id = 0) = 0;
  /// After the last layer.
  virtual void FinishStrategy() {}

 protected:
  virtual ~IStrategy() = default;
};

}  // namespace armnn
