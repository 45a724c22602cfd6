#pragma once

#include <optional>
#include <string_view>

namespace ulna::tflite {

/// A member of the ZIP archive that TFLite's metadata writer appends to a model. Nothing if there
/// is no such member, or it is compressed, which that writer never does.
std::optional<std::string_view> archived_file(std::string_view model, std::string_view name);

}  // namespace ulna::tflite
