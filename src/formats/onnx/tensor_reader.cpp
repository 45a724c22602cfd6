#include "formats/onnx/tensor_reader.hpp"

#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/arithmetic.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/source_file.hpp"
#include "formats/onnx/data_type.hpp"
#include "formats/onnx/wire.hpp"

namespace ulna::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores elements little-endian");

/// A field of TensorProto that lists elements one by one.
struct ElementField {
  uint32_t number;
  NumberCoding coding;
};

ElementField element_field(DataType dtype) {
  switch (dtype) {
    case DataType::float32:
      return {4, NumberCoding::fixed32};
    case DataType::int64:
      return {7, NumberCoding::varint};
    case DataType::float64:
      return {10, NumberCoding::fixed64};
    case DataType::uint32:
    case DataType::uint64:
      return {11, NumberCoding::varint};
    default:
      return {5, NumberCoding::varint};
  }
}

void for_each_element(std::string_view message, ElementField field,
                      FunctionRef<void(uint64_t)> visit) {
  for (Fields fields(message); fields.next();) {
    if (fields.number() == field.number) {
      fields.for_each(field.coding, visit);
    }
  }
}

/// The one run of packed floats that holds all of a tensor's elements, which is as good as raw
/// data.
std::optional<std::string_view> float_run(std::string_view message, const TensorType& type) {
  const ElementField field = element_field(type.dtype);
  for (Fields fields(message); field.coding != NumberCoding::varint && fields.next();) {
    if (fields.number() == field.number && fields.is_length_delimited()) {
      const std::string_view run = fields.bytes();
      if (run.size() == type.byte_size()) {
        return run;
      }
    }
  }
  return std::nullopt;
}

Constant listed_elements(const TensorType& type, const SharedBytes& message) {
  const ElementField field = element_field(type.dtype);
  int64_t count = 0;
  for_each_element(fetch(message).text(), field, [&](uint64_t) { ++count; });
  require(count == type.shape.count(), "a constant {} needs {} elements, but has {}", type,
          type.shape.count(), count);
  return Constant::decoded(type, message, Hash().add("listed"), [=](const MutableTensorView& out) {
    const size_t width = size_of(out.dtype);
    auto* next = static_cast<std::byte*>(out.data);
    for_each_element(fetch(message).text(), field, [&](uint64_t bits) {
      std::memcpy(next, &bits, width);
      next += width;
    });
  });
}

size_t parse_size(std::string_view text) {
  size_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  require(error == std::errc() && end == text.end(),
          "the external data offset or length '{}' is not a whole number", text);
  return size;
}

/// Sparse indices are either flat already, or a row of coordinates for each value.
std::vector<int64_t> flat_indices(const Constant& indices, int64_t count, const Shape& shape) {
  const bool is_flat = indices.type().shape.rank() == 1;
  const Shape bounds = is_flat ? Shape{shape.count()} : shape;
  require(indices.type().shape == (is_flat ? Shape{count} : Shape{count, shape.rank()}),
          "a sparse tensor {} with {} values has indices {}", shape, count, indices.type());
  const std::vector<int64_t> coordinates = indices.integers();
  std::vector<int64_t> flat(count);
  for (int64_t i = 0; i < count; ++i) {
    for (int axis = 0; axis < bounds.rank(); ++axis) {
      const int64_t index = coordinates[i * bounds.rank() + axis];
      require(index >= 0 && index < bounds[axis], "the sparse index {} is outside the shape {}",
              index, shape);
      flat[i] = flat[i] * bounds[axis] + index;
    }
  }
  return flat;
}

}  // namespace

struct TensorReader::Layout {
  std::string_view message;
  std::string_view name{};
  std::vector<int64_t> dims{};
  int64_t type_code = 0;
  std::optional<std::string_view> raw_data{};
  bool is_external = false;
  /// StringStringEntryProto messages.
  std::vector<std::string_view> external_data{};
};

