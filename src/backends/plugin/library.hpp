#pragma once

#include <ulna/plugin.h>

#include <string>

#include <ulna/device_spec.hpp>

#include "platform/shared_library.hpp"

namespace ulna::plugin {

/// A plug-in's shared library, opened and checked.
class Library {
 public:
  /// The error says what is wrong with it.
  explicit Library(const std::string& path);
  Library(const Library&) = delete;
  ~Library();

  const UlnaPlugin& functions() const { return *functions_; }
  void* state() const { return state_; }

  /// Starts its device, once.
  BackendInfo start();

 private:
  SharedLibrary library_;
  const UlnaPlugin* functions_ = nullptr;
  void* state_ = nullptr;
  bool is_started_ = false;
};

/// Throws an Error of the kind `device` with what a plug-in's function returned, unless it is null.
void check(const char* failure);

}  // namespace ulna::plugin
