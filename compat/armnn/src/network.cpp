#include "network.hpp"

#include "model_writer.hpp"

namespace ulna::compat {

Layer* Network::add(const char* name, size_t input_count, size_t output_count,
                    LayerDefinition definition,
                    const std::vector<const armnn::ConstTensor*>& constants) {
  if (parsed_) {
    not_covered("adding a layer to a network that a parser has made");
  }
  std::vector<std::optional<Constant>> copies(constants.size());
  for (size_t i = 0; i < constants.size(); ++i) {
    if (constants[i] != nullptr) {
      translating_errors<armnn::InvalidArgumentException>(
          [&] { copies[i].emplace(*constants[i]); });
    }
  }
  Layer& layer = layers_.emplace_back(name != nullptr ? name : "", input_count, output_count);
  layer.definition = std::move(definition);
  layer.constants = std::move(copies);
  return &layer;
}

BoundModel Network::to_model(bool with_probes) const {
  return parsed_ ? *parsed_ : write_model(layers_, with_probes);
}

std::vector<std::string> Network::layer_labels() const {
  std::vector<std::string> labels;
  for (const Layer& layer : layers_) {
    labels.push_back(layer.label());
  }
  if (parsed_) {
    for (const auto& [name, slot] : parsed_->probes) {
      labels.push_back(name);
    }
  }
  return labels;
}

Layer* add_layer(armnn::INetwork* network, const char* name, size_t input_count,
                 const std::function<Value(const Site&)>& definition,
                 const std::vector<const armnn::ConstTensor*>& constants) {
  const auto with_one_result = [definition](const Site& site) { return Values{definition(site)}; };
  return network_of(network).add(name, input_count, 1, with_one_result, constants);
}

Layer* add_operator(armnn::INetwork* network, const char* name, size_t input_count,
                    const char* op) {
  return add_layer(network, name, input_count,
                   [op](const Site& site) { return site.op(op, site.inputs()); });
}

}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

INetwork* INetwork::CreateRaw(const NetworkOptions&) { return new Network(); }

INetworkPtr INetwork::Create(const NetworkOptions& options) {
  return {CreateRaw(options), Destroy};
}

void INetwork::Destroy(INetwork* network) { delete static_cast<Network*>(network); }

Status INetwork::PrintGraph() {
  for (const std::string& label : network_of(this).layer_labels()) {
    ARMNN_LOG(info) << label;
  }
  return Status::Success;
}

IConnectableLayer* INetwork::AddInputLayer(LayerBindingId id, const char* name) {
  Layer* layer = network_of(this).add(name, 0, 1, nullptr);
  layer->binding = id;
  return layer;
}

IConnectableLayer* INetwork::AddOutputLayer(LayerBindingId id, const char* name) {
  Layer* layer = network_of(this).add(name, 1, 0, nullptr);
  layer->binding = id;
  return layer;
}

IConnectableLayer* INetwork::AddConstantLayer(const ConstTensor& tensor, const char* name) {
  return add_layer(this, name, 0, [](const Site& site) { return site.operands[0]; }, {&tensor});
}

}  // namespace armnn