TensorReader::Layout TensorReader::parse(std::string_view message) {
  Layout layout{message};
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1:
        fields.for_each(NumberCoding::varint, [&](int64_t dim) { layout.dims.push_back(dim); });
        break;
      case 2:
        layout.type_code = fields.integer();
        break;
      case 8:
        layout.name = fields.bytes();
        break;
      case 9:
        layout.raw_data = fields.bytes();
        break;
      case 13:
        layout.external_data.push_back(fields.bytes());
        break;
      case 14:
        layout.is_external = fields.integer() == 1;
        break;
    }
  }
  return layout;
}

SharedBytes TensorReader::share(std::string_view part) const {
  return {{file_.data, part.data()}, part.size(), part.empty() ? nullptr : file_.file};
}

SharedBytes TensorReader::external_bytes(const Layout& layout, const TensorType& type) {
  std::string_view location;
  size_t offset = 0;
  size_t length = 0;
  for (const std::string_view entry : layout.external_data) {
    const std::string_view key = bytes_field(entry, 1);
    const std::string_view value = bytes_field(entry, 2);
    if (key == "location") {
      location = value;
    } else if (key == "offset") {
      offset = parse_size(value);
    } else if (key == "length") {
      length = parse_size(value);
    }
  }
  const SharedBytes file = external_.file(location);
  length = length == 0 ? type.byte_size() : length;
  require(offset <= file.size && length <= file.size - offset,
          "the external data file '{}' is cut off: it has {} bytes, and {} are needed at offset {}",
          location, file.size, length, offset);
  return file.slice(offset, length);
}

Constant TensorReader::elements(const Layout& layout, const TensorType& type) {
  if (layout.is_external) {
    return Constant::stored(type, external_bytes(layout, type));
  }
  if (const auto raw = layout.raw_data ? layout.raw_data : float_run(layout.message, type)) {
    return Constant::stored(type, share(*raw));
  }
  return listed_elements(type, share(layout.message));
}

StoredTensor TensorReader::dense(std::string_view message) {
  const Layout layout = parse(message);
  try {
    const Shape shape(layout.dims);
    if (const auto type = find_sub_byte_type(layout.type_code)) {
      const Constant packed =
          elements(layout, {DataType::uint8, {ceil_div(shape.count(), 8 / type->bits)}});
      return {layout.name,
              Constant::unpacked({type->widened, shape}, packed, type->bits, share(message)),
              type->bits};
    }
    return {layout.name, elements(layout, {data_type(layout.type_code), shape})};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unsupported) {
      return {.name = layout.name, .refusal = error.what()};
    }
    fail(error.kind(), "tensor '{}': {}", layout.name, error.what());
  }
}

StoredTensor TensorReader::sparse(std::string_view message) {
  StoredTensor tensor = dense(bytes_field(message, 1));
  const Constant values = tensor.constant;
  if (!values) {
    return tensor;
  }
  Shape shape;
  for_each_element(message, {3, NumberCoding::varint}, [&](int64_t dim) { shape.push_back(dim); });
  const TensorType type{values.type().dtype, shape};
  const size_t byte_size = type.byte_size();

  std::vector<int64_t> places;
  if (const int64_t count = values.type().shape.count(); count > 0) {
    const Constant indices = dense(bytes_field(message, 2)).constant;
    require(static_cast<bool>(indices), "the sparse tensor '{}' has no int64 indices", tensor.name);
    places = flat_indices(indices, count, shape);
  }
  const auto decode = [=](const MutableTensorView& out) {
    const ConstantData source = values.read();
    const size_t width = size_of(out.dtype);
    std::memset(out.data, 0, byte_size);
    for (size_t i = 0; i < places.size(); ++i) {
      std::memcpy(static_cast<std::byte*>(out.data) + places[i] * width,
                  source.as<std::byte>() + i * width, width);
    }
  };
  tensor.constant = Constant::decoded(type, share(message), Hash().add("sparse"), decode);
  return tensor;
}

}  // namespace ulna::onnx
