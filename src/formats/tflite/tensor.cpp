#include "formats/tflite/tensor.hpp"

#include <cmath>
#include <utility>

#include "base/elements.hpp"
#include "builder/builder.hpp"
#include "formats/tflite/weights.hpp"

namespace ulna::tflite {
namespace {

DataType data_type(schema::TensorType type) {
  using enum schema::TensorType;
  switch (type) {
    case BOOL:
      return DataType::boolean;
    case INT2:
    case INT4:
    case INT8:
      return DataType::int8;
    case UINT4:
    case UINT8:
      return DataType::uint8;
    case INT16:
      return DataType::int16;
    case UINT16:
      return DataType::uint16;
    case INT32:
    case RESOURCE:
      return DataType::int32;
    case UINT32:
      return DataType::uint32;
    case INT64:
      return DataType::int64;
    case UINT64:
      return DataType::uint64;
    case FLOAT16:
      return DataType::float16;
    case BFLOAT16:
      return DataType::bfloat16;
    case FLOAT32:
    case COMPLEX64:
      return DataType::float32;
    case FLOAT64:
      return DataType::float64;
    default:
      unsupported(
          "its type is {}; bool, integers, BFLOAT16, FLOAT16/32/64 and COMPLEX64 are supported",
          name_or_number(EnumNameTensorType(type), static_cast<int>(type)));
  }
}

void read_type(const schema::Tensor& tensor, Declaration& declared) {
  declared.type.dtype = data_type(tensor.type());
  if (tensor.type() == schema::TensorType::RESOURCE) {
    declared.meaning = Meaning::resource;
    return;
  }
  Shape shape = dims_of(tensor.shape());
  Shape signature = shape;
  const Shape hint = dims_of(tensor.shape_signature());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require(shape[axis] >= Shape::open, "its shape {} has a negative dimension", shape);
    if (hint.rank() == shape.rank() && hint[axis] < 0) {
      signature[axis] = Shape::open;
    }
    // Some writers leave a dimension open in the shape itself.
    shape[axis] = std::abs(shape[axis]);
  }
  if (tensor.type() == schema::TensorType::COMPLEX64) {
    declared.meaning = Meaning::complex;
    shape.push_back(2);
    signature.push_back(2);
  }
  declared.type.shape = shape;
  declared.shape_signature = signature;
}

/// One for each of `count` scales. Files may give one for all, or none.
std::vector<int32_t> read_zero_points(const std::vector<int64_t>& given, size_t count,
                                      DataType dtype) {
  require(given.size() <= 1 || given.size() == count, "it has {} scales but {} zero points", count,
          given.size());
  const int64_t low = std::max<int64_t>(lowest(dtype), INT32_MIN);
  const int64_t high = std::min<int64_t>(highest(dtype), INT32_MAX);
  for (const int64_t value : given) {
    require(value >= low && value <= high, "its zero point {} is out of range for {}", value,
            dtype);
  }
  std::vector<int32_t> zero_points(given.begin(), given.end());
  zero_points.resize(count, zero_points.empty() ? 0 : zero_points[0]);
  return zero_points;
}

/// The axis is checked where it is used, since a bias may name one that it does not have.
std::optional<Quantization> read_quantization(const schema::QuantizationParameters* table,
                                              DataType dtype) {
  if (table == nullptr || !is_integer(dtype)) {
    return std::nullopt;
  }
  if (const auto kind = table->details_type(); kind != schema::QuantizationDetails::NONE) {
    unsupported(
        "it uses {}; scales for a tensor, along an axis or for blocks of weights are supported",
        name_or_number(EnumNameQuantizationDetails(kind), static_cast<int>(kind)));
  }
  const std::span<const float> scales = span_of(table->scale());
  if (scales.empty() || (scales.size() == 1 && scales[0] == 0)) {
    return std::nullopt;
  }
  for (const float scale : scales) {
    require(std::isfinite(scale) && scale >= 0, "its scale {} is negative or not finite", scale);
  }
  return Quantization{{scales.begin(), scales.end()},
                      read_zero_points(integers_in(table->zero_point()), scales.size(), dtype),
                      scales.size() > 1 ? table->quantized_dimension() : 0};
}

Constant read_constant(const TensorSource& source, const schema::Tensor& tensor,
                       const TensorType& type) {
  if (tensor.external_buffer() > source.external.size()) {
    unsupported("its weights are in another file; they must be in the model's own");
  }
  if (tensor.external_buffer() != 0) {
    const std::span<const std::byte> bytes = source.external[tensor.external_buffer() - 1];
    const std::shared_ptr<const void> borrowed(std::shared_ptr<const void>(), bytes.data());
    return read_weights(tensor, type, {borrowed, bytes.size()});
  }
  if (type.shape.count() == 0) {
    return Constant(Tensor(type.dtype, type.shape));
  }
  // Buffer 0 stands for no data.
  if (tensor.buffer() == 0) {
    return {};
  }
  const schema::Buffer& buffer = table_at(source.model.buffers(), tensor.buffer(), "buffer");
  const SharedBytes bytes = payload(source.file, buffer.data(), buffer.offset(), buffer.size());
  const bool has_data = bytes.size > 0 || tensor.sparsity() != nullptr;
  return has_data ? read_weights(tensor, type, bytes) : Constant();
}

Constant block_parameters(const TensorSource& source, int32_t index) {
  const schema::Tensor& tensor = source.at(index);
  Constant values =
      read_constant(source, tensor, {data_type(tensor.type()), dims_of(tensor.shape())});
  require(static_cast<bool>(values), "the scales and zero points of blocks must be constant");
  return values;
}

/// Writers say "none" with -1, or leave the field at 0, which is also the first tensor's index.
/// That tensor is meant only if it looks the part: integers in the file, one for each scale.
bool has_zero_points(const TensorSource& source, const schema::BlockwiseQuantization& blocks) {
  if (blocks.zero_points() != 0) {
    return blocks.zero_points() > 0;
  }
  const schema::Tensor& first = source.at(0);
  if (dims_of(first.shape()) != dims_of(source.at(blocks.scales()).shape())) {
    return false;
  }
  const TensorType type{data_type(first.type()), dims_of(first.shape())};
  return is_integer(type.dtype) && read_constant(source, first, type);
}

/// LiteRT takes such weights only beside a float input, so they are simply declared as floats.
void read_block_weights(const TensorSource& source, const schema::Tensor& tensor,
                        const schema::BlockwiseQuantization& blocks, Declaration& declared) {
  if (length_of(blocks.block_shape()) > 0) {
    unsupported("its blocks have a shape; only a size along the rows is supported");
  }
  const Constant zero_points =
      has_zero_points(source, blocks) ? block_parameters(source, blocks.zero_points()) : Constant();
  declared.constant =
      scaled_by_blocks(read_constant(source, tensor, declared.type),
                       block_parameters(source, blocks.scales()), zero_points, blocks.block_size());
  declared.type = declared.constant.type();
}

void refuse_packed_activation(schema::TensorType type) {
  using enum schema::TensorType;
  if (type == INT2 || type == INT4 || type == UINT4) {
    unsupported("its type is {}, which is supported only for weights", EnumNameTensorType(type));
  }
}

void read_elements(const TensorSource& source, const schema::Tensor& tensor, bool computed,
                   Declaration& declared) {
  const schema::QuantizationParameters* parameters = tensor.quantization();
  const auto* blocks =
      parameters != nullptr ? parameters->details_as_BlockwiseQuantization() : nullptr;
  if (blocks != nullptr && !computed) {
    return read_block_weights(source, tensor, *blocks, declared);
  }
  declared.quantization = read_quantization(parameters, declared.type.dtype);
  if (computed) {
    refuse_packed_activation(tensor.type());
  } else if (declared.meaning != Meaning::resource) {
    declared.constant = read_constant(source, tensor, declared.type);
  }
}

/// The scale and the zero point, as constants beside `x`.
std::pair<Value, Value> parameters(Value x, const Quantization& quantization, DataType dtype) {
  const auto count = static_cast<int64_t>(quantization.scales.size());
  // The shape that broadcasts against x spares the builder a reshape of each.
  Shape shape;
  if (count != 1) {
    shape = filled(x.rank(), 1);
    shape[normalize_axis(quantization.axis, x.rank())] = count;
  }
  const std::vector<int64_t> zero_points(quantization.zero_points.begin(),
                                         quantization.zero_points.end());
  return {x.graph().add_constant(Constant::copied({quantization.scales.data(), shape})),
          integer_constant(x.graph(), {dtype, shape}, zero_points)};
}

}  // namespace

