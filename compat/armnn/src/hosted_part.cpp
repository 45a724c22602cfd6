#include "hosted_part.hpp"

#include <bit>
#include <set>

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

}  // namespace

void HostedDevice::start(const armnn::ModelOptions& options) {
  const auto preferences = backend->GetHandleFactoryPreferences();
  if (preferences.empty()) {
    const std::shared_ptr<armnn::IMemoryManager> manager = backend->CreateMemoryManager();
    if (manager != nullptr) {
      registry.RegisterMemoryManager(manager);
    }
    workloads = backend->CreateWorkloadFactory(manager, options);
  } else {
    workloads = backend->CreateWorkloadFactory(registry, options);
    if (registry.GetFactory(preferences[0]) == nullptr) {
      backend->RegisterTensorHandleFactories(registry);
    }
    tensors = registry.GetFactory(preferences[0]);
  }
  if (workloads == nullptr || (!preferences.empty() && tensors == nullptr)) {
    raise<RuntimeException>("{} gives no factory of workloads, or of tensors",
                            backend->GetId().Get());
  }
}

std::unique_ptr<armnn::ITensorHandle> HostedDevice::make_handle(const armnn::TensorInfo& info,
                                                                bool is_managed) const {
  auto handle = tensors != nullptr ? tensors->CreateTensorHandle(info, is_managed)
                                   : workloads->CreateTensorHandle(info, is_managed);
  if (handle == nullptr) {
    raise<RuntimeException>("{} gives no tensor of {}", backend->GetId().Get(),
                            to_string(type_of(info)));
  }
  return handle;
}

