#pragma once

#include "bound_model.hpp"
#include "layer_graph.hpp"

namespace ulna::compat {

/// The application's layers, or a model that a parser has read.
class Network final : public armnn::INetwork {
 public:
  Network() = default;
  /// Its layers are its inputs, one PreCompiled layer, and its outputs.
  explicit Network(BoundModel model);

  /// Null constants are absent operands.
  Layer* add(LayerKind kind, const char* name, size_t input_count, size_t output_count,
             LayerDefinition definition,
             const std::vector<const armnn::ConstTensor*>& constants = {});

  Layers layers;
  std::optional<BoundModel> parsed;
};

inline Network& network_of(armnn::INetwork* network) { return *static_cast<Network*>(network); }

inline const Network& network_of(const armnn::INetwork& network) {
  return static_cast<const Network&>(network);
}

/// Connects a new Constant layer to the slot.
void feed_constant(armnn::INetwork& network, const armnn::ConstTensor& tensor,
                   armnn::IInputSlot& slot);

/// Adds a layer with one result.
Layer* add_layer(armnn::INetwork* network, LayerKind kind, const char* name, size_t input_count,
                 const std::function<Value(const Site& site)>& definition,
                 const std::vector<const armnn::ConstTensor*>& constants = {});

/// Adds a layer that is one ONNX operator on its inputs.
Layer* add_operator(armnn::INetwork* network, LayerKind kind, const char* name, size_t input_count,
                    const char* op);

}  // namespace ulna::compat
