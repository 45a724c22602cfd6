#include "hosted_backends.hpp"

#include <fnmatch.h>

#include <filesystem>

#include "errors.hpp"
#include "shared_library.hpp"
#include "support/files.hpp"

/// A library finds this among its dependencies only if it was built against Ulna.
extern "C" void ulna_armnn_marker() {}

namespace ulna::compat {
namespace {

/// VENDOR_NAME_backend.so, perhaps with a version after it.
bool is_named_as_backend(const std::string& path) {
  return fnmatch("?*_?*_backend.so*", path.substr(path.rfind('/') + 1).c_str(), 0) == 0;
}

/// It follows the library, so that an installation can be moved.
std::string default_folder() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&default_folder), &self);
  return std::filesystem::path(self.dli_fname).replace_filename("ulna-armnn");
}

}  // namespace

HostedBackends::HostedBackends(const armnn::IRuntime::CreationOptions& options) {
  for (const armnn::BackendId& id : armnn::BackendRegistryInstance().GetBackendIds()) {
    factories[id] = armnn::BackendRegistryInstance().GetFactory(id);
  }
  if (!options.m_DynamicBackendsPath.empty()) {
    search(options.m_DynamicBackendsPath);
  } else if (const std::string folder = default_folder(); support::is_folder(folder)) {
    search(folder);
  }
  std::erase_if(factories, [&](const auto& entry) {
    try {
      if (backends_.emplace_back(entry.second()) == nullptr) {
        throw armnn::BackendUnavailableException("its factory gives null");
      }
      if (auto context = backends_.back()->CreateBackendContext(options)) {
        contexts_.push_back(std::move(context));
      }
      armnn::IBackendInternal::IBackendProfilingPtr no_service;
      profiling_contexts_.push_back(
          backends_.back()->CreateBackendProfilingContext(options, no_service));
      return false;
    } catch (const armnn::BackendUnavailableException& error) {
      ARMNN_LOG(warning) << entry.first << " is not available: " << error.what();
      return true;
    }
  });
}

void HostedBackends::search(const std::string& folder) {
  const auto paths =
      support::is_folder(folder) ? support::files_in(folder) : std::vector<std::string>();
  if (std::ranges::none_of(paths, is_named_as_backend)) {
    plugins = {folder};
    return;
  }
  for (const std::string& path : paths) {
    if (is_named_as_backend(path)) {
      load(path);
    } else if (support::extension_of(path) == ".so") {
      plugins.push_back(path);
    }
  }
}

void HostedBackends::load(const std::string& path) try {
  // Merely loading Arm NN's library would run its initialisers on this one's objects of the same
  // names.
  if (translating_errors<armnn::RuntimeException>([&] {
        return support::read_file(path);
      }).find("libarmnn.so") != std::string::npos) {
    throw armnn::RuntimeException("it is linked with Arm NN itself, and must be compiled again");
  }
  const SharedLibrary library(path);
  if (library.has("ulna_plugin")) {
    return plugins.push_back(path);
  }
  if (!library.has("ulna_armnn_marker")) {
    throw armnn::RuntimeException("it must be compiled against ulna::armnn, and linked with it");
  }
  constexpr armnn::BackendVersion ours = armnn::IBackendInternal::GetApiVersion();
  armnn::BackendVersion theirs;
  library.function<void(uint32_t*, uint32_t*)>("GetVersion")(&theirs.m_Major, &theirs.m_Minor);
  if (theirs.m_Major != ours.m_Major || theirs.m_Minor > ours.m_Minor) {
    raise<armnn::RuntimeException>("it is for version {}.{} of the API", theirs.m_Major,
                                   theirs.m_Minor);
  }
  const char* id = library.function<const char*()>("GetBackendId")();
  if (id == nullptr || *id == 0 || armnn::ParseComputeDevice(id) != armnn::Compute::Undefined ||
      factories.contains(id)) {
    throw armnn::RuntimeException("its id is empty, or is taken");
  }
  factories[id] = [make = library.function<void*()>("BackendFactory")] {
    return armnn::IBackendInternalUniquePtr(static_cast<armnn::IBackendInternal*>(make()));
  };
} catch (const armnn::Exception& error) {
  ARMNN_LOG(warning) << path << " is not loaded: " << error.what();
}

bool HostedBackends::notify(bool (armnn::IBackendContext::*event)(armnn::NetworkId),
                            armnn::NetworkId id) const {
  bool all_agree = true;
  for (const auto& context : contexts_) {
    all_agree &= ((*context).*event)(id);
  }
  return all_agree;
}

}  // namespace ulna::compat
