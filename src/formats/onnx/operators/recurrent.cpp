#include "formats/onnx/operators/recurrent.hpp"

#include <utility>
#include <vector>

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "builder/recurrent.hpp"
#include "formats/onnx/operators/activation.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

/// Takes the next of the given values, if the activation has this parameter at all.
float take_parameter(std::span<const double>& given, std::optional<float> fallback) {
  if (!fallback || given.empty()) {
    return fallback.value_or(0);
  }
  const double value = given.front();
  given = given.subspan(1);
  return static_cast<float>(value);
}

op::CellActivation cell_activation(const NamedActivation& entry, float alpha, float beta) {
  using enum op::ActivationKind;
  constexpr std::pair<std::string_view, op::ActivationKind> kinds[] = {
      {"Affine", affine},
      {"Elu", elu},
      {"HardSigmoid", hard_sigmoid},
      {"LeakyRelu", leaky_relu},
      {"ScaledTanh", scaled_tanh},
      {"Sigmoid", sigmoid},
      {"Softplus", softplus},
      {"Softsign", softsign},
      {"Tanh", tanh},
      {"ThresholdedRelu", thresholded_relu}};
  for (const auto& [name, kind] : kinds) {
    if (name == entry.name) {
      return {kind, alpha, beta};
    }
  }
  require(entry.name == "Relu", "a recurrent layer has no activation '{}'", entry.name);
  return {clamp, 0, op::no_limit};
}

