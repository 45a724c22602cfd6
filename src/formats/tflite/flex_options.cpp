#include "formats/tflite/flex_options.hpp"

#include <flatbuffers/flexbuffers.h>

#include <cstring>

#include "base/error.hpp"

namespace ulna::tflite {
namespace {

/// Far above any real options, and far below where FlexBuffers' offsets overflow.
constexpr size_t largest_options = size_t{1} << 20;

flexbuffers::Reference root(const std::vector<uint8_t>& bytes) {
  return flexbuffers::GetRoot(bytes.data(), bytes.size() - 1);
}

template <class List>
Dims dims_in(const List& list) {
  Dims dims;
  for (size_t i = 0; i < list.size(); ++i) {
    dims.push_back(list[i].AsInt32());
  }
  return dims;
}

}  // namespace

FlexOptions::FlexOptions(const SharedBytes& bytes) {
  require(bytes.size > 0 && bytes.size <= largest_options,
          "the custom options have {} bytes; 1 to {} are accepted", bytes.size, largest_options);
  // The copy is aligned, and its extra zero ends any key that the verifier let run on.
  bytes_.resize(bytes.size + 1);
  std::memcpy(bytes_.data(), bytes.begin(), bytes.size);
  std::vector<uint8_t> visited;
  require(flexbuffers::VerifyBuffer(bytes_.data(), bytes.size, &visited) && root(bytes_).IsMap(),
          "the custom options are not a valid FlexBuffers map");
}

double FlexOptions::real(const char* key, std::optional<double> fallback) const {
  const flexbuffers::Reference value = root(bytes_).AsMap()[key];
  if (value.IsNull() && fallback) {
    return *fallback;
  }
  require(value.IsNumeric() || value.IsBool(), "the option '{}' is missing or not a number", key);
  return value.AsDouble();
}

int32_t FlexOptions::integer(const char* key, std::optional<int32_t> fallback) const {
  const double value = real(key, fallback);
  require(value >= INT32_MIN && value <= INT32_MAX, "the option '{}' is {}, which is no int32", key,
          value);
  return static_cast<int32_t>(value);
}

std::string FlexOptions::text(const char* key) const {
  const flexbuffers::Reference value = root(bytes_).AsMap()[key];
  require(value.IsString(), "the option '{}' is missing or not text", key);
  return value.AsString().str();
}

Dims FlexOptions::dims(const char* key) const {
  const flexbuffers::Reference value = root(bytes_).AsMap()[key];
  require(value.IsTypedVector() || value.IsUntypedVector(),
          "the option '{}' is missing or not a list", key);
  return value.IsTypedVector() ? dims_in(value.AsTypedVector()) : dims_in(value.AsVector());
}

}  // namespace ulna::tflite