HostedPart::HostedPart(Layers& layers, const std::vector<Layer*>& group, const std::string& op,
                       const HostedDevice& device)
    : name(format("{} on {}", group.back()->label(), group[0]->backend)), device_(device) {
  Layer& caller = layers.emplace_back(armnn::LayerType::PreCompiled, name, 0, 0);
  caller.definition = std::bind_front(call_part, op);
  const auto feed_caller = [&](OutputSlot& source) {
    source.Connect(caller.inputs.emplace_back(caller, caller.inputs.size()));
  };
  const std::set<const Layer*> members(group.begin(), group.end());
  std::map<OutputSlot*, OutputSlot*> inner_sources;
  for (const Layer* layer : group) {
    for (InputSlot& slot : layer->inputs) {
      OutputSlot& source = *slot.source;
      if (members.contains(&source.owner)) {
        continue;
      }
      OutputSlot*& inner = inner_sources[&source];
      if (inner == nullptr) {
        inner = &layers_.emplace_back(armnn::LayerType::Input, "", 0, 1).outputs[0];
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
  for (const Layer* layer : group) {
    const auto is_it = [&](const Layer& other) { return &other == layer; };
    layers_.splice(layers_.end(), layers, std::ranges::find_if(layers, is_it));
  }
}

CustomOperator HostedPart::as_operator() {
  const auto infer = [this](std::span<const TensorType>, const AttributeMap&) {
    std::vector<TensorType> types;
    for (const OutputSlot* slot : outputs_) {
      types.push_back(type_of(slot->GetTensorInfo()));
    }
    int64_t bytes = 1;
    for (const auto& [slot, planned] : planned_) {
      bytes += static_cast<int64_t>(planned.size + planned.alignment);
    }
    types.push_back({DataType::uint8, {bytes}});
    return types;
  };
  return {infer, [this](auto inputs, auto outputs, const AttributeMap&) { run(inputs, outputs); }};
}

void HostedPart::load() {
  for (const Layer& layer : layers_) {
    for (const OutputSlot& slot : layer.outputs) {
      if (!is_complete(slot.GetTensorInfo().GetShape())) {
        raise<RuntimeException>("output slot {} of '{}' needs a TensorInfo", slot.index,
                                layer.label());
      }
      handles_[&slot] = device_.make_handle(slot.GetTensorInfo(), true);
    }
    if (layer.GetType() != armnn::LayerType::Input) {
      make_workload(layer);
    }
  }
  tell_lifetimes();
  for (const auto& workload : constant_workloads_) {
    workload->PostAllocationConfigure();
    workload->Execute();
  }
  for (const auto& workload : workloads_) {
    workload->PostAllocationConfigure();
  }
}

void HostedPart::make_workload(const Layer& layer) {
  const auto make = [&] {
    const std::unique_ptr<armnn::QueueDescriptor> queue = queue_descriptor_of(layer);
    for (const InputSlot& slot : layer.inputs) {
      queue->m_Inputs.push_back(handles_.at(slot.source).get());
    }
    for (const OutputSlot& slot : layer.outputs) {
      queue->m_Outputs.push_back(handles_.at(&slot).get());
    }
    auto workload =
        device_.workloads->CreateWorkload(layer.GetType(), *queue, workload_info_of(layer));
    if (workload == nullptr) {
      raise<RuntimeException>("{} gives no workload for '{}'", layer.backend, layer.label());
    }
    return workload;
  };
  std::unique_ptr<armnn::IWorkload> workload = make();
  if (layer.GetType() == armnn::LayerType::Constant) {
    return constant_workloads_.push_back(std::move(workload));
  }
  if (plan_requirements(layer, *workload)) {
    // Only a handle that is not managed need import memory, and the workload holds its handles.
    workload.reset();
    for (const OutputSlot& slot : layer.outputs) {
      handles_[&slot] = device_.make_handle(slot.GetTensorInfo(), !planned_.contains(&slot));
    }
    workload = make();
  }
  workloads_.push_back(std::move(workload));
}

/// Gives whether it has any.
bool HostedPart::plan_requirements(const Layer& layer, armnn::IWorkload& workload) {
  const armnn::Optional<armnn::MemoryRequirements> stated = workload.GetMemoryRequirements();
  if (!stated || !stated.value().m_IntraLayerTensors) {
    return false;
  }
  const std::vector<armnn::MemoryInfo>& needs = stated.value().m_IntraLayerTensors.value();
  for (const armnn::MemoryInfo& need : needs) {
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
  return !needs.empty();
}

/// A tensor lives from the layer that gives it to its last reader. A constant has memory of its
/// own.
void HostedPart::tell_lifetimes() const {
  std::map<const OutputSlot*, size_t> uses_left;
  const auto use = [&](const OutputSlot* slot) {
    if (const auto found = uses_left.find(slot); found != uses_left.end() && --found->second == 0) {
      handles_.at(slot)->Allocate();
    }
  };
  for (const Layer& layer : layers_) {
    for (const OutputSlot& slot : layer.outputs) {
      if (layer.GetType() == armnn::LayerType::Constant) {
        handles_.at(&slot)->Allocate();
      } else if (!planned_.contains(&slot)) {
        handles_.at(&slot)->Manage();
        uses_left[&slot] = 1 + slot.readers.size() + std::ranges::count(outputs_, &slot);
      }
    }
    std::ranges::for_each(layer.inputs, use, &InputSlot::source);
    std::ranges::for_each(layer.outputs, [&](const OutputSlot& slot) { use(&slot); });
  }
  std::ranges::for_each(outputs_, use);
}

void HostedPart::run(std::span<const TensorView> inputs,
                     std::span<const MutableTensorView> outputs) const {
  void* memory = outputs.back().data;
  size_t room = outputs.back().shape.count();
  for (const auto& [slot, planned] : planned_) {
    if (std::align(planned.alignment, planned.size, memory, room) == nullptr ||
        !handles_.at(slot)->Import(memory, armnn::MemorySource::Malloc)) {
      raise<armnn::MemoryImportException>(
          "a tensor of '{}' does not import the memory that it asks for", slot->owner.label());
    }
    memory = static_cast<char*>(memory) + planned.size;
    room -= planned.size;
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const armnn::TensorInfo& info = inputs_[i]->GetTensorInfo();
    copy_elements(info, armnn::ConstPassthroughTensorHandle(info, inputs[i].data),
                  *handles_.at(inputs_[i]));
  }
  for (const auto& workload : workloads_) {
    workload->Execute();
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    armnn::PassthroughTensorHandle result(outputs_[i]->GetTensorInfo(), outputs[i].data);
    copy_elements(result.GetTensorInfo(), *handles_.at(outputs_[i]), result);
  }
}

}  // namespace ulna::compat
