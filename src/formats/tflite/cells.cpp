// A quantised cell sums its products as integers, as LiteRT does. It computes the rest in float32,
// but rounds and saturates where LiteRT stores a value: the gates (int16), the cell (int16), the
// hidden value and the output (int8). A hybrid cell is a float one, but its weights stay in 8 bits,
// and a backend may round what it multiplies them by.

#include "formats/tflite/cells.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "builder/recurrent.hpp"
#include "ops/integer.hpp"

namespace ulna::tflite {
namespace {

/// Inputs of the operator that hold one part each of a matrix or vector, such as one for each gate.
using Parts = std::vector<size_t>;

template <class Read>
Value joined(const Parts& parts, const Read& read) {
  Values values;
  values.reserve(parts.size());
  for (const size_t part : parts) {
    values.push_back(read(part));
  }
  return concat(values, 0);
}

Value real_matrix(const Call& call, const Parts& parts) {
  return joined(parts, [&](size_t part) { return call.matrix(part, 0); });
}

const Quantization& encoding_of(const Declaration& tensor) {
  if (!tensor.quantization) {
    unsupported("'{}' of a quantised cell has no scale", tensor.name);
  }
  return *tensor.quantization;
}

float scale_of(const Declaration& tensor) {
  const std::vector<float>& scales = encoding_of(tensor).scales;
  if (scales.size() != 1) {
    unsupported("'{}' of a quantised cell has {} scales; one is supported", tensor.name,
                scales.size());
  }
  return scales[0];
}

/// Whether `data` times these weights is a product of integers whose sums fit int32.
bool is_integer_product(const Call& call, const Declaration& data, const Parts& parts) {
  const DataType dtype = data.type.dtype;
  if (!data.quantization || data.quantization->scales.size() != 1 ||
      !(is_8_bit(dtype) || (dtype == DataType::int16 && data.zero_point() == 0))) {
    return false;
  }
  const int64_t largest_term = is_8_bit(dtype) ? 255 * 255 : 32768 * 255;
  return std::all_of(parts.begin(), parts.end(), [&](size_t part) {
    const Value weights = call.stored(part);
    const std::optional<Quantization>& encoding = call.source.input(part).quantization;
    return encoding && is_8_bit(weights.dtype()) && weights.rank() == 2 &&
           weights.dtype() == call.stored(parts[0]).dtype() &&
           (encoding->scales.size() == 1 || normalize_axis(encoding->axis, 2) == 0) &&
           weights.dim(1) <= INT32_MAX / largest_term;
  });
}

/// Of each row of integer weights, from one for all or one for each.
template <class T>
Value for_each_row(const Call& call, size_t part, const std::vector<T>& numbers) {
  const Constant constant = Constant::copied({numbers.data(), {std::ssize(numbers)}});
  return broadcast_to(call.graph().add_constant(constant), {call.stored(part).dim(0)});
}

Value zero_points_of(const Call& call, size_t part) {
  return for_each_row(call, part, encoding_of(call.source.input(part)).zero_points);
}

/// What a step of each integer sum stands for.
Value sum_scales(const Call& call, const Declaration& data, const Parts& parts) {
  return joined(parts, [&](size_t part) {
    std::vector<float> scales = encoding_of(call.source.input(part)).scales;
    for (float& scale : scales) {
      scale *= scale_of(data);
    }
    return for_each_row(call, part, scales);
  });
}

struct StateWeights {
  Value values;
  Value scales{};
};

/// The weights for a value that is stored as `data`, and so is in steps if that is quantised.
StateWeights state_weights(const Call& call, const Declaration& data, const Parts& parts) {
  if (!is_integer_product(call, data, parts)) {
    return {real_matrix(call, parts) * (data.quantization ? scale_of(data) : 1)};
  }
  const auto centred = [&](size_t part) {
    const Value zeros = unsqueeze(cast(zero_points_of(call, part), DataType::float32), {1});
    return quantize(cast(call.stored(part), DataType::float32) - zeros, {{1}, {0}},
                    DataType::int16);
  };
  return {joined(parts, centred), sum_scales(call, data, parts)};
}

constexpr size_t no_biases = 0;

/// The input's share of the gates, for all steps. `gates` are their weights, and their biases, if
/// they have any, lie that far after them.
Value input_sums(const Call& call, const Sequence& x, const Parts& gates, size_t biases) {
  const Declaration& data = call.source.input(x.input);
  const auto has_integer_bias = [&](size_t gate) {
    return biases == no_biases || !call.source.has_input(gate + biases) ||
           call.stored(gate + biases).dtype() == DataType::int32;
  };
  const bool is_integer = is_integer_product(call, data, gates) &&
                          std::all_of(gates.begin(), gates.end(), has_integer_bias);
  const Value bias = biases == no_biases ? Value() : joined(gates, [&](size_t gate) {
    return is_integer ? reshape(call.stored(gate + biases), {-1})
                      : call.bias(gate + biases, 0, gate);
  });
  if (!is_integer) {
    return linear_by_step(to_real(x.stored, data), real_matrix(call, gates), bias);
  }
  const Value sums =
      apply(op::IntegerMatMul{{.transpose_b = true}},
            {steps_as_rows(x.stored), joined(gates, [&](size_t gate) { return call.stored(gate); }),
             scalar(call.graph(), DataType::int32, data.zero_point()),
             joined(gates, [&](size_t gate) { return zero_points_of(call, gate); }), bias});
  return reshape(cast(sums, DataType::float32) * sum_scales(call, data, gates),
                 {x.stored.dim(0), x.stored.dim(1), sums.dim(1)});
}

op::Rounding rounding_to(const Declaration& tensor) {
  if (!tensor.quantization) {
    return {};
  }
  const auto from_zero = [&](auto stored) {
    return static_cast<float>(stored) - static_cast<float>(tensor.zero_point());
  };
  return {scale_of(tensor), from_zero(lowest(tensor.type.dtype)),
          from_zero(highest(tensor.type.dtype))};
}

/// The same tensor with a scale of 1, whose real values are its steps.
Declaration in_steps(Declaration tensor) {
  if (tensor.quantization) {
    tensor.quantization = Quantization{{1}, {tensor.zero_point()}};
  }
  return tensor;
}

op::CellActivation cell_activation(Activation activation, bool is_quantized) {
  using enum op::ActivationKind;
  check_activation(activation);
  switch (activation) {
    case Activation::RELU:
      return {clamp, 0, op::no_limit};
    case Activation::RELU_N1_TO_1:
      return {clamp, -1, 1};
    case Activation::RELU6:
      return {clamp, 0, 6};
    case Activation::TANH:
      return {is_quantized ? rational_tanh : tanh};
    default:
      return {clamp, -op::no_limit, op::no_limit};
  }
}

Value read_state(const Call& call, size_t index, const Direction& direction) {
  return reshape(call.stored(index), {direction.x.stored.dim(1), -1});
}

/// What every cell has. `gates` are its input weights, and the other groups lie at these distances.
RecurrentDirection any_cell(const Call& call, const Direction& direction, const Parts& gates,
                            size_t recurrent, size_t biases) {
  const auto moved = [&](size_t first) {
    Parts parts = gates;
    for (size_t& part : parts) {
      part = part - direction.at.weights + first;
    }
    return parts;
  };
  const Declaration& state = call.source.input(direction.at.state);
  const StateWeights weights = state_weights(call, state, moved(direction.at.weights + recurrent));
  Value sums = input_sums(call, direction.x, gates, biases);
  if (direction.auxiliary.stored) {
    sums = sums +
           input_sums(call, direction.auxiliary, moved(direction.at.auxiliary_weights), no_biases);
  }
  return {.layer = {.backward = direction.backward, .output_rounding = rounding_to(state)},
          .sums = sums,
          .weights = weights.values,
          .hidden = to_real(read_state(call, direction.at.state, direction), in_steps(state)),
          .weight_scales = weights.scales};
}

/// Where each group of an LSTM's operands starts, counted from the first.
namespace lstm_group {
enum : size_t {
  recurrent_weights = 4,
  peepholes = 8,  ///< The cell gate has none.
  biases = 11,
  projection_weights = 15,
  projection_bias = 16,
};
}

enum Gate : size_t { input_gate, forget_gate, cell_gate, output_gate };

class Lstm {
 public:
  Lstm(const Call& call, const Direction& direction, const LstmOptions& options)
      : call_(call),
        at_(direction.at),
        is_coupled_(!call.source.has_input(at_.weights + input_gate)),
        is_quantized_(call.source.input(0).quantization.has_value()),
        norms_(at_.norms && call.source.has_input(*at_.norms + forget_gate) ? at_.norms
                                                                            : std::nullopt),
        cell_(any_cell(call, direction, gates(at_.weights), lstm_group::recurrent_weights,
                       norms_ ? no_biases : size_t{lstm_group::biases})) {
    const Declaration& cell_tensor = call.source.input(at_.state + 1);
    cell_.cell = to_real(read_state(call, at_.state + 1, direction), cell_tensor);
    op::Recurrence& layer = cell_.layer;
    layer.cell = is_coupled_ ? op::Cell::lstm_without_input : op::Cell::lstm;
    layer.cell_rounding = rounding_to(cell_tensor);
    layer.cell_limit = options.cell_clip > 0 ? options.cell_clip : op::no_limit;
    layer.projection_limit = options.projection_clip > 0 ? options.projection_clip : op::no_limit;
    layer.gate_activation = {is_quantized_ ? op::ActivationKind::rational_sigmoid
                                           : op::ActivationKind::sigmoid};
    layer.candidate_activation = cell_activation(options.activation, is_quantized_);
    layer.output_activation = layer.candidate_activation;
    add_peepholes();
    if (norms_) {
      add_norms(*norms_);
    } else if (is_quantized_) {
      saturate_gates();
    }
    add_projection();
  }

