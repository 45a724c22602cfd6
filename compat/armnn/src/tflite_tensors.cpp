#include "tflite_tensors.hpp"

#include <algorithm>
#include <limits>

#include "support/values.hpp"

namespace ulna::compat {
namespace {

armnn::DataType armnn_type_of(tflite::schema::TensorType type, bool has_axis) {
  using enum tflite::schema::TensorType;
  switch (type) {
    case FLOAT32:
      return armnn::DataType::Float32;
    case FLOAT16:
      return armnn::DataType::Float16;
    case INT64:
      return armnn::DataType::Signed64;
    case INT32:
      return armnn::DataType::Signed32;
    case INT16:
      return armnn::DataType::QSymmS16;
    case INT8:
      return has_axis ? armnn::DataType::QSymmS8 : armnn::DataType::QAsymmS8;
    case UINT8:
      return armnn::DataType::QAsymmU8;
    case BOOL:
      return armnn::DataType::Boolean;
    default:
      raise<armnn::ParseException>("Arm NN has no type {}", EnumNameTensorType(type));
  }
}

}  // namespace

TfliteTensors::TfliteTensors(std::string_view file, Network& network)
    : file_(file), network_(network) {
  // A file that is larger has its weights after the FlatBuffer.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()),
                                 std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!tflite::schema::VerifyModelBuffer(verifier)) {
    throw armnn::ParseException("it is not a TFLite model");
  }
  model_ = tflite::schema::GetModel(file.data());
  graph_ = item_of(model_->subgraphs(), 0);
}

const tflite::schema::Tensor& TfliteTensors::table(int tensor) const {
  return *item_of(graph_->tensors(), tensor);
}

const char* TfliteTensors::name(int tensor) const {
  return flatbuffers::GetCstring(table(tensor).name());
}

std::string_view TfliteTensors::data(int tensor) const {
  const tflite::schema::Buffer& buffer = *item_of(model_->buffers(), table(tensor).buffer());
  if (buffer.data() != nullptr) {
    return {reinterpret_cast<const char*>(buffer.data()->data()), buffer.data()->size()};
  }
  return file_.substr(std::min<uint64_t>(buffer.offset(), file_.size()), buffer.size());
}

armnn::TensorInfo TfliteTensors::info(int tensor) const {
  const tflite::schema::Tensor& stored = table(tensor);
  const auto* quantization = stored.quantization();
  const auto scales = items_of(quantization != nullptr ? quantization->scale() : nullptr);
  const auto zeros = items_of(quantization != nullptr ? quantization->zero_point() : nullptr);
  const Shape shape = shapes_.contains(tensor) ? shapes_.at(tensor)
                                               : Shape(compat::integers(items_of(stored.shape())));
  armnn::TensorInfo info(to_armnn(shape), armnn_type_of(stored.type(), scales.size() > 1));
  const auto is_not_zero = [](int64_t zero) { return zero != 0; };
  if (stored.is_variable() || stored.sparsity() != nullptr ||
      std::ranges::any_of(shape, [](int64_t size) { return size < 1; }) ||
      (info.IsQuantized() && scales.empty()) ||
      (scales.size() > 1 && std::ranges::any_of(zeros, is_not_zero))) {
    raise<armnn::ParseException>("Arm NN has no such tensor as '{}'", name(tensor));
  }
  if (scales.size() > 1) {
    info.SetQuantizationScales(scales);
    info.SetQuantizationDim(shape.rank() > 1 ? quantization->quantized_dimension() : 0);
  } else if (!scales.empty()) {
    info.SetQuantizationScale(scales[0]);
    info.SetQuantizationOffset(zeros.empty() ? 0 : static_cast<int32_t>(zeros[0]));
  }
  info.SetConstant(!data(tensor).empty());
  return info;
}

armnn::ConstTensor TfliteTensors::constant(int tensor) const {
  const armnn::TensorInfo described = info(tensor);
  if (data(tensor).size() != type_of(described).byte_size()) {
    raise<armnn::ParseException>("'{}' must be a constant", name(tensor));
  }
  return {described, static_cast<const void*>(data(tensor).data())};
}

std::vector<double> TfliteTensors::numbers(int tensor) const {
  const armnn::ConstTensor stored = constant(tensor);
  const TensorType type = type_of(stored.GetInfo());
  // The file need not align them.
  Tensor copy(type.dtype, type.shape);
  std::memcpy(copy.data(), stored.GetMemoryArea(), copy.byte_size());
  return support::real_values(copy, std::nullopt);
}

std::vector<int> TfliteTensors::integers(int tensor) const {
  const DataType dtype = to_ulna(info(tensor).GetDataType());
  std::vector<int> values;
  for (const double value : numbers(tensor)) {
    if ((dtype != DataType::int32 && dtype != DataType::int64) ||
        value < std::numeric_limits<int>::min() || value > std::numeric_limits<int>::max()) {
      raise<armnn::ParseException>("'{}' must hold integers of 32 bits", name(tensor));
    }
    values.push_back(static_cast<int>(value));
  }
  return values;
}

armnn::IOutputSlot& TfliteTensors::source(int tensor) {
  if (!slots_.contains(tensor)) {
    define(tensor, network_.AddConstantLayer(constant(tensor), name(tensor))->GetOutputSlot(0));
    slots_[tensor]->SetTensorInfo(info(tensor));
  }
  return *slots_[tensor];
}

}  // namespace ulna::compat
