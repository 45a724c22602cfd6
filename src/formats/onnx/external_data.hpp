#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lowering/source.hpp"

namespace ulna::onnx {

/// The files in which a model keeps tensors outside itself. Each is mapped once.
class ExternalData {
 public:
  /// Takes from the folder what `files` lack, and adds it to them. With no folder, that is refused.
  ExternalData(std::vector<ExternalFile>& files, std::string folder);

  /// Refuses a location that leads out of the folder, by whatever way.
  SharedBytes file(std::string_view location);

 private:
  std::string resolve(std::string_view location) const;

  std::vector<ExternalFile>& files_;
  std::string folder_;
  std::map<std::string, SharedBytes, std::less<>> by_location_;
};

}  // namespace ulna::onnx
