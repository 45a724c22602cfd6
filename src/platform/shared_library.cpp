#include "platform/shared_library.hpp"

#include <dlfcn.h>

namespace ulna {
namespace {

struct LibraryCloser {
  bool closes = true;

  void operator()(void* handle) const {
    if (closes) {
      dlclose(handle);
    }
  }
};

}  // namespace

SharedLibrary::SharedLibrary(const std::string& path, bool is_lazy) {
  if (void* handle = dlopen(path.c_str(), (is_lazy ? RTLD_LAZY : RTLD_NOW) | RTLD_LOCAL)) {
    handle_ = {handle, LibraryCloser()};
  } else {
    failure_ = dlerror();
  }
}

void* SharedLibrary::find(const char* name) const {
  return handle_ ? dlsym(handle_.get(), name) : nullptr;
}

void SharedLibrary::never_close() {
  if (handle_) {
    std::get_deleter<LibraryCloser>(handle_)->closes = false;
  }
}

void* find_global_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

}  // namespace ulna
