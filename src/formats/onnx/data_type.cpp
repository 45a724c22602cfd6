#include "formats/onnx/data_type.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace ulna::onnx {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DataType> dtype{};
  std::optional<SubByteType> sub_byte{};
};

/// By their codes.
constexpr auto element_types = std::to_array<ElementType>({
    {"undefined"},
    {"float", DataType::float32},
    {"uint8", DataType::uint8},
    {"int8", DataType::int8},
    {"uint16", DataType::uint16},
    {"int16", DataType::int16},
    {"int32", DataType::int32},
    {"int64", DataType::int64},
    {"string"},
    {"bool", DataType::boolean},
    {"float16", DataType::float16},
    {"double", DataType::float64},
    {"uint32", DataType::uint32},
    {"uint64", DataType::uint64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::bfloat16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", {}, SubByteType{4, DataType::uint8}},
    {"int4", {}, SubByteType{4, DataType::int8}},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", {}, SubByteType{2, DataType::uint8}},
    {"int2", {}, SubByteType{2, DataType::int8}},
});

bool has_name(int64_t code) { return code >= 0 && code < std::ssize(element_types); }

}  // namespace

std::optional<DataType> find_data_type(int64_t code) {
  return has_name(code) ? element_types[code].dtype : std::nullopt;
}

DataType data_type(int64_t code) {
  if (const std::optional<DataType> dtype = find_data_type(code)) {
    return *dtype;
  }
  unsupported(
      "the element type {} is not supported; bool, 8- to 64-bit integers, bfloat16, float16, "
      "float32 and float64 are",
      has_name(code) ? std::string(element_types[code].name) : std::to_string(code));
}

int64_t type_code(DataType dtype) {
  return std::ranges::find(element_types, std::optional(dtype), &ElementType::dtype) -
         element_types.begin();
}

std::optional<SubByteType> find_sub_byte_type(int64_t code) {
  return has_name(code) ? element_types[code].sub_byte : std::nullopt;
}

int64_t type_code(const SubByteType& type) {
  return std::ranges::find(element_types, std::optional(type), &ElementType::sub_byte) -
         element_types.begin();
}

}  // namespace ulna::onnx
