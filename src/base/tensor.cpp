#include "base/tensor.hpp"

#include <algorithm>
#include <cstring>

#include "base/allocation.hpp"
#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace ulna {
namespace {

struct DataTypeFacts {
  std::string_view name;
  size_t size;
  int64_t lowest;
  int64_t highest;
};

constexpr DataTypeFacts data_types[] = {
    {"bool", 1, 0, 1},
    {"int8", 1, INT8_MIN, INT8_MAX},
    {"uint8", 1, 0, UINT8_MAX},
    {"int16", 2, INT16_MIN, INT16_MAX},
    {"uint16", 2, 0, UINT16_MAX},
    {"int32", 4, INT32_MIN, INT32_MAX},
    {"uint32", 4, 0, UINT32_MAX},
    {"int64", 8, INT64_MIN, INT64_MAX},
    {"uint64", 8, 0, INT64_MAX},
    {"float16", 2, 0, 0},
    {"float32", 4, 0, 0},
    {"float64", 8, 0, 0},
    {"bfloat16", 2, 0, 0},
};

const DataTypeFacts& facts(DataType dtype) { return data_types[static_cast<size_t>(dtype)]; }

}  // namespace

size_t size_of(DataType dtype) { return facts(dtype).size; }

std::string_view to_string(DataType dtype) { return facts(dtype).name; }

int64_t lowest(DataType dtype) { return facts(dtype).lowest; }

int64_t highest(DataType dtype) { return facts(dtype).highest; }

size_t TensorType::byte_size() const {
  return checked_multiply(shape.count(), static_cast<int64_t>(size_of(dtype)));
}

std::string to_string(const TensorType& type) { return format("{}{}", type.dtype, type.shape); }

Tensor::Tensor(DataType dtype, const Shape& shape)
    : dtype_(dtype), shape_(shape), storage_(allocate(byte_size())) {}

size_t Tensor::byte_size() const { return TensorType{dtype_, shape_}.byte_size(); }

size_t Tensor::checked_count(DataType expected) const {
  if (expected != dtype_) {
    fail(ErrorKind::invalid_input, "the tensor holds {}, not {}", dtype_, expected);
  }
  return shape_.count();
}

bool fits(const Shape& shape, const TensorInfo& info) {
  const auto dim_fits = [](int64_t dim, int64_t declared) {
    return declared == Shape::open || dim == declared;
  };
  if (std::any_of(shape.begin(), shape.end(), [](int64_t dim) { return dim < 0; })) {
    return false;
  }
  return !info.has_rank ||
         std::equal(shape.begin(), shape.end(), info.shape.begin(), info.shape.end(), dim_fits);
}

Tensor copy_of(const TensorView& tensor) {
  Tensor copy(tensor.dtype, tensor.shape);
  if (copy.byte_size() > 0) {
    std::memcpy(copy.data(), tensor.data, copy.byte_size());
  }
  return copy;
}

}  // namespace ulna
