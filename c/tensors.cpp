#include "tensors.hpp"

#include <algorithm>

#include <ulna/error.hpp>

#include "guard.hpp"

namespace ulna::c {
namespace {

constexpr bool is_same_type(UlnaType constant, DataType dtype) {
  return static_cast<int>(constant) == static_cast<int>(dtype);
}

// Types are converted by number, and C's numbers can never change.
static_assert(is_same_type(ULNA_TYPE_BOOL, DataType::boolean) &&
              is_same_type(ULNA_TYPE_INT8, DataType::int8) &&
              is_same_type(ULNA_TYPE_FLOAT16, DataType::float16) &&
              is_same_type(ULNA_TYPE_BFLOAT16, DataType::bfloat16));
static_assert(ULNA_OPEN == Shape::open);

[[noreturn]] void refuse_tensor(const char* name, const TensorType& type,
                                const std::string& fault) {
  throw Error(ErrorKind::invalid_input,
              std::string("tensor '") + name + "' is " + to_string(type) + ", " + fault);
}

template <class View>
TensorType checked_type(const View& view) {
  not_null(view.name, "name");
  const TensorType type{enumerator(view.type, DataType::bfloat16, "type"),
                        shape_from_c(view.rank, view.shape)};
  if (std::ranges::any_of(type.shape, [](int64_t dim) { return dim < 0; })) {
    refuse_tensor(view.name, type, "but a run needs a size for each dimension");
  }
  if (const size_t bytes = type.byte_size(); bytes > view.byte_size) {
    refuse_tensor(view.name, type,
                  "which takes " + std::to_string(bytes) + " bytes, but its byte_size is " +
                      std::to_string(view.byte_size));
  }
  return type;
}

UlnaTensorInfo info_for_c(const TensorInfo& info) {
  UlnaTensorInfo result{};
  result.name = info.name.c_str();
  result.type = static_cast<int32_t>(info.dtype);
  result.rank = info.has_rank ? info.shape.rank() : ULNA_OPEN;
  result.shape = info.shape.begin();
  if (info.quantization) {
    result.scale_count = info.quantization->scales.size();
    result.scales = info.quantization->scales.data();
    result.zero_points = info.quantization->zero_points.data();
    result.quantized_axis = info.quantization->axis;
  }
  return result;
}

}  // namespace

Shape shape_from_c(int32_t rank, const int64_t* dims) {
  if (rank < 0 || rank > Shape::max_rank) {
    refuse("rank", "is " + std::to_string(rank) + ", but must be from 0 to " +
                       std::to_string(Shape::max_rank));
  }
  return Shape(array_of(dims, rank, "shape"));
}

Input from_c(const UlnaTensorView& view) {
  const auto [dtype, shape] = checked_type(view);
  return {view.name, {dtype, shape, view.data}};
}

Output from_c(const UlnaMutableTensorView& view) {
  const auto [dtype, shape] = checked_type(view);
  return {view.name, {dtype, shape, view.data}};
}

UlnaTensorView view_for_c(const std::string& name, const Tensor& tensor) {
  return {.name = name.c_str(),
          .type = static_cast<int32_t>(tensor.dtype()),
          .rank = tensor.shape().rank(),
          .shape = tensor.shape().begin(),
          .data = tensor.data(),
          .byte_size = tensor.byte_size()};
}

std::vector<UlnaTensorInfo> infos_for_c(const std::vector<TensorInfo>& infos) {
  std::vector<UlnaTensorInfo> result(infos.size());
  std::ranges::transform(infos, result.begin(), info_for_c);
  return result;
}

}  // namespace ulna::c
