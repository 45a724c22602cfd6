#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace ulna::compat {

/// Arm NN's, and Ulna's. A plug-in has one name in both.
constexpr std::pair<std::string_view, std::string_view> backend_names[] = {
    {"CpuRef", "reference"}, {"CpuAcc", "cpu"}, {"GpuAcc", "opencl"}};

inline std::string ulna_backend(std::string_view name) {
  for (const auto& [theirs, ours] : backend_names) {
    name = name == theirs ? ours : name;
  }
  return std::string(name);
}

inline std::string armnn_backend(std::string_view name) {
  for (const auto& [theirs, ours] : backend_names) {
    name = name == ours ? theirs : name;
  }
  return std::string(name);
}

}  // namespace ulna::compat
