#include "hosted_tensors.hpp"

#include <algorithm>

namespace ulna::compat {

using armnn::LayerType;

void HostedTensors::keep(const OutputSlot& slot, HostedDevice::Handle handle) {
  handles_[&slot] = owned_.emplace_front(std::move(handle)).get();
}

bool HostedTensors::make_importing(const OutputSlot& slot, bool is_exported) {
  if (HostedDevice::Handle handle = device_.make_importing(slot.GetTensorInfo(), is_exported)) {
    keep(slot, std::move(handle));
    imported_.insert(&slot);
  }
  return is_imported(slot);
}

void HostedTensors::make_managed(const OutputSlot& slot) {
  if (!handles_.contains(&slot)) {
    keep(slot, device_.make_managed(slot.GetTensorInfo()));
  }
}

/// A constant has memory of its own.
bool HostedTensors::is_managed(const OutputSlot& slot) const {
  return !is_imported(slot) && !slot.owner.is(LayerType::Constant);
}

/// As in Arm NN, either all views are sub-tensors or none is.
void HostedTensors::make_sub_tensors(const OutputSlot& whole, const std::vector<View>& views) {
  make_managed(whole);
  std::vector<HostedDevice::Handle> parts;
  for (const auto& [slot, origin] : views) {
    const armnn::TensorInfo& info = slot->GetTensorInfo();
    if (!is_managed(whole) || !is_managed(*slot) || handles_.contains(slot) ||
        !info.IsTypeSpaceMatch(whole.GetTensorInfo()) ||
        parts.emplace_back(device_.make_sub_tensor((*this)[whole], info.GetShape(), origin)) ==
            nullptr) {
      return;
    }
  }
  for (size_t i = 0; i < views.size(); ++i) {
    keep(*views[i].first, std::move(parts[i]));
  }
}

void HostedTensors::join_inputs(const Layer& concat) {
  const auto& origins = static_cast<const armnn::OriginsDescriptor&>(concat.GetParameters());
  std::vector<View> views;
  for (const InputSlot& slot : concat.inputs) {
    const OutputSlot& source = *slot.source;
    if (slot.own_info || source.readers.size() > 1 || source.owner.is(LayerType::Input) ||
        source.owner.is(LayerType::Splitter)) {
      return;
    }
    views.emplace_back(&source, origins.GetViewOrigin(slot.index));
  }
  make_sub_tensors(concat.outputs[0], views);
}

void HostedTensors::split_input(const Layer& splitter) {
  const auto& origins = static_cast<const armnn::ViewsDescriptor&>(splitter.GetParameters());
  std::vector<View> views;
  for (const OutputSlot& slot : splitter.outputs) {
    views.emplace_back(&slot, origins.GetViewOrigin(slot.index));
  }
  if (!splitter.inputs[0].own_info) {
    make_sub_tensors(*splitter.inputs[0].source, views);
  }
}

void HostedTensors::make_rest() {
  // A Concat's result may be a part of a later one's, and a Splitter's input of an earlier one's.
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
    if (layer->is(LayerType::Concat)) {
      join_inputs(*layer);
    }
  }
  for (const Layer& layer : layers_) {
    if (layer.is(LayerType::Splitter)) {
      split_input(layer);
    }
    for (const OutputSlot& slot : layer.outputs) {
      make_managed(slot);
    }
  }
}

void HostedTensors::tell_lifetimes() const {
  // A sub-tensor counts as the tensor that it is a part of.
  const auto root_of = [&](const OutputSlot& slot) {
    armnn::ITensorHandle* handle = &(*this)[slot];
    while (armnn::ITensorHandle* parent = handle->GetParent()) {
      handle = parent;
    }
    return handle;
  };
  std::map<armnn::ITensorHandle*, size_t> uses_left;
  const auto use = [&](const OutputSlot* slot) {
    if (is_managed(*slot) && --uses_left[root_of(*slot)] == 0) {
      root_of(*slot)->Allocate();
    }
  };
  for (const Layer& layer : layers_) {
    for (const OutputSlot& slot : layer.outputs) {
      if (is_managed(slot)) {
        const auto [uses, is_new] = uses_left.try_emplace(root_of(slot));
        uses->second += 1 + slot.readers.size() + std::ranges::count(outputs_, &slot);
        if (is_new) {
          uses->first->Manage();
        }
      } else if (!is_imported(slot)) {
        (*this)[slot].Allocate();
      }
    }
    std::ranges::for_each(layer.inputs, use, &InputSlot::source);
    std::ranges::for_each(layer.outputs, [&](const OutputSlot& slot) { use(&slot); });
  }
  std::ranges::for_each(outputs_, use);
}

void HostedTensors::import(const OutputSlot& slot, void* memory) const {
  if (!(*this)[slot].Import(memory, armnn::MemorySource::Malloc)) {
    raise<armnn::MemoryImportException>("a tensor of '{}' on {} does not import its memory",
                                        slot.owner.label(), device_.id);
  }
}

}  // namespace ulna::compat
