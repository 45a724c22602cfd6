#include "layer.hpp"

#include <atomic>

namespace ulna::compat {
namespace {

template <class List>
auto& checked_item(List& list, unsigned int index, const char* kind, const Layer& layer) {
  if (index >= list.size()) {
    raise<armnn::InvalidArgumentException>("'{}' has no {} {}", layer.label(), kind, index);
  }
  return list[index];
}

const armnn::TensorInfo& unset_info() {
  static const armnn::TensorInfo unset;
  return unset;
}

}  // namespace

armnn::IOutputSlot* InputSlot::GetConnection() const { return source; }

armnn::IConnectableLayer& InputSlot::GetOwningIConnectableLayer() const { return owner; }

const armnn::TensorInfo& InputSlot::GetTensorInfo() const {
  if (own_info) {
    return *own_info;
  }
  return source != nullptr ? source->GetTensorInfo() : unset_info();
}

bool InputSlot::IsTensorInfoSet() const { return own_info || (source != nullptr && source->info); }

int OutputSlot::Connect(armnn::IInputSlot& destination) {
  auto& reader = static_cast<InputSlot&>(destination);
  if (reader.source != nullptr) {
    raise<armnn::InvalidArgumentException>("input slot {} of '{}' is connected already",
                                           reader.index, reader.owner.label());
  }
  reader.source = this;
  readers.push_back(&reader);
  return static_cast<int>(readers.size()) - 1;
}

void OutputSlot::Disconnect(armnn::IInputSlot& destination) {
  auto& reader = static_cast<InputSlot&>(destination);
  if (std::erase(readers, &reader) > 0) {
    reader.source = nullptr;
  }
}

armnn::IInputSlot* OutputSlot::GetConnection(unsigned int position) const {
  return checked_item(readers, position, "connection", owner);
}

const armnn::TensorInfo& OutputSlot::GetTensorInfo() const { return info ? *info : unset_info(); }

armnn::IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() const { return owner; }

armnn::LayerGuid OutputSlot::GetOwningLayerGuid() const { return owner.guid; }

Layer::Layer(LayerKind kind, std::string name, size_t input_count, size_t output_count)
    : kind(std::move(kind)), name(std::move(name)), guid(new_guid()) {
  while (inputs.size() < input_count) {
    inputs.emplace_back(*this, inputs.size());
  }
  while (outputs.size() < output_count) {
    outputs.emplace_back(*this, outputs.size());
  }
}

Layer::Layer(const Layer& other)
    : Layer(other.kind, other.name, other.inputs.size(), other.outputs.size()) {
  guid = other.guid;
  constants = other.constants;
  binding = other.binding;
  definition = other.definition;
  backend = other.backend;
  compiled_object = other.compiled_object;
  for (InputSlot& slot : inputs) {
    slot.own_info = other.inputs[slot.index].own_info;
  }
  for (OutputSlot& slot : outputs) {
    slot.info = other.outputs[slot.index].info;
  }
}

InputSlot& Layer::GetInputSlot(unsigned int index) const {
  return checked_item(inputs, index, "input slot", *this);
}

OutputSlot& Layer::GetOutputSlot(unsigned int index) const {
  return checked_item(outputs, index, "output slot", *this);
}

void Layer::ExecuteStrategy(armnn::IStrategy& strategy) const {
  std::vector<armnn::ConstTensor> tensors;
  for (const Constant& constant : constants) {
    if (constant != nullptr) {
      tensors.emplace_back(constant->GetTensorInfo(), constant->Map());
    }
  }
  strategy.ExecuteStrategy(this, GetParameters(), tensors, GetName(), binding.value_or(0));
}

std::string Layer::label() const { return name.empty() ? format("layer {}", guid) : name; }

armnn::LayerGuid new_guid() {
  static std::atomic<armnn::LayerGuid> last = 0;
  return ++last;
}

}  // namespace ulna::compat
