#pragma once

#include <forward_list>
#include <map>

#include "hosted_device.hpp"
#include "layer_graph.hpp"

namespace ulna::compat {

/// A backend's handles for the output slots of some layers, which are in order.
class HostedTensors {
 public:
  /// `outputs` are the slots that are read once all layers have run.
  HostedTensors(const HostedDevice& device, const Layers& layers,
                const std::vector<const OutputSlot*>& outputs)
      : device_(device), layers_(layers), outputs_(outputs) {}

  /// Gives a slot a handle that imports its memory, if the backend has such.
  bool make_importing(const OutputSlot& slot, bool is_exported);
  /// Gives all others a managed handle or, at a Concat or a Splitter, a sub-tensor of one.
  void make_rest();
  /// A tensor lives from the layer that gives it to its last reader.
  void tell_lifetimes() const;

  armnn::ITensorHandle& operator[](const OutputSlot& slot) const { return *handles_.at(&slot); }
  bool is_imported(const OutputSlot& slot) const { return imported_.contains(&slot); }
  void import(const OutputSlot& slot, void* memory) const;

 private:
  /// A slot, and where it starts in a larger tensor.
  using View = std::pair<const OutputSlot*, const unsigned int*>;

  void keep(const OutputSlot& slot, HostedDevice::Handle handle);
  void make_managed(const OutputSlot& slot);
  bool is_managed(const OutputSlot& slot) const;
  void make_sub_tensors(const OutputSlot& whole, const std::vector<View>& views);
  void join_inputs(const Layer& concat);
  void split_input(const Layer& splitter);

  const HostedDevice& device_;
  const Layers& layers_;
  const std::vector<const OutputSlot*>& outputs_;
  /// The newest first, so that a sub-tensor goes before its parent.
  std::forward_list<HostedDevice::Handle> owned_;
  std::map<const OutputSlot*, armnn::ITensorHandle*> handles_;
  std::set<const OutputSlot*> imported_;
};

}  // namespace ulna::compat
