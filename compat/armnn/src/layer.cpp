#include "layer.hpp"

#include <atomic>
#include <cstring>

namespace ulna::compat {
namespace {

template <class List>
auto& checked_item(List& list, unsigned int index, const char* kind, const Layer& layer) {
  if (index >= list.size()) {
    raise<armnn::InvalidArgumentException>("'{}' has no {} {}", layer.label(), kind, index);
  }
  return list[index];
}

}  // namespace

armnn::IOutputSlot* InputSlot::GetConnection() const { return source; }

armnn::IConnectableLayer& InputSlot::GetOwningIConnectableLayer() const { return owner; }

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

const armnn::TensorInfo& OutputSlot::GetTensorInfo() const {
  static const armnn::TensorInfo unset;
  return info ? *info : unset;
}

armnn::IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() const { return owner; }

armnn::LayerGuid OutputSlot::GetOwningLayerGuid() const { return owner.guid; }

Constant::Constant(const armnn::ConstTensor& given)
    : tensor(to_ulna(given.GetDataType()), to_ulna(given.GetShape())),
      quantization(quantization_of(given.GetInfo())) {
  if (given.GetMemoryArea() == nullptr || !is_complete(given.GetShape())) {
    throw armnn::InvalidArgumentException("a constant tensor needs a shape and memory");
  }
  std::memcpy(tensor.data(), given.GetMemoryArea(), tensor.byte_size());
}

Layer::Layer(std::string name, size_t input_count, size_t output_count)
    : name(std::move(name)), guid(new_guid()) {
  while (inputs.size() < input_count) {
    inputs.emplace_back(*this, inputs.size());
  }
  while (outputs.size() < output_count) {
    outputs.emplace_back(*this, outputs.size());
  }
}

InputSlot& Layer::GetInputSlot(unsigned int index) const {
  return checked_item(inputs, index, "input slot", *this);
}

OutputSlot& Layer::GetOutputSlot(unsigned int index) const {
  return checked_item(outputs, index, "output slot", *this);
}

std::string Layer::label() const { return name.empty() ? format("layer {}", guid) : name; }

armnn::LayerGuid new_guid() {
  static std::atomic<armnn::LayerGuid> last = 0;
  return ++last;
}

}  // namespace ulna::compat
