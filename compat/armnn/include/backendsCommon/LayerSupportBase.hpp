#pragma once

#include <armnn/backends/ILayerSupport.hpp>

namespace armnn {

/// Supports no layer.
class LayerSupportBase : public ILayerSupport {};

}  // namespace armnn
