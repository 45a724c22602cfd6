#pragma once

#include <list>
#include <memory>
#include <vector>

#include <armnn/INetwork.hpp>

namespace armnn {

/// Some layers of a network, which it does not own, and the slots that connect them to the rest.
/// In one that Ulna gives, each layer comes after those that it reads.
class SubgraphView {
 public:
  using SubgraphViewPtr = std::shared_ptr<SubgraphView>;
  using IConnectableLayers = std::list<IConnectableLayer*>;
  using IInputSlots = std::vector<IInputSlot*>;
  using IOutputSlots = std::vector<IOutputSlot*>;
  using IConnectableLayerIterator = IConnectableLayers::iterator;
  using ConstIConnectableIterator = IConnectableLayers::const_iterator;

  SubgraphView(IConnectableLayers layers, IInputSlots inputs, IOutputSlots outputs)
      : layers_(std::move(layers)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}
  /// With all its slots.
  SubgraphView(IConnectableLayer* layer);

  const IConnectableLayers& GetIConnectableLayers() const { return layers_; }
  const IInputSlots& GetIInputSlots() const { return inputs_; }
  const IOutputSlots& GetIOutputSlots() const { return outputs_; }
  IInputSlot* GetIInputSlot(unsigned int index) const { return inputs_.at(index); }
  IOutputSlot* GetIOutputSlot(unsigned int index) const { return outputs_.at(index); }
  unsigned int GetNumInputSlots() const { return static_cast<unsigned int>(inputs_.size()); }
  unsigned int GetNumOutputSlots() const { return static_cast<unsigned int>(outputs_.size()); }

  IConnectableLayerIterator begin() { return layers_.begin(); }
  IConnectableLayerIterator end() { return layers_.end(); }
  ConstIConnectableIterator begin() const { return layers_.begin(); }
  ConstIConnectableIterator end() const { return layers_.end(); }
  ConstIConnectableIterator cbegin() const { return layers_.begin(); }
  ConstIConnectableIterator cend() const { return layers_.end(); }

  template <class Function>
  void ForEachIConnectableLayer(Function function) const {
    std::for_each(begin(), end(), function);
  }

 private:
  IConnectableLayers layers_;
  IInputSlots inputs_;
  IOutputSlots outputs_;
};

}  // namespace armnn
