#pragma once

#include <armnn/INetwork.hpp>
#include <deque>

#include "site.hpp"

namespace ulna::compat {

struct Layer;
struct OutputSlot;

struct InputSlot final : armnn::IInputSlot {
  InputSlot(Layer& owner, unsigned int index) : owner(owner), index(index) {}

  armnn::IOutputSlot* GetConnection() const override;
  armnn::IConnectableLayer& GetOwningIConnectableLayer() const override;
  unsigned int GetSlotIndex() const override { return index; }

  Layer& owner;
  unsigned int index;
  OutputSlot* source = nullptr;
};

struct OutputSlot final : armnn::IOutputSlot {
  OutputSlot(Layer& owner, unsigned int index) : owner(owner), index(index) {}

  int Connect(armnn::IInputSlot& destination) override;
  void Disconnect(armnn::IInputSlot& destination) override;
  unsigned int GetNumConnections() const override { return readers.size(); }
  armnn::IInputSlot* GetConnection(unsigned int position) const override;

  void SetTensorInfo(const armnn::TensorInfo& given) override { info = given; }
  const armnn::TensorInfo& GetTensorInfo() const override;
  bool IsTensorInfoSet() const override { return info.has_value(); }

  armnn::IConnectableLayer& GetOwningIConnectableLayer() const override;
  armnn::LayerGuid GetOwningLayerGuid() const override;
  unsigned int CalculateIndexOnOwner() const override { return index; }

  Layer& owner;
  unsigned int index;
  std::optional<armnn::TensorInfo> info;
  std::vector<InputSlot*> readers;
};

/// A copy of a tensor that the application gave, which every model of the network shares.
struct Constant {
  explicit Constant(const armnn::ConstTensor& given);

  Tensor tensor;
  std::optional<Quantization> quantization;
};

struct Layer final : armnn::IConnectableLayer {
  Layer(std::string name, size_t input_count, size_t output_count);
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;

  const char* GetName() const override { return name.c_str(); }
  armnn::LayerGuid GetGuid() const override { return guid; }
  unsigned int GetNumInputSlots() const override { return inputs.size(); }
  unsigned int GetNumOutputSlots() const override { return outputs.size(); }
  InputSlot& GetInputSlot(unsigned int index) const override;
  OutputSlot& GetOutputSlot(unsigned int index) const override;

  /// For messages and profiles, since a name may be empty.
  std::string label() const;

  std::string name;
  armnn::LayerGuid guid;
  mutable std::deque<InputSlot> inputs;
  mutable std::deque<OutputSlot> outputs;
  std::vector<std::optional<Constant>> constants;
  /// An input or an output has a binding, and any other layer a definition.
  std::optional<armnn::LayerBindingId> binding;
  LayerDefinition definition;
};

/// One that nothing else in the process has.
armnn::LayerGuid new_guid();

}  // namespace ulna::compat
