#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ulna/export.hpp>
#include <ulna/shape.hpp>

namespace ulna {

enum class DataType : uint8_t {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  bfloat16,
};

/// Bytes per element.
ULNA_API size_t size_of(DataType dtype);

/// NumPy's name for the type: "bool", "int8", "float32" and so on.
ULNA_API std::string_view to_string(DataType dtype);

/// The DataType of a C++ type.
template <class T>
constexpr DataType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DataType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DataType::float32 : DataType::float64;
  } else if constexpr (sizeof(T) == 1) {
    return is_signed ? DataType::int8 : DataType::uint8;
  } else if constexpr (sizeof(T) == 2) {
    return is_signed ? DataType::int16 : DataType::uint16;
  } else if constexpr (sizeof(T) == 4) {
    return is_signed ? DataType::int32 : DataType::uint32;
  } else {
    return is_signed ? DataType::int64 : DataType::uint64;
  }
}

/// All that is known of a tensor before a run.
struct ULNA_API TensorType {
  DataType dtype = DataType::float32;
  Shape shape;

  size_t byte_size() const;
  bool operator==(const TensorType& other) const = default;
};

/// "float32[1, 224, 224, 3]"
ULNA_API std::string to_string(const TensorType& type);

/// Someone else's elements, dense and row-major, to be read.
struct TensorView {
  TensorView() = default;
  TensorView(DataType dtype, const Shape& shape, const void* data)
      : dtype(dtype), shape(shape), data(data) {}
  template <class T>
  TensorView(const T* data, const Shape& shape) : TensorView(dtype_of<T>(), shape, data) {}

  DataType dtype = DataType::float32;
  Shape shape;
  const void* data = nullptr;
};

/// Someone else's elements, dense and row-major, to be written.
struct MutableTensorView {
  MutableTensorView() = default;
  MutableTensorView(DataType dtype, const Shape& shape, void* data)
      : dtype(dtype), shape(shape), data(data) {}
  template <class T>
  MutableTensorView(T* data, const Shape& shape) : MutableTensorView(dtype_of<T>(), shape, data) {}

  operator TensorView() const { return {dtype, shape, data}; }

  DataType dtype = DataType::float32;
  Shape shape;
  void* data = nullptr;
};

/// A tensor that owns its memory. Copies share the elements.
class ULNA_API Tensor {
 public:
  Tensor() = default;
  /// Allocates the elements, aligned to 64 bytes and not initialised.
  Tensor(DataType dtype, const Shape& shape);

  DataType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t byte_size() const;
  void* data() { return storage_.get(); }
  const void* data() const { return storage_.get(); }

  /// The elements. Throws unless T is the tensor's type.
  template <class T>
  std::span<T> values() {
    return {static_cast<T*>(data()), checked_count(dtype_of<T>())};
  }
  template <class T>
  std::span<const T> values() const {
    return {static_cast<const T*>(data()), checked_count(dtype_of<T>())};
  }

  operator TensorView() const { return {dtype_, shape_, data()}; }
  operator MutableTensorView() { return {dtype_, shape_, data()}; }

 private:
  friend class ResultBlocks;

  size_t checked_count(DataType expected) const;

  DataType dtype_ = DataType::float32;
  Shape shape_{0};
  std::shared_ptr<void> storage_;
};

/// real = scale * (stored - zero_point), with one pair in all or one for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int axis = 0;
};

/// An input or output as the model declares it.
struct TensorInfo {
  std::string name;
  DataType dtype = DataType::float32;
  /// Holds `Shape::open` where a dimension is not fixed.
  Shape shape;
  /// False where the model does not even declare a rank; `shape` then says nothing.
  bool has_rank = true;
  std::optional<Quantization> quantization;
  /// By axis: what an ONNX model calls its open dimensions, such as "batch". Some may have no name.
  std::map<int, std::string> dimension_names{};
};

}  // namespace ulna
