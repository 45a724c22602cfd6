#pragma once

#include <dlfcn.h>
#include <link.h>

#include <armnn/Exceptions.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ulna::compat {

/// It stays loaded until the process ends, since objects that it has made may be anywhere.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) {
      throw armnn::RuntimeException(dlerror());
    }
  }

  /// The last of the process's libraries that `fits`.
  static std::optional<SharedLibrary> find_loaded(
      const std::function<bool(const SharedLibrary&)>& fits) {
    std::vector<std::string> paths;
    const auto note = [](dl_phdr_info* library, size_t, void* list) {
      static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
      return 0;
    };
    dl_iterate_phdr(note, &paths);
    for (auto path = paths.rbegin(); path != paths.rend(); ++path) {
      if (void* handle = dlopen(path->c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
        if (fits(SharedLibrary(handle))) {
          return SharedLibrary(handle);
        }
        dlclose(handle);
      }
    }
    return std::nullopt;
  }

  /// It or one of its dependencies.
  bool has(const char* name) const { return dlsym(handle_, name) != nullptr; }

  template <class Function>
  Function* function(const std::string& name) const {
    void* address = dlsym(handle_, name.c_str());
    if (address == nullptr) {
      throw armnn::RuntimeException("the library has no function " + name);
    }
    return reinterpret_cast<Function*>(address);
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace ulna::compat
