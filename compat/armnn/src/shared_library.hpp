#pragma once

#include <dlfcn.h>

#include <armnn/Exceptions.hpp>
#include <string>

namespace ulna::compat {

/// It stays loaded until the process ends, since objects that it has made may be anywhere.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path, int mode = RTLD_NOW)
      : handle_(dlopen(path.c_str(), mode)) {
    if (handle_ == nullptr) {
      throw armnn::RuntimeException(dlerror());
    }
  }

  static bool is_loaded(const char* name) {
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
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
  void* handle_;
};

}  // namespace ulna::compat