Declaration read_tensor(const TensorSource& source, int64_t index, bool computed) {
  const schema::Tensor& tensor = source.at(index);
  Declaration declared;
  declared.name = text_of(tensor.name());
  if (declared.name.empty()) {
    declared.name = format("tensor_{}", index);
  }
  try {
    read_type(tensor, declared);
    read_elements(source, tensor, computed, declared);
  } catch (const Error& error) {
    declared.refusal = format("tensor '{}': {}", declared.name, error.what());
    if (error.kind() != ErrorKind::unsupported) {
      throw Error(error.kind(), declared.refusal);
    }
  }
  return declared;
}

Constant initial_state(const Declaration& tensor) {
  const int32_t zero = tensor.zero_point();
  return Constant::decoded(tensor.type, {}, Hash().add(zero), [zero](const MutableTensorView& all) {
    const int64_t count = all.shape.count();
    for (int64_t i = 0; i < count; ++i) {
      set_real(all, i, zero);
    }
  });
}

DataType real_type_for(DataType stored) {
  return is_integer(stored) && size_of(stored) > 2 ? DataType::float64 : DataType::float32;
}

Value dequantize(Value stored, const Quantization& quantization, DataType dtype) {
  const auto [scale, zero_point] = parameters(stored, quantization, stored.dtype());
  if (dtype == DataType::float64) {
    return (cast(stored, dtype) - cast(zero_point, dtype)) * cast(scale, dtype);
  }
  return ulna::dequantize(stored, scale, zero_point, quantization.axis);
}

Value quantize(Value real, const Quantization& quantization, DataType dtype) {
  const auto [scale, zero_point] = parameters(real, quantization, dtype);
  if (constexpr DataType wide = DataType::float64; real_type_for(dtype) == wide) {
    const Value steps = unary(op::UnaryKind::round, cast(real, wide) / cast(scale, wide));
    return cast(steps + cast(zero_point, wide), dtype);
  }
  return ulna::quantize(cast(real, DataType::float32), scale, zero_point, quantization.axis);
}

}  // namespace ulna::tflite
