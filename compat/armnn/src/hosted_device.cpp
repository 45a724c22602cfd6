#include "hosted_device.hpp"

#include <algorithm>

#include "conversions.hpp"
#include "errors.hpp"

namespace ulna::compat {
namespace {

bool has_host_memory(armnn::MemorySourceFlags sources) {
  return (sources & static_cast<armnn::MemorySourceFlags>(armnn::MemorySource::Malloc)) != 0;
}

}  // namespace

HostedDevice::HostedDevice(std::string id, std::unique_ptr<armnn::IBackendInternal> backend,
                           const armnn::OptimizerOptions& given)
    : id(std::move(id)),
      backend(std::move(backend)),
      options(given.m_ModelOptions),
      imports(given.m_ImportEnabled),
      exports(given.m_ExportEnabled) {}

void HostedDevice::start() {
  const auto preferences = backend->GetHandleFactoryPreferences();
  if (preferences.empty()) {
    const std::shared_ptr<armnn::IMemoryManager> manager = backend->CreateMemoryManager();
    registry_.RegisterMemoryManager(manager);
    workloads_ = backend->CreateWorkloadFactory(manager, options);
  } else {
    workloads_ = backend->CreateWorkloadFactory(registry_, options);
    if (registry_.GetFactory(preferences[0]) == nullptr) {
      backend->RegisterTensorHandleFactories(registry_);
    }
  }
  for (const armnn::ITensorHandleFactory::FactoryId& preference : preferences) {
    if (const armnn::ITensorHandleFactory* factory = registry_.GetFactory(preference)) {
      factories_.push_back(factory);
    }
  }
  if (workloads_ == nullptr || factories_.empty() != preferences.empty()) {
    raise<armnn::RuntimeException>("{} gives no factory of workloads, or of tensors", id);
  }
}

std::vector<armnn::IMemoryManager*> HostedDevice::memory_managers() {
  std::vector<armnn::IMemoryManager*> managers;
  for (const auto& manager : registry_.GetMemoryManagers()) {
    if (manager != nullptr && std::ranges::count(managers, manager.get()) == 0) {
      managers.push_back(manager.get());
    }
  }
  return managers;
}

HostedDevice::Handle HostedDevice::make_managed(const armnn::TensorInfo& info) const {
  Handle handle = factories_.empty() ? workloads_->CreateTensorHandle(info, true)
                                     : factories_[0]->CreateTensorHandle(info, true);
  if (handle == nullptr) {
    raise<armnn::RuntimeException>("{} gives no tensor of {}", id, to_string(type_of(info)));
  }
  return handle;
}

HostedDevice::Handle HostedDevice::make_importing(const armnn::TensorInfo& info,
                                                  bool is_exported) const {
  const auto fit = std::ranges::find_if(factories_, [&](const auto* factory) {
    return has_host_memory(is_exported ? factory->GetExportFlags() : factory->GetImportFlags());
  });
  Handle handle;
  if (factories_.empty()) {
    handle = workloads_->CreateTensorHandle(info, false);
  } else if (fit != factories_.end()) {
    handle = (*fit)->CreateTensorHandle(info, false);
  }
  return handle != nullptr && has_host_memory(handle->GetImportFlags()) ? std::move(handle)
                                                                        : nullptr;
}

HostedDevice::Handle HostedDevice::make_sub_tensor(armnn::ITensorHandle& parent,
                                                   const armnn::TensorShape& shape,
                                                   const unsigned int* origin) const {
  const auto make = [&](const auto& factory) {
    return factory.SupportsSubTensors() ? factory.CreateSubTensorHandle(parent, shape, origin)
                                        : nullptr;
  };
  return factories_.empty() ? make(*workloads_) : make(*factories_[0]);
}

}  // namespace ulna::compat
