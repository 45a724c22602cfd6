#include "formats/tflite/cells.hpp"

#include "base/function_ref.hpp"
#include "ops/normalize.hpp"

namespace ulna::tflite {
namespace {

/// Bounds the graph, which grows with each step.
constexpr int64_t longest_sequence = 16384;

/// Calls `step` on each time's slice of `projected`, and stacks what it returns.
Value unroll(Value projected, bool backward, FunctionRef<Value(Value)> step) {
  const int64_t length = projected.dim(0);
  if (length < 1 || length > longest_sequence) {
    unsupported("the sequence has {} steps; 1 to {} are supported", length, longest_sequence);
  }
  // As rows of one matrix, the steps need no reshapes of their own.
  const int64_t batch = projected.dim(1);
  const Value rows = reshape(projected, {length * batch, projected.dim(2)});
  Values outputs(length);
  for (int64_t i = 0; i < length; ++i) {
    const int64_t time = backward ? length - 1 - i : i;
    outputs[time] = step(slice(rows, 0, time * batch, batch));
  }
  return reshape(concat(outputs, 0), {length, batch, outputs[0].dim(1)});
}

Value read_state(const Call& call, size_t index, const Direction& direction) {
  return reshape(call.stored(index), {direction.x.dim(1), -1});
}

Value clip(Value x, float limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

Value sigmoid(Value x) { return unary(op::UnaryKind::sigmoid, x); }

enum Gate : size_t { input_gate, forget_gate, cell_gate, output_gate };

/// Where each group of an LSTM's operands starts, counted from the first.
enum Group : size_t {
  input_weights = 0,
  recurrent_weights = 4,
  peepholes = 8,  ///< The cell gate has none.
  biases = 11,
  projection_weights = 15,
  projection_bias = 16,
};

/// The int8 form computes in float too, but rounds and saturates where LiteRT stores a value: the
/// gates (int16), the cell (int16), the hidden value and the output (int8).
class Lstm {
 public:
  Lstm(const Call& call, const CellInputs& at, const LstmOptions& options)
      : call_(call),
        at_(at),
        options_(options),
        first_gate_(call.source.has_input(at.weights) ? input_gate : forget_gate),
        quantized_(call.source.input(0).quantization.has_value()),
        normalized_(at.norms && call.source.has_input(*at.norms + forget_gate)),
        recurrent_(all_gates(at.weights + recurrent_weights)) {}

  Value run(const Direction& direction) {
    output_ = read_state(call_, at_.state, direction);
    cell_ = read_state(call_, at_.state + 1, direction);
    const Value outputs =
        unroll(project_input(direction), direction.backward, [this](Value projected) {
          step(projected);
          return output_;
        });
    call_.update_variable(at_.state, output_);
    call_.update_variable(at_.state + 1, cell_);
    return outputs;
  }

 private:
  /// One matrix for all gates.
  Value all_gates(size_t first) const {
    Values parts;
    for (size_t gate = first_gate_; gate <= output_gate; ++gate) {
      parts.push_back(call_.weights(first + gate, 0));
    }
    return concat(parts, 0);
  }

  Value project_input(const Direction& direction) const {
    Values parts;
    for (size_t gate = first_gate_; gate <= output_gate && !normalized_; ++gate) {
      parts.push_back(call_.bias(at_.weights + biases + gate, 0, at_.weights + gate));
    }
    const Value sum = linear(direction.x, all_gates(at_.weights + input_weights),
                             normalized_ ? Value() : concat(parts, 0));
    return direction.auxiliary ? sum + linear(direction.auxiliary, all_gates(at_.auxiliary_weights))
                               : saturate(sum);
  }

  /// An integer gate has 12 of its 16 bits after the point, unless it is yet to be normalised.
  Value saturate(Value gates) const { return quantized_ && !normalized_ ? clip(gates, 8) : gates; }

  /// What a gate's activation is applied to.
  Value gate_input(Value gates, Gate gate, Value cell) const {
    const int64_t units = cell.dim(1);
    Value x = slice(gates, 1, static_cast<int64_t>(gate - first_gate_) * units, units);
    const size_t peephole = at_.weights + peepholes + (gate == output_gate ? cell_gate : gate);
    if (gate != cell_gate && call_.source.has_input(peephole)) {
      x = saturate(x + cell * call_.weights(peephole, 0));
    }
    if (!at_.norms || !normalized_) {
      return x;
    }
    constexpr float epsilon = 1e-8F;
    const size_t bias = at_.weights + biases + gate;
    const auto& bias_scale = call_.source.input(bias).quantization;
    return apply(op::Normalize{1, epsilon},
                 {x, call_.input(*at_.norms + gate),
                  bias_scale ? dequantize(call_.stored(bias), *bias_scale) : call_.stored(bias)});
  }

  void step(Value projected) {
    const Declaration& output_tensor = call_.source.input(at_.state);
    const Declaration& cell_tensor = call_.source.input(at_.state + 1);
    const Value previous = to_real(output_, output_tensor);
    // Recurrent weights that are a vector are the diagonals of their matrices.
    const Value recurred =
        recurrent_.rank() == 1
            ? tile(previous, {1, static_cast<int64_t>(output_gate + 1 - first_gate_)}) * recurrent_
            : linear(previous, recurrent_);
    const Value gates = saturate(projected + recurred);

    Value cell = to_real(cell_, cell_tensor);
    const Value forget = sigmoid(gate_input(gates, forget_gate, cell));
    const Value admit = first_gate_ == input_gate ? sigmoid(gate_input(gates, input_gate, cell))
                                                  : scalar_like(forget, 1) - forget;
    const Value update = activate(gate_input(gates, cell_gate, cell), options_.activation);
    cell_ = to_stored(clip(forget * cell + admit * update, options_.cell_clip), cell_tensor);

    cell = to_real(cell_, cell_tensor);
    const Value emit = sigmoid(gate_input(gates, output_gate, cell));
    output_ = project_output(emit * activate(cell, options_.activation), output_tensor);
  }

  Value project_output(Value hidden, const Declaration& output_tensor) const {
    const size_t weights = at_.weights + projection_weights;
    if (!call_.source.has_input(weights)) {
      return to_stored(hidden, quantized_ ? hidden_tensor() : output_tensor);
    }
    const Declaration& data = quantized_ ? hidden_tensor() : output_tensor;
    const Value bias = call_.bias(at_.weights + projection_bias, data, weights);
    const Value projected =
        linear(to_real(to_stored(hidden, data), data), call_.weights(weights, 0), bias);
    return to_stored(clip(projected, options_.projection_clip), output_tensor);
  }

  /// The last of five intermediates has the scale of the hidden value.
  const Declaration& hidden_tensor() const {
    const auto& intermediates = call_.source.intermediates;
    if (intermediates.size() != 5 || intermediates.back() == nullptr) {
      unsupported("a quantised LSTM has {} intermediate tensors; the form with 5 is supported",
                  intermediates.size());
    }
    return *intermediates.back();
  }

  const Call& call_;
  CellInputs at_;
  LstmOptions options_;
  /// Without weights of its own, the input gate admits what the forget gate lets go.
  size_t first_gate_;
  bool quantized_;
  bool normalized_;
  Value recurrent_;
  /// The state, as stored values.
  Value output_;
  Value cell_;
};

}  // namespace

Value run_rnn(const Call& call, const CellInputs& at, const Direction& direction,
              Activation activation) {
  Value projected =
      linear(direction.x, call.weights(at.weights, 0), call.bias(at.weights + 2, 0, at.weights));
  if (direction.auxiliary) {
    projected = projected + linear(direction.auxiliary, call.weights(at.auxiliary_weights, 0));
  }
  const Value recurrent = call.weights(at.weights + 1, 0);
  const Declaration& tensor = call.source.input(at.state);
  Value state = read_state(call, at.state, direction);
  const Value outputs = unroll(projected, direction.backward, [&](Value input) {
    const Value sum = input + linear(to_real(state, tensor), recurrent);
    state = to_stored(activate(sum, activation), tensor);
    return state;
  });
  call.update_variable(at.state, state);
  return outputs;
}

Value run_lstm(const Call& call, const CellInputs& at, const Direction& direction,
               const LstmOptions& options) {
  return Lstm(call, at, options).run(direction);
}

}  // namespace ulna::tflite
