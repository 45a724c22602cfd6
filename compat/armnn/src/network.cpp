#include "network.hpp"

#include <filesystem>

#include "parsed_layers.hpp"

namespace ulna::compat {

Network::Network(BoundModel model, std::function<std::string()> read_again)
    : read_again_(std::move(read_again)) {
  const armnn::PreCompiledDescriptor slots(model.inputs.size(), model.outputs.size());
  Layer& whole = *add({armnn::LayerType::PreCompiled, slots}, "model", slots.m_NumInputSlots,
                      slots.m_NumOutputSlots, nullptr);
  for (InputSlot& slot : whole.inputs) {
    add_input(*this, model.inputs[slot.index]).Connect(slot);
  }
  for (OutputSlot& slot : whole.outputs) {
    slot.SetTensorInfo(model.outputs[slot.index].info);
    add_output(*this, model.outputs[slot.index], slot);
  }
  parsed = std::move(model);
}

Layer* Network::add(LayerKind kind, const char* name, size_t input_count, size_t output_count,
                    LayerDefinition definition,
                    const std::vector<const armnn::ConstTensor*>& constants) {
  if (parsed) {
    not_covered("adding a layer to a network that a parser has made");
  }
  std::vector<Constant> copies(constants.size());
  for (size_t i = 0; i < constants.size(); ++i) {
    if (constants[i] != nullptr) {
      copies[i] = std::make_shared<armnn::ScopedTensorHandle>(*constants[i]);
    }
  }
  Layer& layer =
      layers.emplace_back(std::move(kind), name != nullptr ? name : "", input_count, output_count);
  layer.definition = std::move(definition);
  layer.constants = std::move(copies);
  return &layer;
}

const Layers* Network::detailed_layers(std::string& reason) const {
  if (!parsed) {
    return &layers;
  }
  std::call_once(is_detailed_, [&] {
    try {
      ModelOptions options;
      if (const std::vector<std::string> files = parsed->model.files(); !files.empty()) {
        options.external_data_dir = std::filesystem::path(files[0]).parent_path();
      }
      detailed_.emplace(layers_of(read_again_(), *parsed, options));
    } catch (const std::exception& error) {
      obstacle_ = error.what();
    }
  });
  reason = obstacle_;
  return detailed_ ? &*detailed_ : nullptr;
}

armnn::IOutputSlot& add_input(armnn::INetwork& network, const Port& port) {
  armnn::IOutputSlot& slot = network.AddInputLayer(port.id, port.name.c_str())->GetOutputSlot(0);
  slot.SetTensorInfo(port.info);
  return slot;
}

void add_output(armnn::INetwork& network, const Port& port, armnn::IOutputSlot& source) {
  source.Connect(network.AddOutputLayer(port.id, port.name.c_str())->GetInputSlot(0));
}

void feed_constant(armnn::INetwork& network, const armnn::ConstTensor& tensor,
                   armnn::IInputSlot& slot) {
  armnn::IOutputSlot& source = network.AddConstantLayer(tensor)->GetOutputSlot(0);
  source.SetTensorInfo(tensor.GetInfo());
  source.Connect(slot);
}

Layer* add_layer(armnn::INetwork* network, LayerKind kind, const char* name, size_t input_count,
                 const std::function<Value(const Site&)>& definition,
                 const std::vector<const armnn::ConstTensor*>& constants) {
  const auto with_one_result = [definition](const Site& site) { return Values{definition(site)}; };
  return network_of(network).add(std::move(kind), name, input_count, 1, with_one_result, constants);
}

Layer* add_operator(armnn::INetwork* network, LayerKind kind, const char* name, size_t input_count,
                    const char* op) {
  return add_layer(network, std::move(kind), name, input_count,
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
  const Network& network = network_of(this);
  for (const Layer& layer : network.layers) {
    ARMNN_LOG(info) << layer.label() << ':' << GetLayerTypeAsCString(layer.GetType());
  }
  if (network.parsed) {
    for (const auto& [name, slot] : network.parsed->probes) {
      ARMNN_LOG(info) << name;
    }
  }
  return Status::Success;
}

void INetwork::ExecuteStrategy(IStrategy& strategy) const {
  std::string reason;
  const Layers* detailed = network_of(*this).detailed_layers(reason);
  show_layers(detailed != nullptr ? *detailed : network_of(*this).layers, strategy);
}

IConnectableLayer* INetwork::AddInputLayer(LayerBindingId id, const char* name) {
  Layer* layer = network_of(this).add(LayerType::Input, name, 0, 1, nullptr);
  layer->binding = id;
  return layer;
}

IConnectableLayer* INetwork::AddOutputLayer(LayerBindingId id, const char* name) {
  Layer* layer = network_of(this).add(LayerType::Output, name, 1, 0, nullptr);
  layer->binding = id;
  return layer;
}

IConnectableLayer* INetwork::AddConstantLayer(const ConstTensor& tensor, const char* name) {
  return add_layer(this, LayerType::Constant, name, 0,
                   [](const Site& site) { return site.operands[0]; }, {&tensor});
}

}  // namespace armnn