  const RecurrentDirection& cell() const { return cell_; }

 private:
  /// A group's operands, in the order of op::Cell.
  Parts gates(size_t first) const {
    if (is_coupled_) {
      return {first + forget_gate, first + output_gate, first + cell_gate};
    }
    return {first + input_gate, first + output_gate, first + forget_gate, first + cell_gate};
  }

  void add_peepholes() {
    const size_t first = at_.weights + lstm_group::peepholes;
    // The cell gate has no peephole, so the output gate's takes its place among the operands.
    Parts parts = gates(first);
    parts.pop_back();
    parts[1] = first + cell_gate;
    const auto is_given = [&](size_t part) { return call_.source.has_input(part); };
    if (std::any_of(parts.begin(), parts.end(), is_given)) {
      cell_.peepholes = joined(parts, [&](size_t part) {
        const Shape units{cell_.cell.dim(1)};
        return is_given(part) ? broadcast_to(call_.weights(part, 0), units)
                              : full(call_.graph(), {cell_.sums.dtype(), units}, 0);
      });
    }
  }

  void add_norms(size_t first) {
    cell_.norm_scale = joined(gates(first), [&](size_t part) { return call_.input(part); });
    cell_.norm_bias = joined(gates(at_.weights + lstm_group::biases), [&](size_t part) {
      const std::optional<Quantization>& encoding = call_.source.input(part).quantization;
      return encoding ? dequantize(call_.stored(part), *encoding) : call_.stored(part);
    });
  }

