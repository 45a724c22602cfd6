#pragma once

#include "bound_model.hpp"
#include "layer.hpp"

namespace ulna::compat {

/// Either the application's layers, or a model that a parser has read.
class Network final : public armnn::INetwork {
 public:
  Network() = default;
  explicit Network(BoundModel parsed) : parsed_(std::move(parsed)) {}

  /// Null constants are absent operands.
  Layer* add(const char* name, size_t input_count, size_t output_count, LayerDefinition definition,
             const std::vector<const armnn::ConstTensor*>& constants = {});

  /// `with_probes` gives each layer's results a node of their own, for the debug callback.
  BoundModel to_model(bool with_probes) const;

  std::vector<std::string> layer_labels() const;

 private:
  std::optional<BoundModel> parsed_;
  std::deque<Layer> layers_;
};

inline Network& network_of(armnn::INetwork* network) { return *static_cast<Network*>(network); }

/// Adds a layer with one result.
Layer* add_layer(armnn::INetwork* network, const char* name, size_t input_count,
                 const std::function<Value(const Site& site)>& definition,
                 const std::vector<const armnn::ConstTensor*>& constants = {});

/// Adds a layer that is one ONNX operator on its inputs.
Layer* add_operator(armnn::INetwork* network, const char* name, size_t input_count, const char* op);

}  // namespace ulna::compat
