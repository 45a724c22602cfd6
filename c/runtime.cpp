#include "handles.hpp"

using namespace ulna::c;

namespace {

const std::vector<UlnaBackendInfo>& backends_of(const UlnaRuntime& runtime) {
  const std::lock_guard lock(runtime.backends_mutex);
  if (runtime.backends.empty()) {
    const auto& started = runtime.value.device_spec().supported_backends();
    runtime.backends.reserve(started.size());
    for (const ulna::BackendInfo& info : started) {
      runtime.backends.push_back(
          {info.name.c_str(), info.device.c_str(), info.instruction_set.c_str()});
    }
  }
  return runtime.backends;
}

}  // namespace

const char* ulna_version() { return ulna::version(); }

UlnaError* ulna_runtime_options_create(UlnaRuntimeOptions** options) {
  return create(options, "options");
}

UlnaError* ulna_runtime_options_set_opencl_device(UlnaRuntimeOptions* options, const char* device) {
  return guarded([&] { settings(options).opencl_device = not_null(device, "device"); });
}

UlnaError* ulna_runtime_options_add_plugin(UlnaRuntimeOptions* options, const char* path) {
  return guarded([&] { settings(options).plugins.emplace_back(not_null(path, "path")); });
}

UlnaError* ulna_runtime_options_set_log(UlnaRuntimeOptions* options, UlnaLog log, void* context) {
  return guarded([&] {
    not_null(log, "log");
    settings(options).log = [log, context](ulna::LogLevel level, std::string_view message) {
      log(context, level == ulna::LogLevel::info ? ULNA_LOG_INFO : ULNA_LOG_WARNING,
          std::string(message).c_str());
    };
  });
}

void ulna_runtime_options_free(UlnaRuntimeOptions* options) { destroy(options); }

UlnaError* ulna_runtime_create(const UlnaRuntimeOptions* options, UlnaRuntime** runtime) {
  return give(runtime, "runtime", [&] {
    return new UlnaRuntime{{}, ulna::Runtime(settings_or_defaults(options))};
  });
}

UlnaError* ulna_runtime_backend_count(const UlnaRuntime* runtime, size_t* count) {
  return give(count, "count", [&] { return backends_of(checked(runtime, "runtime")).size(); });
}

UlnaError* ulna_runtime_backend(const UlnaRuntime* runtime, size_t index,
                                const UlnaBackendInfo** info) {
  return give(info, "info", [&] { return &item(backends_of(checked(runtime, "runtime")), index); });
}

void ulna_runtime_free(UlnaRuntime* runtime) { destroy(runtime); }