/// What RNN, GRU and LSTM share. Tensors in here are time-major, whatever `layout` says.
class RecurrentLayer {
 public:
  RecurrentLayer(const Call& call, op::Cell cell, Value input_weights, Value hidden_weights,
                 const Names& default_activations)
      : call_(call),
        cell_(cell),
        input_weights_(input_weights),
        hidden_weights_(hidden_weights),
        direction_(call.node.text("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        x_(swap_batch(call.input(0))),
        size_(hidden_weights.dim(-1)),
        width_(op::gate_count(op::is_lstm(cell) ? op::Cell::lstm : cell) * size_) {
    require(x_.rank() == 3 && input_weights.shape() == Shape{directions_, width_, x_.dim(2)} &&
                hidden_weights.shape() == Shape{directions_, width_, size_},
            "X {}, W {} and R {} do not fit {} directions of {} gates", call.input(0).shape(),
            input_weights.shape(), hidden_weights.shape(), directions_,
            op::gate_count(op::is_lstm(cell) ? op::Cell::lstm : cell));
    require(call.node.integer("hidden_size", size_) == size_, "hidden_size is {}, but R is {}",
            call.node.integer("hidden_size", size_), hidden_weights.type());
    expect_shape(3, "B", {directions_, 2 * width_});
    expect_shape(4, "sequence_lens", {x_.dim(1)});
    if (op::is_lstm(cell)) {
      expect_shape(7, "P", {directions_, 3 * size_});
    }
    read_activations(default_activations);
  }

  /// Sets the last states as outputs, and returns Y.
  Value run() const {
    std::vector<RecurrentDirection> directions;
    directions.reserve(directions_);
    for (int64_t index = 0; index < directions_; ++index) {
      directions.push_back(direction(index));
    }
    const std::vector<RecurrentResults> results = recur(directions);
    const auto stacked = [&](Value RecurrentResults::*result, int64_t axis) {
      Values parts;
      parts.reserve(results.size());
      for (const RecurrentResults& one : results) {
        parts.push_back(one.*result);
      }
      return stack(parts, axis);
    };
    if (call_.wants_output(1)) {
      call_.set_output(1, swap_batch(stacked(&RecurrentResults::hidden, 0)));
    }
    if (op::is_lstm(cell_) && call_.wants_output(2)) {
      call_.set_output(2, swap_batch(stacked(&RecurrentResults::cell, 0)));
    }
    const Value y = stacked(&RecurrentResults::outputs, 1);
    return call_.node.flag("layout") ? move_axis(y, 2, 0) : y;
  }

 private:
  /// Refuses an optional input of another shape.
  void expect_shape(size_t index, std::string_view name, const Shape& shape) const {
    if (const Value input = call_.input(index)) {
      require(input.shape() == shape, "{} is {}, but must have the shape {}", name, input.type(),
              shape);
    }
  }

  Value swap_batch(Value x) const { return call_.node.flag("layout") ? move_axis(x, 1, 0) : x; }

  static Value of_direction(Value x, int64_t index) { return squeeze(slice(x, 0, index, 1), {0}); }

  /// A coupled LSTM ignores the third gate of each operand, which is the forget gate.
  Value used_gates(Value x) const {
    if (cell_ != op::Cell::lstm_without_forget || !x) {
      return x;
    }
    return concat({slice(x, 0, 0, 2 * size_), slice_between(x, 0, 3 * size_, width_)}, 0);
  }

  void read_activations(const Names& defaults) {
    const std::span<const std::string_view> given = call_.node.texts("activations");
    const size_t count = directions_ * defaults.size();
    require(given.empty() || given.size() == count || given.size() == 2 * defaults.size(),
            "it has {} activations, but needs {}", given.size(), count);
    std::span<const double> alphas = call_.node.reals("activation_alpha");
    std::span<const double> betas = call_.node.reals("activation_beta");
    for (size_t i = 0; i < count; ++i) {
      const NamedActivation& entry =
          find_activation(given.empty() ? defaults[i % defaults.size()] : given[i]);
      const float alpha = take_parameter(alphas, entry.alpha);
      const float beta = take_parameter(betas, entry.beta);
      activations_.push_back(cell_activation(entry, alpha, beta));
      // `clip` bounds the gates' sums. An LSTM's third activation takes the cell state.
      if (i % defaults.size() < 2) {
        activations_.back().limit = call_.node.real("clip", op::no_limit);
      }
    }
  }

  Value initial_state(size_t input, int64_t direction) const {
    const Shape shape{directions_, x_.dim(1), size_};
    if (!call_.input(input)) {
      return full(call_.graph(), {x_.dtype(), subrange(shape, 1, 3)}, 0);
    }
    const Value all = swap_batch(call_.input(input));
    require(all.shape() == shape, "an initial state is {}, but must be {} with the batch second",
            all.type(), shape);
    return of_direction(all, direction);
  }

  Value lengths() const {
    const Value given = call_.input(4);
    if (!given || given.dtype() == DataType::int32) {
      return given;
    }
    constexpr float beyond_any_sequence = 1 << 30;
    return cast(clamp(given, 0, beyond_any_sequence), DataType::int32);
  }

  RecurrentDirection direction(int64_t index) const {
    const size_t each = activations_.size() / directions_;
    const std::span own = std::span(activations_).subspan(index * each, each);
    RecurrentDirection result{.layer = {.cell = cell_,
                                        .backward = index == 1 || direction_ == "reverse",
                                        .gate_activation = own[0],
                                        .candidate_activation = own[cell_ == op::Cell::rnn ? 0 : 1],
                                        .output_activation = own.back()},
                              .weights = used_gates(of_direction(hidden_weights_, index)),
                              .hidden = initial_state(5, index),
                              .lengths = lengths()};
    Value bias;
    if (call_.input(3)) {
      const Value biases = reshape(call_.input(3), {2 * directions_ * width_});
      bias = slice(biases, 0, 2 * index * width_, width_);
      const Value hidden_bias = slice(biases, 0, (2 * index + 1) * width_, width_);
      if (cell_ == op::Cell::gru_reset_after) {
        result.bias = hidden_bias;  // The reset gate scales a part of it.
      } else {
        bias = bias + hidden_bias;
      }
    }
    result.sums =
        linear_by_step(x_, used_gates(of_direction(input_weights_, index)), used_gates(bias));
    if (op::is_lstm(cell_)) {
      result.cell = initial_state(6, index);
      result.peepholes = call_.input(7) ? used_gates(of_direction(call_.input(7), index)) : Value();
    }
    return result;
  }

  const Call& call_;
  op::Cell cell_;
  Value input_weights_;
  Value hidden_weights_;
  std::string_view direction_;
  int64_t directions_;
  Value x_;
  int64_t size_;
  /// Of all the operator's gates together.
  int64_t width_;
  std::vector<op::CellActivation> activations_;
};

Value lower_rnn(const Call& call) {
  return RecurrentLayer(call, op::Cell::rnn, call.input(1), call.input(2), {"Tanh"}).run();
}

Value lower_gru(const Call& call) {
  const op::Cell cell =
      call.node.flag("linear_before_reset") ? op::Cell::gru_reset_after : op::Cell::gru;
  return RecurrentLayer(call, cell, call.input(1), call.input(2), {"Sigmoid", "Tanh"}).run();
}

Value lower_lstm(const Call& call) { return lstm(call, call.input(1), call.input(2)); }

/// ONNX's LSTM has no projection, no normalisation and no bound on its cell, which Arm NN's have.
/// This one runs forward over X [T, B, features], and its other operands and its results are those
/// of op::Recurrent. The bias comes after the normalisation, if there is one.
Value lower_extended_lstm(const Call& call) {
  enum Input : size_t { x, w, r, bias, hidden, cell, peepholes, norm, projection, projection_bias };
  const std::string_view name = call.node.text("activation", "Tanh");
  const op::CellActivation activation =
      name == "Relu6" ? op::CellActivation{op::ActivationKind::clamp, 0, 6}
                      : cell_activation(find_activation(name), name == "Affine" ? 1 : 0, 0);
  require(call.input(x).rank() == 3, "X is {}, but must have rank 3", call.input(x).type());
  const RecurrentResults results = recur(
      {{.layer = {.cell = call.node.flag("coupled") ? op::Cell::lstm_without_input : op::Cell::lstm,
                  .gives_cells = call.wants_output(3),
                  .candidate_activation = activation,
                  .output_activation = activation,
                  .cell_limit = call.node.real("cell_clip", op::no_limit),
                  .projection_limit = call.node.real("projection_clip", op::no_limit)},
        .sums = linear_by_step(call.input(x), call.input(w),
                               call.input(norm) ? Value() : call.input(bias)),
        .weights = call.input(r),
        .hidden = call.input(hidden),
        .cell = call.input(cell),
        .peepholes = call.input(peepholes),
        .norm_scale = call.input(norm),
        .norm_bias = call.input(norm) ? call.input(bias) : Value(),
        .projection = call.input(projection),
        .projection_bias = call.input(projection_bias)}})[0];
  call.set_output(1, results.hidden);
  call.set_output(2, results.cell);
  if (results.cells) {
    call.set_output(3, results.cells);
  }
  return results.outputs;
}

constexpr Operator recurrent_table[] = {
    {"GRU", lower_gru,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size layout=0|1 linear_before_reset",
     "", 7, check_activations},
    {"LSTM", lower_lstm, lstm_attributes, "", 7, check_activations},
    {"RNN", lower_rnn,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size layout=0|1",
     "", 7, check_activations},
    {"ulna.LSTM", lower_extended_lstm,
     "activation=Affine|Relu|Relu6|Sigmoid|Tanh cell_clip coupled=0|1 projection_clip",
     "Ulna's own: Arm NN's LSTM, with its projection and layer normalisation."},
};

}  // namespace

Value lstm(const Call& call, Value input_weights, Value hidden_weights) {
  const op::Cell cell =
      call.node.flag("input_forget") ? op::Cell::lstm_without_forget : op::Cell::lstm;
  return RecurrentLayer(call, cell, input_weights, hidden_weights, {"Sigmoid", "Tanh", "Tanh"})
      .run();
}

void check_activations(BoundNode& node, Program& /*program*/) {
  for (const std::string_view name : node.texts("activations")) {
    find_activation(name);
  }
}

Operators recurrent_operators() { return recurrent_table; }

}  // namespace ulna::onnx
