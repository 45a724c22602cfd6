#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace ulna::onnx {

/// Each operator's name and its limits, which are often empty. Sorted by name. An operator from
/// outside ONNX's own domain has its domain in front: "com.microsoft.QGemm".
std::vector<std::pair<std::string_view, std::string_view>> supported_operators();

}  // namespace ulna::onnx
