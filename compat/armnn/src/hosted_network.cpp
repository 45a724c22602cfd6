#include "hosted_network.hpp"

#include "hosted_assignment.hpp"
#include "model_writer.hpp"

namespace ulna::compat {

HostedNetwork::HostedNetwork(const std::vector<armnn::BackendId>& preferences,
                             const HostedBackends& backends,
                             const std::function<bool(const armnn::BackendId&)>& is_ulnas,
                             armnn::ModelOptions options)
    : options_(std::move(options)) {
  auto unused = backends.factories;
  for (auto id = preferences.begin(); id != preferences.end() && !unused.empty(); ++id) {
    if (const auto entry = unused.extract(*id)) {
      devices_.push_back({entry.mapped()()});
    } else if (is_ulnas(*id)) {
      break;
    }
  }
  devices_.remove_if([](const HostedDevice& device) { return device.backend == nullptr; });
}

HostedNetwork::~HostedNetwork() {
  for (armnn::IMemoryManager* manager : acquired_) {
    try {
      manager->Release();
    } catch (const std::exception& error) {
      ARMNN_LOG(error) << "a backend has not released its memory: " << error.what();
    }
  }
}

BoundModel HostedNetwork::optimize(Layers& layers, bool with_probes,
                                   std::vector<std::string>& messages) {
  WriteOptions options{.with_probes = with_probes};
  // This also checks the layers, and works out their shapes. With no input, all is folded.
  if (BoundModel model = write_model(layers, options); devices_.empty() || model.inputs.empty()) {
    return model;
  }
  for (const HostedDevice& device : devices_) {
    assign_layers(layers, *device.backend, options_, messages);
  }
  Layers rest = copy_of(layers);
  for (const std::vector<Layer*>& group : hosted_groups(rest)) {
    const auto device = std::ranges::find_if(devices_, [&](const HostedDevice& other) {
      return other.backend->GetId() == group[0]->backend;
    });
    const std::string op = format("armnn.Part{}", parts_.size());
    options.model.custom_operators[op] =
        parts_.emplace_back(rest, group, op, *device).as_operator();
  }
  return write_model(rest, options);
}

bool HostedNetwork::is_part(const std::string& layer) const {
  return std::ranges::count(parts_, layer, &HostedPart::name) > 0;
}

bool HostedNetwork::load() {
  devices_.remove_if([&](const HostedDevice& device) {
    return std::ranges::none_of(parts_, [&](const HostedPart& part) { return part.is_on(device); });
  });
  for (HostedDevice& device : devices_) {
    device.start(options_);
  }
  std::ranges::for_each(parts_, &HostedPart::load);
  for (HostedDevice& device : devices_) {
    device.workloads->AfterWorkloadsCreated();
    for (const auto& manager : device.registry.GetMemoryManagers()) {
      waiting_.push_back(manager.get());
    }
  }
  return std::ranges::any_of(parts_, &HostedPart::needs_planned_memory);
}

std::unique_lock<std::mutex> HostedNetwork::take_turn() {
  if (parts_.empty()) {
    return {};
  }
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    waiting_.front()->Acquire();
    acquired_.splice(acquired_.end(), waiting_, waiting_.begin());
  }
  return lock;
}

}  // namespace ulna::compat
