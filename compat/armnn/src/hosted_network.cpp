#include "hosted_network.hpp"

#include "../backend_names.hpp"
#include "hosted_assignment.hpp"
#include "hosted_groups.hpp"
#include "model_writer.hpp"

namespace ulna::compat {
namespace {

/// The guids of the layers that these backends of Ulna's leave to others. Only a plan can tell.
std::set<std::string> left_by(const std::vector<std::string>& backends, const Layers& layers,
                              const Runtime& runtime) {
  Layers numbered = copy_of(layers);
  for (Layer& layer : numbered) {
    layer.name = std::to_string(layer.guid);
  }
  const Session trial = runtime.load(write_model(numbered, {}).model, {.backends = backends});
  std::set<std::string> left;
  for (const Placement& placement : trial.placement()) {
    if (std::ranges::count(backends, placement.backend) == 0) {
      left.insert(placement.layer);
    }
  }
  return left;
}

}  // namespace

HostedNetwork::HostedNetwork(const std::vector<armnn::BackendId>& preferences,
                             const DeviceSpec& spec, const armnn::OptimizerOptions& options) {
  auto unused = spec.hosted.factories;
  std::vector<std::string> earlier;
  // CpuRef leaves nothing.
  for (auto id = preferences.begin();
       id != preferences.end() && *id != armnn::Compute::CpuRef && !unused.empty(); ++id) {
    if (const auto entry = unused.extract(*id)) {
      if (auto backend = entry.mapped()()) {
        devices_.emplace_back(*id, std::move(backend), options).earlier = earlier;
      }
    } else if (const std::string name = ulna_backend(id->Get());
               spec.is_ulnas(*id) && std::ranges::count(earlier, name) == 0) {
      earlier.push_back(name);
    }
  }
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

BoundModel HostedNetwork::optimize(Layers& layers, const Runtime& runtime, bool with_probes,
                                   std::vector<std::string>& messages) {
  WriteOptions options{.with_probes = with_probes};
  // This also checks the layers, and works out their shapes. With no input, all is folded.
  if (BoundModel model = write_model(layers, options); devices_.empty() || model.inputs.empty()) {
    return model;
  }
  // Ulna cannot plan what a backend has substituted, so all trials come first.
  std::map<std::vector<std::string>, std::set<std::string>> left;
  for (const HostedDevice& device : devices_) {
    if (!device.earlier.empty() && !left.contains(device.earlier)) {
      left[device.earlier] = left_by(device.earlier, layers, runtime);
    }
  }
  for (const HostedDevice& device : devices_) {
    const auto is_offered = [&](const Layer& layer) {
      return device.earlier.empty() || left[device.earlier].contains(std::to_string(layer.guid));
    };
    assign_layers(layers, device, is_offered, messages);
  }
  Layers rest = copy_of(layers);
  for (const std::vector<Layer*>& group : hosted_groups(rest)) {
    const HostedDevice& device = *std::ranges::find(devices_, group[0]->backend, &HostedDevice::id);
    const std::string op = format("armnn.Part{}", parts_.size());
    options.model.custom_operators[op] = parts_.emplace_back(rest, group, op, device).as_operator();
  }
  return write_model(rest, options);
}

const std::string* HostedNetwork::backend_of(const std::string& layer) const {
  const auto part = std::ranges::find(parts_, layer, &HostedPart::name);
  return part != parts_.end() ? &part->device.id : nullptr;
}

bool HostedNetwork::load() {
  devices_.remove_if([&](const HostedDevice& device) {
    return std::ranges::none_of(parts_,
                                [&](const HostedPart& part) { return &part.device == &device; });
  });
  std::ranges::for_each(devices_, &HostedDevice::start);
  std::ranges::for_each(parts_, &HostedPart::load);
  for (HostedDevice& device : devices_) {
    device.workloads().AfterWorkloadsCreated();
    std::ranges::copy(device.memory_managers(), std::back_inserter(waiting_));
  }
  return std::ranges::any_of(parts_, &HostedPart::needs_planned_memory);
}

void HostedNetwork::run(Session& session, ListView<Input> inputs, ListView<Output> outputs,
                        const RunOptions& options) {
  if (parts_.empty()) {
    return session.run(inputs, outputs, options);
  }
  const std::lock_guard lock(mutex_);
  while (!waiting_.empty()) {
    waiting_.front()->Acquire();
    acquired_.splice(acquired_.end(), waiting_, waiting_.begin());
  }
  try {
    session.run(inputs, outputs, options);
  } catch (const Error&) {
    std::ranges::for_each(parts_, &HostedPart::rethrow_failure);
    throw;
  }
}

}  // namespace ulna::compat
