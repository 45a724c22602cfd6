#include "device_spec.hpp"

#include "../backend_names.hpp"
#include "allocators.hpp"
#include "layer.hpp"

namespace ulna::compat {
namespace {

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
    use_allocator(backend, allocator, options);
  }
  return options;
}

}  // namespace

DeviceSpec::DeviceSpec(const armnn::IRuntime::CreationOptions& options)
    : runtime(runtime_options(options)),
      backend_options(options.m_BackendOptions),
      profiles_all(options.m_ProfilingOptions.m_EnableProfiling),
      guid(new_guid()) {
  if (options.m_ProfilingOptions.m_TimelineEnabled && !profiles_all) {
    throw armnn::RuntimeException("a timeline needs profiling to be enabled");
  }
}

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
