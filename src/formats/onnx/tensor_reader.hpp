#pragma once

#include <string>
#include <string_view>

#include "formats/onnx/external_data.hpp"
#include "ir/constant.hpp"

namespace ulna::onnx {

/// An initialiser, or the value of an attribute.
struct StoredTensor {
  std::string_view name;
  /// Absent if there is a refusal.
  Constant constant{};
  /// 2 or 4 for integers of so few bits, which `constant` widens to 8. Otherwise 0.
  int packed_bits = 0;
  /// Their bytes, for a tensor that is in no file yet.
  Constant packed{};
  std::string refusal{};
};

/// Makes constants of a file's TensorProto messages. Their elements stay where they are.
class TensorReader {
 public:
  TensorReader(Source& source, const ModelOptions& options)
      : file_(source.model), external_(source, options) {}

  StoredTensor dense(std::string_view message);
  StoredTensor sparse(std::string_view message);

 private:
  struct Layout;

  static Layout parse(std::string_view message);
  SharedBytes share(std::string_view part) const;
  SharedBytes external_bytes(const Layout& layout, const TensorType& type);
  Constant elements(const Layout& layout, const TensorType& type);

  SharedBytes file_;
  ExternalData external_;
};

}  // namespace ulna::onnx
