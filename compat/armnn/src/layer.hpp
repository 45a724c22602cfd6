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

  const armnn::TensorInfo& GetTensorInfo() const override;
  void SetTensorInfo(const armnn::TensorInfo& given) override { own_info = given; }
  bool IsTensorInfoSet() const override;
  bool IsTensorInfoOverridden() const override { return own_info.has_value(); }

  Layer& owner;
  unsigned int index;
  OutputSlot* source = nullptr;
  std::optional<armnn::TensorInfo> own_info;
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

/// A layer's type, with a copy of its descriptor.
struct LayerKind {
  template <class Descriptor = armnn::NullDescriptor>
  LayerKind(armnn::LayerType type, const Descriptor& descriptor = {})
      : type(type), descriptor(std::make_shared<Descriptor>(descriptor)) {}

  armnn::LayerType type;
  std::shared_ptr<const armnn::BaseDescriptor> descriptor;
};

/// A copy of a tensor that the application gave, which every model of the network shares.
using Constant = std::shared_ptr<armnn::ConstTensorHandle>;

struct Layer final : armnn::IConnectableLayer {
  Layer(LayerKind kind, std::string name, size_t input_count, size_t output_count);
  /// All but its connections.
  Layer(const Layer& other);
  Layer& operator=(const Layer&) = delete;

  const char* GetName() const override { return name.c_str(); }
  armnn::LayerGuid GetGuid() const override { return guid; }
  unsigned int GetNumInputSlots() const override { return inputs.size(); }
  unsigned int GetNumOutputSlots() const override { return outputs.size(); }
  InputSlot& GetInputSlot(unsigned int index) const override;
  OutputSlot& GetOutputSlot(unsigned int index) const override;

  armnn::LayerType GetType() const override { return kind.type; }
  const armnn::BaseDescriptor& GetParameters() const override { return *kind.descriptor; }
  void ExecuteStrategy(armnn::IStrategy& strategy) const override;
  ConstantTensors GetConstantTensorsByRef() override {
    return {constants.begin(), constants.end()};
  }
  ImmutableConstantTensors GetConstantTensorsByRef() const override {
    return {constants.begin(), constants.end()};
  }

  bool is(armnn::LayerType type) const { return kind.type == type; }

  /// For messages and profiles, since a name may be empty.
  std::string label() const;

  LayerKind kind;
  std::string name;
  armnn::LayerGuid guid;
  mutable std::deque<InputSlot> inputs;
  mutable std::deque<OutputSlot> outputs;
  /// Null for an operand that is absent.
  std::vector<Constant> constants;
  /// An input or an output has a binding, and any other layer a definition.
  std::optional<armnn::LayerBindingId> binding;
  LayerDefinition definition;
  /// The hosted backend that has taken it, if any, and what that has made of a PreCompiled layer.
  std::string backend;
  std::shared_ptr<void> compiled_object;
};

/// One that nothing else in the process has.
armnn::LayerGuid new_guid();

}  // namespace ulna::compat
