#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/allocation.hpp"

namespace ulna::onnx {

/// The files in which a model keeps tensors outside itself. Each is mapped once.
class ExternalData {
 public:
  /// With no folder, all external data is refused.
  explicit ExternalData(std::string folder) : folder_(std::move(folder)) {}

  /// Refuses a location that leads out of the folder, by whatever way.
  const SharedBytes& file(std::string_view location);

 private:
  std::string resolve(std::string_view location) const;

  std::string folder_;
  std::map<std::string_view, SharedBytes> files_;
};

}  // namespace ulna::onnx
