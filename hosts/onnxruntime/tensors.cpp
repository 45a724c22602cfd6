#include "hosts/onnxruntime/tensors.hpp"

#include <array>
#include <utility>

namespace ulna::ort {
namespace {

struct ElementType {
  /// In TensorProto.DataType.
  int code;
  DataType dtype;
  int packed_bits = 0;
};

constexpr ElementType element_types[] = {
    {1, DataType::float32},   {2, DataType::uint8},     {3, DataType::int8},
    {4, DataType::uint16},    {5, DataType::int16},     {6, DataType::int32},
    {7, DataType::int64},     {9, DataType::boolean},   {10, DataType::float16},
    {11, DataType::float64},  {12, DataType::uint32},   {13, DataType::uint64},
    {16, DataType::bfloat16}, {21, DataType::uint8, 4}, {22, DataType::int8, 4},
    {25, DataType::uint8, 2}, {26, DataType::int8, 2},
};

ElementType element_type_of(const Host& host, const OrtTensorTypeAndShapeInfo* info) {
  const int code = host.get(GetTensorElementType, info);
  for (const ElementType& type : element_types) {
    if (type.code == code) {
      return type;
    }
  }
  throw Error(ErrorKind::unsupported, "Ulna lacks ONNX's element type " + std::to_string(code));
}

void refuse_if_packed(int packed_bits) {
  if (packed_bits != 0) {
    throw Error(ErrorKind::unsupported, "only constants may have elements of 2 or 4 bits");
  }
}

/// The host too writes an open dimension as -1.
Shape shape_of(const Host& host, const OrtTensorTypeAndShapeInfo* info) {
  std::array<int64_t, Shape::max_rank> dims{};
  const size_t rank = host.get(GetDimensionsCount, info);
  if (rank > dims.size()) {
    throw Error(ErrorKind::unsupported, "a tensor has " + std::to_string(rank) +
                                            " dimensions; Ulna takes up to " +
                                            std::to_string(dims.size()));
  }
  host.call(GetDimensions, info, dims.data(), rank);
  return Shape(std::span(dims).first(rank));
}

}  // namespace

int element_code_of(DataType dtype) {
  for (const ElementType& type : element_types) {
    if (type.dtype == dtype && type.packed_bits == 0) {
      return type.code;
    }
  }
  throw Error(ErrorKind::internal,
              "no tensor of the host's holds " + std::string(to_string(dtype)));
}

std::string name_of(const Host& host, const OrtValueInfo* value) {
  return value == nullptr ? "" : host.get(GetValueInfoName, value);
}

OnnxGraph::Port port_of(const Host& host, const OrtValueInfo* value) {
  std::string name = name_of(host, value);
  const OrtTypeInfo* type = host.get(GetValueInfoTypeInfo, value);
  if (type == nullptr || host.get(GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR) {
    throw Error(ErrorKind::unsupported, "'" + name + "' is not a dense tensor");
  }
  const OrtTensorTypeAndShapeInfo* info = host.get(CastTypeInfoToTensorInfo, type);
  const ElementType element = element_type_of(host, info);
  refuse_if_packed(element.packed_bits);
  const Shape shape = shape_of(host, info);
  // Before 1.24, a scalar cannot be told from a tensor of unknown rank.
  const bool has_rank =
      shape.rank() > 0 || (host.is_at_least(24) && host[TensorTypeAndShape_HasShape](info));
  return {std::move(name), element.dtype, has_rank ? std::optional(shape) : std::nullopt};
}

TensorView view_of(const Host& host, const OrtValue* value) {
  const OnnxGraph::Initializer stored = initializer_of(host, {}, value);
  refuse_if_packed(stored.packed_bits);
  return stored.tensor;
}

OnnxGraph::Initializer initializer_of(const Host& host, std::string name, const OrtValue* value) {
  if (value == nullptr) {
    throw Error(ErrorKind::internal, "ONNX Runtime has no value for a tensor");
  }
  const auto info = host.own(host.get(GetTensorTypeAndShape, value), ReleaseTensorTypeAndShapeInfo);
  const ElementType element = element_type_of(host, info.get());
  return {std::move(name),
          {element.dtype, shape_of(host, info.get()), host.get(GetTensorData, value)},
          element.packed_bits};
}

}  // namespace ulna::ort
