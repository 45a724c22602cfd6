#include "device_spec.hpp"

#include "../backend_names.hpp"
#include "layer.hpp"

namespace ulna::compat {
namespace {

class AdaptedAllocator final : public Allocator {
 public:
  explicit AdaptedAllocator(std::shared_ptr<armnn::ICustomAllocator> allocator)
      : allocator_(std::move(allocator)) {}

  void* allocate(size_t bytes, size_t alignment) override {
    return allocator_->allocate(bytes, alignment);
  }
  void deallocate(void* memory, size_t) noexcept override { allocator_->free(memory); }

 private:
  std::shared_ptr<armnn::ICustomAllocator> allocator_;
};

bool is_on_host(const armnn::BackendId& backend) {
  return backend == armnn::Compute::CpuRef || backend == armnn::Compute::CpuAcc;
}

void log_message(LogLevel level, std::string_view message) {
  using armnn::ScopedRecord;
  ScopedRecord(level == LogLevel::info ? ScopedRecord::info : ScopedRecord::warning) << message;
}

RuntimeOptions runtime_options(const armnn::IRuntime::CreationOptions& given) {
  RuntimeOptions options{.log = log_message};
  if (!given.m_DynamicBackendsPath.empty()) {
    options.plugins = {given.m_DynamicBackendsPath};
  }
  for (const auto& [backend, allocator] : given.m_CustomAllocatorMap) {
    if (allocator == nullptr) {
      raise<armnn::InvalidArgumentException>("the allocator of {} is null", backend.Get());
    }
    if (!is_on_host(backend) || allocator->GetMemorySourceType() != armnn::MemorySource::Malloc) {
      not_covered("a custom allocator that is not one of host memory for CpuAcc or CpuRef");
    }
    options.allocators.try_emplace("cpu", std::make_shared<AdaptedAllocator>(allocator));
  }
  return options;
}

}  // namespace

DeviceSpec::DeviceSpec(const armnn::IRuntime::CreationOptions& options)
    : runtime(runtime_options(options)),
      backend_options(options.m_BackendOptions),
      guid(new_guid()) {}

const armnn::BackendIdSet& DeviceSpec::GetSupportedBackends() const {
  std::call_once(is_listed_, [&] {
    for (const BackendInfo& backend : runtime.device_spec().supported_backends()) {
      backends_.insert(armnn_backend(backend.name));
    }
  });
  return backends_;
}

bool DeviceSpec::has(const armnn::BackendId& backend) const {
  return is_on_host(backend) || GetSupportedBackends().contains(backend);
}

}  // namespace ulna::compat
