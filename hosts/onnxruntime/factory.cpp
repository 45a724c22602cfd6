// The library's two entry points, and the factory that makes a provider for each session.

#include <map>
#include <mutex>
#include <string>

#include <ulna/runtime.hpp>

#include "hosts/onnxruntime/options.hpp"
#include "hosts/onnxruntime/provider.hpp"

namespace ulna::ort {
namespace {

class Factory : public OrtEpFactory {
 public:
  Factory(const Host& host, const OrtLogger* logger)
      : OrtEpFactory{}, host_(host), logger_(logger) {
    ort_version_supported = api_version;
    GetName = [](const OrtEpFactory*) { return provider_name; };
    GetVendor = [](const OrtEpFactory*) { return "Ulna"; };
    GetVendorId = [](const OrtEpFactory*) { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) { return version(); };
    GetSupportedDevices = list_devices;
    CreateEp = create_provider;
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) { delete static_cast<Provider*>(provider); };

    // Tensors are always in the host's own memory. A GPU backend copies them itself.
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) { return give_none(allocator); };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) {};
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) {
      return give_none(transfer);
    };
    IsStreamAware = [](const OrtEpFactory*) { return false; };
  }

 private:
  template <class Object>
  static OrtStatus* give_none(Object** object) {
    *object = nullptr;
    return nullptr;
  }

  /// To the host, Ulna is one device: the processor. The option `backends` chooses among its own.
  static OrtStatus* list_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                                 size_t count, OrtEpDevice** supported, size_t capacity,
                                 size_t* supported_count) {
    const Host& host = static_cast<Factory*>(factory)->host_;
    *supported_count = 0;
    return host.guard([&] {
      for (size_t i = 0; i < count && capacity > 0 && *supported_count == 0; ++i) {
        if (host[HardwareDevice_Type](devices[i]) == OrtHardwareDeviceType_CPU) {
          host.call(CreateEpDevice, factory, devices[i], nullptr, nullptr, supported);
          *supported_count = 1;
        }
      }
    });
  }

  static OrtStatus* create_provider(OrtEpFactory* factory, const OrtHardwareDevice* const*,
                                    const OrtKeyValuePairs* const*, size_t,
                                    const OrtSessionOptions* session_options,
                                    const OrtLogger* logger, OrtEp** provider) {
    auto& self = *static_cast<Factory*>(factory);
    *provider = nullptr;
    return self.host_.guard([&] {
      const ProviderOptions options = read_options(self.host_, session_options);
      *provider = new Provider(self.host_, logger, self.runtime_for(options.opencl_device),
                               options.session);
    });
  }

  /// Sessions share a runtime, and so its threads and its GPU context.
  Runtime runtime_for(const std::string& opencl_device) {
    const auto log = [host = host_, logger = logger_](LogLevel level, std::string_view message) {
      host.log(logger, level == LogLevel::info ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING,
               std::string(message));
    };
    const std::lock_guard lock(mutex_);
    const RuntimeOptions options{.opencl_device = opencl_device, .log = log};
    return runtimes_.try_emplace(opencl_device, options).first->second;
  }

  Host host_;
  /// The host's default one, which outlives its sessions.
  const OrtLogger* logger_;
  std::mutex mutex_;
  std::map<std::string, Runtime> runtimes_;
};

}  // namespace

extern "C" ULNA_API OrtStatus* CreateEpFactories(const char* /*registered_name*/,
                                                 const OrtApiBase* base, const OrtLogger* logger,
                                                 OrtEpFactory** factories, size_t capacity,
                                                 size_t* count) {
  const Host host(*base);
  return host.guard([&] {
    // 1.23.0 cannot share a model between a plug-in and itself. An even older host passes other
    // arguments after `base`, so this comes before any use of them.
    if (!host.is_at_least(api_version, 1)) {
      const std::string needed = "Ulna's provider needs ONNX Runtime 1.23.1 or later";
      throw Error(ErrorKind::unsupported, needed + ", and this is " + base->GetVersionString());
    }
    if (capacity == 0) {
      throw Error(ErrorKind::invalid_input, "there is no room for Ulna's factory");
    }
    factories[0] = new Factory(host, logger);
    *count = 1;
  });
}

extern "C" ULNA_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<Factory*>(factory);
  return nullptr;
}

}  // namespace ulna::ort
