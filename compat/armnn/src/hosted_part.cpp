#include "hosted_part.hpp"

#include <algorithm>
#include <bit>

#include "hosted_workloads.hpp"

namespace ulna::compat {
namespace {

using armnn::RuntimeException;

/// A custom operator gives stored numbers, and a layer real ones.
Value real_result(const Site& site, const Value& stored, const armnn::TensorInfo& info) {
  if (!info.IsQuantized()) {
    return stored;
  }
  const Value zero = site.cast(site.scalar(static_cast<float>(info.GetQuantizationOffset())),
                               to_ulna(info.GetDataType()));
  return site.op("DequantizeLinear", {stored, site.scalar(info.GetQuantizationScale()), zero});
}

/// The operator's last result is the memory that the planner holds for it.
Values call_part(const std::string& op, const Site& site) {
  Values results = site.graph.op(op, site.operands, {}, site.outputs.size() + 1);
  for (size_t i = 0; i < site.outputs.size(); ++i) {
    results[i] = real_result(site, results[i], site.output(i));
  }
  return results;
}

void execute(const armnn::IWorkload& workload) try {
  workload.Execute();
} catch (const std::exception& error) {
  raise<RuntimeException>("the workload '{}': {}", workload.GetName(), error.what());
}

}  // namespace

HostedPart::HostedPart(Layers& layers, const std::vector<Layer*>& group, const std::string& op,
                       const HostedDevice& device)
    : name(format("{} on {}", group.back()->label(), device.id)), device(device) {
  Layer& caller = layers.emplace_back(armnn::LayerType::PreCompiled, name, 0, 0);
  caller.definition = std::bind_front(call_part, op);
  const auto feed_caller = [&](OutputSlot& source) {
    source.Connect(caller.inputs.emplace_back(caller, caller.inputs.size()));
  };
  const LayerSet members(group.begin(), group.end());
  std::map<OutputSlot*, OutputSlot*> inner_sources;
  for (const Layer* layer : group) {
    for (InputSlot& slot : layer->inputs) {
      OutputSlot& source = *slot.source;
      if (members.contains(&source.owner)) {
        continue;
      }
      OutputSlot*& inner = inner_sources[&source];
      if (inner == nullptr) {
        inner =
            &layers_.emplace_back(armnn::LayerType::Input, source.owner.label(), 0, 1).outputs[0];
        inner->info = source.info;
        inputs_.push_back(inner);
        feed_caller(source);
      }
      source.Disconnect(slot);
      inner->Connect(slot);
    }
    for (OutputSlot& slot : layer->outputs) {
      for (InputSlot* reader : std::vector(slot.readers)) {
        if (members.contains(&reader->owner)) {
          continue;
        }
        if (outputs_.empty() || outputs_.back() != &slot) {
          outputs_.push_back(&slot);
          caller.outputs.emplace_back(caller, caller.outputs.size()).info = slot.info;
        }
        slot.Disconnect(*reader);
        caller.outputs.back().Connect(*reader);
      }
    }
  }
  // Ulna would compute an operator on constants while it plans, when there is no workload yet. An
  // input of the network, which the part ignores, keeps it from that.
  feed_caller(std::ranges::find(layers, armnn::LayerType::Input, &Layer::GetType)->outputs[0]);
  std::map<const Layer*, Layers::iterator> places;
  for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
    if (members.contains(&*layer)) {
      places[&*layer] = layer;
    }
  }
  for (const Layer* layer : group) {
    layers_.splice(layers_.end(), layers, places.at(layer));
  }
}

