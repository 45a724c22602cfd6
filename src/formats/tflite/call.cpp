#include "formats/tflite/call.hpp"

#include "builder/compact_weights.hpp"
#include "ops/checks.hpp"
#include "ops/quantize.hpp"

namespace ulna::tflite {
namespace {

/// Wider integers often carry a scale too, which LiteRT's arithmetic ignores.
bool is_quantized(const Declaration& tensor) {
  return tensor.quantization && size_of(tensor.type.dtype) <= 2;
}

bool same_quantization(const Declaration& a, const Declaration& b) {
  return a.type.dtype == b.type.dtype && a.quantization->scales == b.quantization->scales &&
         a.quantization->zero_points == b.quantization->zero_points;
}

void require_type(Value value, const Declaration& tensor) {
  require(value.dtype() == tensor.type.dtype, "the result is {}, but '{}' is declared as {}",
          value.dtype(), tensor.name, tensor.type.dtype);
}

}  // namespace

const void* empty_table() {
  // A vtable that holds just its own size and the table's, then the table's distance from it.
  alignas(int32_t) static constexpr uint8_t bytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return bytes + 4;
}

const Declaration& Operator::input(size_t index) const {
  require(has_input(index), "input {} is missing", index);
  return *inputs[index];
}

const Declaration& Operator::output(size_t index) const {
  require(index < outputs.size(), "output {} is missing", index);
  return *outputs[index];
}

void check_activation(Activation activation) {
  if (activation < Activation::NONE || activation > Activation::TANH) {
    unsupported(
        "the fused activation is {}; NONE, RELU, RELU_N1_TO_1, RELU6 and TANH are supported",
        name_or_number(EnumNameActivationFunctionType(activation), static_cast<int>(activation)));
  }
}

Value activate(Value x, Activation activation) {
  check_activation(activation);
  switch (activation) {
    case Activation::RELU:
      return relu(x);
    case Activation::RELU_N1_TO_1:
      return clamp(x, -1, 1);
    case Activation::RELU6:
      return clamp(x, 0, 6);
    case Activation::TANH:
      return unary(op::UnaryKind::tanh, x);
    default:
      return x;
  }
}

Value Call::stored(size_t index) const {
  if (source.has_input(index)) {
    if (const std::optional<int> state = source.input(index).state) {
      return lowering.read_state(*state);
    }
  }
  return lowering.input(index);
}

Value Call::input(size_t index) const {
  return source.has_input(index) ? to_real(stored(index), source.input(index)) : Value();
}

Value Call::rescaled(size_t index) const {
  const Declaration& output = source.output(0);
  if (source.has_input(index) && is_quantized(source.input(index)) && is_quantized(output) &&
      !same_quantization(source.input(index), output)) {
    return to_stored(input(index), output);
  }
  return stored(index);
}

Value Call::weights(size_t index, size_t data, const Dims& order) const {
  if (!source.has_input(index)) {
    return {};
  }
  // Moving the integers, and not their real values, leaves them where the passes look for them.
  Value values = order.rank() > 0 ? transpose(stored(index), order) : stored(index);
  const bool hybrid = is_float(source.input(data).type.dtype);
  std::optional<Quantization> quantization = source.input(index).quantization;
  if (!quantization) {
    return hybrid && is_float(values.dtype()) ? cast(values, source.input(data).type.dtype)
                                              : values;
  }
  if (order.rank() > 0) {
    const int axis = normalize_axis(quantization->axis, order.rank());
    quantization->axis = static_cast<int>(inverse_permutation(order)[axis]);
  }
  if (hybrid && values.dtype() == DataType::uint8) {
    // Early hybrid models, from before the format had INT8, label signed weights as UINT8.
    values = cast(values, DataType::int8);
    quantization->zero_points.assign(quantization->scales.size(), 0);
  }
  return dequantize(values, *quantization);
}

Value Call::matrix(size_t index, size_t data) const {
  const Value real = weights(index, data);
  if (!is_float(source.input(data).type.dtype) || produced_by<op::Dequantize>(real) == nullptr) {
    return real;
  }
  const Value levels = real.producer()->input(0);
  const Value scale = real.producer()->input(1);
  const bool is_by_row = levels.rank() == 2 && (scale.count() == 1 || scale.dim(-1) == 1);
  return is_by_row && levels.constant() && is_8_bit(levels.dtype())
             ? dequantize_rows(levels, scale, real.producer()->input(2), true)
             : real;
}

Value Call::bias(size_t index, const Declaration& data, size_t weights) const {
  if (!source.has_input(index)) {
    return {};
  }
  const Value values = reshape(stored(index), {-1});
  const auto& data_scale = data.quantization;
  const auto& weight_scales = source.input(weights).quantization;
  if (!data_scale || !weight_scales || is_float(values.dtype())) {
    return values;
  }
  // LiteRT adds a bias to the integer sum as it is, whatever scale and axis the file gives it.
  Quantization product{weight_scales->scales, std::vector<int32_t>(weight_scales->scales.size())};
  for (float& scale : product.scales) {
    scale *= data_scale->scales[0];
  }
  return dequantize(values, product);
}

std::vector<int64_t> Call::integers(size_t index) const {
  const Value value = stored(index);
  require(is_integer(value.dtype()), "input {} is {}, but must hold integers", index, value.type());
  return lowering.known(value).integers();
}

int64_t Call::integer(size_t index) const {
  require(stored(index).count() == 1, "input {} is {}, but must have one element", index,
          stored(index).type());
  return integers(index)[0];
}

void Call::set_stored(Value value, size_t index) const {
  require_type(value, source.output(index));
  lowering.set_output(index, value);
}

void Call::set_output(Value value, size_t index) const {
  set_stored(to_stored(value, source.output(index)), index);
}

void Call::update_variable(size_t index, Value value) const {
  const Declaration& tensor = source.input(index);
  require_type(value, tensor);
  if (tensor.state) {
    lowering.write_state(*tensor.state, reshape(value, tensor.type.shape));
  } else {
    lowering.set_output(source.variable_result(index), reshape(value, stored(index).shape()));
  }
}

Value to_stored(Value real, const Declaration& tensor) {
  if (tensor.quantization && is_float(real.dtype())) {
    return quantize(real, *tensor.quantization, tensor.type.dtype);
  }
  return real;
}

Value to_real(Value stored, const Declaration& tensor) {
  if (tensor.quantization && is_quantized(tensor)) {
    return dequantize(stored, *tensor.quantization);
  }
  return stored;
}

Value stored_zero(Graph& graph, const Declaration& tensor) {
  return scalar(graph, tensor.type.dtype, tensor.zero_point());
}

void require_rank(Value x, int rank, std::string_view what) {
  op::require_rank(x.type(), rank, what);
}

}  // namespace ulna::tflite
