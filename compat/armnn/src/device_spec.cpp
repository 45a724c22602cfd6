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

RuntimeOptions runtime_options(const armnn::IRuntime::CreationOptions& given,
                               const HostedBackends& hosted) {
  RuntimeOptions options{.plugins = hosted.plugins, .log = log_message};
  for (const auto& [backend, allocator] : given.m_CustomAllocatorMap) {
    use_allocator(backend, allocator, options);
  }
  return options;
}

}  // namespace

DeviceSpec::DeviceSpec(const armnn::IRuntime::CreationOptions& options)
    : hosted(options),
      runtime(runtime_options(options, hosted)),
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
    for (const auto& [id, factory] : hosted.factories) {
      backends_.insert(id);
    }
  });
  return backends_;
}

bool DeviceSpec::is_ulnas(const armnn::BackendId& backend) const {
  return is_on_host(backend) ||
         (!hosted.factories.contains(backend) && GetSupportedBackends().contains(backend));
}

}  // namespace ulna::compat
