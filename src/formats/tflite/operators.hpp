#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace ulna::tflite {

/// Each builtin and custom operator that Ulna runs, sorted by name, with a note of its limits.
std::vector<std::pair<std::string_view, std::string_view>> supported_operators();

}  // namespace ulna::tflite