  /// An integer gate has 12 of its 16 bits after the point, unless it is yet to be normalised.
  void saturate_gates() {
    constexpr float limit = 8;
    cell_.sums = clamp(cell_.sums, -limit, limit);
    cell_.layer.sum_limit = limit;
    cell_.layer.gate_activation.limit = limit;
    cell_.layer.candidate_activation.limit = limit;
  }

  void add_projection() {
    const Declaration& output = call_.source.input(at_.state);
    const Declaration& hidden = is_quantized_ ? hidden_tensor() : output;
    const size_t matrix = at_.weights + lstm_group::projection_weights;
    if (!call_.source.has_input(matrix)) {
      // The hidden value's integers are then the output's, whatever that one's encoding.
      require(hidden.type.dtype == output.type.dtype &&
                  hidden.quantization.has_value() == output.quantization.has_value(),
              "the hidden value '{}' and the state '{}' must be stored alike", hidden.name,
              output.name);
      cell_.layer.output_rounding = rounding_to(hidden);
      cell_.layer.output_rounding.offset =
          static_cast<float>(hidden.zero_point()) - static_cast<float>(output.zero_point());
      return;
    }
    const StateWeights weights = state_weights(call_, hidden, {matrix});
    cell_.layer.inner_rounding = rounding_to(hidden);
    cell_.projection = weights.values;
    cell_.projection_scales = weights.scales;
    cell_.projection_bias = call_.bias(at_.weights + lstm_group::projection_bias, hidden, matrix);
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
  /// Without weights of its own, the input gate admits what the forget gate lets go.
  bool is_coupled_;
  bool is_quantized_;
  std::optional<size_t> norms_;
  RecurrentDirection cell_;
};

Values run_cells(const Call& call, const std::vector<Direction>& directions,
                 const std::vector<RecurrentDirection>& cells) {
  const std::vector<RecurrentResults> results = recur(cells);
  Values outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t state = directions[i].at.state;
    const Declaration steps = in_steps(call.source.input(state));
    outputs.push_back(to_stored(results[i].outputs, steps));
    call.update_variable(state, to_stored(results[i].hidden, steps));
    if (results[i].cell) {
      call.update_variable(state + 1, to_stored(results[i].cell, call.source.input(state + 1)));
    }
  }
  return outputs;
}

}  // namespace

Values run_rnn(const Call& call, const std::vector<Direction>& directions, Activation activation) {
  std::vector<RecurrentDirection> cells;
  for (const Direction& direction : directions) {
    const size_t weights = direction.at.weights;
    const size_t bias = call.source.has_input(weights + 2) ? 2 : no_biases;
    op::Recurrence& layer = cells.emplace_back(any_cell(call, direction, {weights}, 1, bias)).layer;
    layer.cell = op::Cell::rnn;
    layer.candidate_activation = cell_activation(activation, layer.output_rounding.scale > 0);
  }
  return run_cells(call, directions, cells);
}

Values run_lstm(const Call& call, const std::vector<Direction>& directions,
                const LstmOptions& options) {
  std::vector<RecurrentDirection> cells;
  cells.reserve(directions.size());
  for (const Direction& direction : directions) {
    cells.push_back(Lstm(call, direction, options).cell());
  }
  return run_cells(call, directions, cells);
}

}  // namespace ulna::tflite
