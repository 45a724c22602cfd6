#pragma once

#include <memory>
#include <string>

namespace ulna {

/// A library that is opened at run time, and closed with its last copy.
class SharedLibrary {
 public:
  /// False as a bool if it does not open. A lazy one may lack functions that are never called.
  explicit SharedLibrary(const std::string& path, bool is_lazy = false);

  explicit operator bool() const { return handle_ != nullptr; }

  /// The loader's own message.
  const std::string& failure() const { return failure_; }

  /// Null if there is no such symbol.
  void* find(const char* name) const;

  /// For a library that leaves threads behind.
  void never_close();

 private:
  std::shared_ptr<void> handle_;
  std::string failure_;
};

/// A symbol of the program, or of a library that it has preloaded. Null if there is none.
void* find_global_symbol(const char* name);

}  // namespace ulna
