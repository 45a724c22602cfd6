#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/allocation.hpp"
#include "base/shape.hpp"

namespace ulna::tflite {

/// The options of a custom operator, in a verified FlexBuffers map. Asking for one that is absent
/// and has no default, or is of another type, refuses the model.
class FlexOptions {
 public:
  explicit FlexOptions(const SharedBytes& bytes);

  double real(const char* key, std::optional<double> fallback = {}) const;
  int32_t integer(const char* key, std::optional<int32_t> fallback = {}) const;
  std::string text(const char* key) const;
  Dims dims(const char* key) const;

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace ulna::tflite
