#pragma once

#include <map>
#include <string>
#include <string_view>

#include <ulna/model.hpp>

#include "lowering/source.hpp"

namespace ulna::onnx {

/// The files in which a model keeps tensors outside itself. Each is opened once.
class ExternalData {
 public:
  /// Takes from the folder what the source lacks, and adds it there. With no folder, that is
  /// refused.
  ExternalData(Source& source, const ModelOptions& options);

  /// Refuses a location that leads out of the folder, by whatever way. If the model's file is a
  /// link, its data may also link into the folder where that leads, as in a Hugging Face cache.
  SharedBytes file(std::string_view location);

 private:
  std::string resolve(std::string_view location) const;

  Source& source_;
  std::string folder_;
  bool maps_files_;
  std::map<std::string, SharedBytes, std::less<>> by_location_;
};

}  // namespace ulna::onnx
