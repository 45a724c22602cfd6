#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include <ulna/tensor.hpp>

namespace ulna::support {

using Json = nlohmann::ordered_json;

void print_json(const Json& report);

/// An object with the name, dtype and shape.
Json tensor_json(std::string_view name, const TensorView& tensor);

/// Replaces what is not UTF-8 with U+FFFD.
std::string to_valid_utf8(std::string_view text);

}  // namespace ulna::support