CustomOperator HostedPart::as_operator() {
  const auto infer = [this](std::span<const TensorType>, const AttributeMap&) {
    std::vector<TensorType> types;
    for (const OutputSlot* slot : outputs_) {
      types.push_back(type_of(slot->GetTensorInfo()));
    }
    // An empty tensor has no address.
    int64_t bytes = 1;
    for (const auto& [slot, planned] : planned_) {
      bytes += static_cast<int64_t>(planned.size + planned.alignment);
    }
    types.push_back({DataType::uint8, {bytes}});
    return types;
  };
  const auto run_or_keep = [this](auto inputs, auto outputs, const AttributeMap&) {
    try {
      run(inputs, outputs);
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  };
  return {infer, run_or_keep};
}

void HostedPart::rethrow_failure() {
  if (failure_ != nullptr) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void HostedPart::load() {
  for (const Layer& layer : layers_) {
    for (const OutputSlot& slot : layer.outputs) {
      if (!is_complete(slot.GetTensorInfo().GetShape())) {
        raise<RuntimeException>("output slot {} of '{}' needs a TensorInfo", slot.index,
                                layer.label());
      }
    }
  }
  make_workloads();
  for (const auto& [layer, workload] : workloads_) {
    plan_requirements(*layer, *workload);
  }
  // Only a handle that is not managed need import memory, and workloads hold their handles.
  if (!planned_.empty()) {
    make_workloads();
  }
  tensors_->tell_lifetimes();
  for (const auto& [layer, workload] : workloads_) {
    workload->PostAllocationConfigure();
    if (layer->is(armnn::LayerType::Constant)) {
      workload->Execute();
    }
  }
}

void HostedPart::make_tensors() {
  tensors_.emplace(device, layers_, outputs_);
  for (const auto& [slot, planned] : planned_) {
    if (!tensors_->make_importing(*slot, /*is_exported=*/false)) {
      raise<armnn::MemoryImportException>(
          "'{}' states a MemoryInfo, but {} has no tensor that imports host memory",
          slot->owner.label(), device.id);
    }
  }
  for (const OutputSlot* slot : inputs_) {
    if (device.imports) {
      tensors_->make_importing(*slot, /*is_exported=*/false);
    }
  }
  for (const OutputSlot* slot : outputs_) {
    if (device.exports && !planned_.contains(slot)) {
      tensors_->make_importing(*slot, /*is_exported=*/true);
    }
  }
  tensors_->make_rest();
}

void HostedPart::make_workloads() {
  workloads_.clear();
  make_tensors();
  for (const Layer& layer : layers_) {
    if (layer.is(armnn::LayerType::Input)) {
      continue;
    }
    const std::unique_ptr<armnn::QueueDescriptor> queue = queue_descriptor_of(layer);
    for (const InputSlot& slot : layer.inputs) {
      queue->m_Inputs.push_back(&(*tensors_)[*slot.source]);
    }
    for (const OutputSlot& slot : layer.outputs) {
      queue->m_Outputs.push_back(&(*tensors_)[slot]);
    }
    const armnn::IWorkloadFactory& factory = device.workloads();
    auto workload = factory.CreateWorkload(layer.GetType(), *queue, workload_info_of(layer));
    if (workload == nullptr) {
      raise<RuntimeException>("{} gives no workload for '{}'", factory.GetBackendId().Get(),
                              layer.label());
    }
    workloads_.emplace_back(&layer, std::move(workload));
  }
}

void HostedPart::plan_requirements(const Layer& layer, armnn::IWorkload& workload) {
  const armnn::Optional<armnn::MemoryRequirements> stated = workload.GetMemoryRequirements();
  // The arena does not keep a constant from run to run.
  if (!stated || !stated.value().m_IntraLayerTensors || layer.is(armnn::LayerType::Constant)) {
    return;
  }
  for (const armnn::MemoryInfo& need : stated.value().m_IntraLayerTensors.value()) {
    const OutputSlot& slot = layer.GetOutputSlot(need.m_OutputSlotIndex);
    const Planned planned{std::max(need.m_Size, type_of(slot.GetTensorInfo()).byte_size()),
                          std::max(need.m_Alignment, alignof(std::max_align_t))};
    if (!std::has_single_bit(need.m_Alignment) ||
        std::max(planned.size, planned.alignment) > static_cast<size_t>(Limits().tensor_bytes) ||
        !planned_.emplace(&slot, planned).second) {
      raise<armnn::MemoryValidationException>(
          "'{}' must state an output once, within the limits, and aligned to a power of two",
          layer.label());
    }
  }
}

void HostedPart::import_planned(const MutableTensorView& block) const {
  void* memory = block.data;
  size_t room = block.shape.count();
  for (const auto& [slot, planned] : planned_) {
    if (std::align(planned.alignment, planned.size, memory, room) == nullptr) {
      raise<RuntimeException>("the memory of '{}' is not planned", slot->owner.label());
    }
    tensors_->import(*slot, memory);
    memory = static_cast<char*>(memory) + planned.size;
    room -= planned.size;
  }
}

void HostedPart::run(std::span<const TensorView> inputs,
                     std::span<const MutableTensorView> outputs) const {
  const HostedTensors& tensors = *tensors_;
  const auto is_exported = [&](const OutputSlot* slot) {
    return tensors.is_imported(*slot) && !planned_.contains(slot);
  };
  import_planned(outputs.back());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const armnn::TensorInfo& info = inputs_[i]->GetTensorInfo();
    if (tensors.is_imported(*inputs_[i])) {
      tensors.import(*inputs_[i], const_cast<void*>(inputs[i].data));
    } else {
      copy_elements(info, armnn::ConstPassthroughTensorHandle(info, inputs[i].data),
                    tensors[*inputs_[i]]);
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (is_exported(outputs_[i])) {
      tensors.import(*outputs_[i], outputs[i].data);
    }
  }
  for (const auto& [layer, workload] : workloads_) {
    if (!layer->is(armnn::LayerType::Constant)) {
      execute(*workload);
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    armnn::ITensorHandle& handle = tensors[*outputs_[i]];
    if (is_exported(outputs_[i])) {
      // This waits for a device to finish.
      handle.Map();
      handle.Unmap();
    } else {
      armnn::PassthroughTensorHandle result(outputs_[i]->GetTensorInfo(), outputs[i].data);
      copy_elements(result.GetTensorInfo(), handle, result);
    }
  }
}

}  // namespace ulna::compat
