#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <ulna/runtime.hpp>

namespace ulna::litert {

/// What the options of `load_delegate` ask for.
struct Settings {
  RuntimeOptions runtime;
  SessionOptions session;
  /// Absent for as many as the interpreter has.
  std::optional<int> threads;
  /// Whether nodes that Ulna lacks stay with the host. Otherwise they are an error.
  bool leaves_nodes = true;
  /// Where to draw the steps of a part. Empty for nowhere.
  std::string dot_path;

  void log(LogLevel level, std::string_view message) const { runtime.log(level, message); }
};

/// Refuses a key or a value that it does not know.
Settings read_settings(const std::map<std::string, std::string>& options);

}  // namespace ulna::litert
