#pragma once

#include <memory>
#include <string>
#include <vector>

#include <armnn/Descriptors.hpp>

namespace armnn {

/// LSTMs are not offered to a backend, so these are never given.
struct LstmInputParamsInfo;
struct QuantizedLstmInputParamsInfo;

class ILayerSupport {
 public:
  /// `infos` are those of the inputs and then the outputs. But a layer with weights has its input,
  /// its output, and then the weights and the bias, and a DetectionPostProcess its anchors third.
  virtual bool IsLayerSupported(
      const LayerType& /*type*/, const std::vector<TensorInfo>& /*infos*/,
      const BaseDescriptor& /*descriptor*/, const Optional<LstmInputParamsInfo>& = EmptyOptional(),
      const Optional<QuantizedLstmInputParamsInfo>& = EmptyOptional(),
      Optional<std::string&> reasonIfUnsupported = EmptyOptional()) const {
    if (reasonIfUnsupported) {
      reasonIfUnsupported.value() = "it has no such layer";
    }
    return false;
  }

 protected:
  virtual ~ILayerSupport() = default;
};

using ILayerSupportSharedPtr = std::shared_ptr<ILayerSupport>;

}  // namespace armnn
