#pragma once

#include <mutex>

#include "bound_model.hpp"
#include "layer_graph.hpp"

namespace ulna::compat {

/// The application's layers, or a model that a parser has read.
class Network final : public armnn::INetwork {
 public:
  Network() = default;
  /// Its `layers` are its inputs, one PreCompiled layer, and its outputs. `read_again` gives its
  /// file.
  Network(BoundModel model, std::function<std::string()> read_again);

  /// Null constants are absent operands.
  Layer* add(LayerKind kind, const char* name, size_t input_count, size_t output_count,
             LayerDefinition definition,
             const std::vector<const armnn::ConstTensor*>& constants = {});

  /// A parsed model's operators as layers, which are made when first wanted. Null if that cannot be
  /// done, and `reason` then says why. For any other network, its `layers`.
  const Layers* detailed_layers(std::string& reason) const;

  Layers layers;
  std::optional<BoundModel> parsed;

 private:
  std::function<std::string()> read_again_;
  mutable std::once_flag is_detailed_;
  mutable std::optional<Layers> detailed_;
  mutable std::string obstacle_;
};

inline Network& network_of(armnn::INetwork* network) { return *static_cast<Network*>(network); }

inline const Network& network_of(const armnn::INetwork& network) {
  return static_cast<const Network&>(network);
}

armnn::IOutputSlot& add_input(armnn::INetwork& network, const Port& port);
void add_output(armnn::INetwork& network, const Port& port, armnn::IOutputSlot& source);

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
