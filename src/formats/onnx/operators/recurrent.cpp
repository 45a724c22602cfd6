#include "formats/onnx/operators/recurrent.hpp"

#include <cmath>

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

/// What RNN, GRU and LSTM share. Tensors in here are time-major, whatever `layout` says.
class RecurrentLayer {
 public:
  /// One direction's inputs.
  struct Direction {
    Value hidden_weights;
    /// Optional. It is already in the projected input, unless that was asked not to be.
    Value hidden_bias;
    int64_t index;
    std::span<const Activation> activations;
  };
  using MakeCell = FunctionRef<std::function<Values(Value, const Values&)>(const Direction&)>;

  RecurrentLayer(const Call& call, Value input_weights, Value hidden_weights, int64_t gate_count,
                 const Names& default_activations)
      : call_(call),
        input_weights_(input_weights),
        hidden_weights_(hidden_weights),
        direction_(call.node.text("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        x_(swap_batch(call.input(0))),
        size_(hidden_weights.dim(-1)),
        width_(gate_count * size_) {
    require(x_.rank() == 3 && input_weights.shape() == Shape{directions_, width_, x_.dim(2)} &&
                hidden_weights.shape() == Shape{directions_, width_, size_},
            "X {}, W {} and R {} do not fit {} directions of {} gates", call.input(0).shape(),
            input_weights.shape(), hidden_weights.shape(), directions_, gate_count);
    require(call.node.integer("hidden_size", size_) == size_, "hidden_size is {}, but R is {}",
            call.node.integer("hidden_size", size_), hidden_weights.type());
    expect_shape(3, "B", {directions_, 2 * width_});
    expect_shape(4, "sequence_lens", {x_.dim(1)});
    read_activations(default_activations);
  }

  /// Refuses an optional input of another shape.
  void expect_shape(size_t index, std::string_view name, const Shape& shape) const {
    if (const Value input = call_.input(index)) {
      require(input.shape() == shape, "{} is {}, but must have the shape {}", name, input.type(),
              shape);
    }
  }

  /// Sets the last states as outputs, and returns Y.
  Value run(size_t state_count, bool folds_hidden_bias, MakeCell make_cell) const {
    Values outputs;
    std::vector<Values> states(state_count);
    for (int64_t index = 0; index < directions_; ++index) {
      const Unrolled result = run_direction(index, state_count, folds_hidden_bias, make_cell);
      outputs.push_back(result.outputs);
      for (size_t i = 0; i < state_count; ++i) {
        states[i].push_back(result.state[i]);
      }
    }
    for (size_t i = 0; i < state_count; ++i) {
      call_.set_output(1 + i, swap_batch(stack(states[i], 0)));
    }
    const Value y = stack(outputs, 1);
    return call_.node.flag("layout") ? move_axis(y, 2, 0) : y;
  }

 private:
  Value swap_batch(Value x) const { return call_.node.flag("layout") ? move_axis(x, 1, 0) : x; }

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
      // `clip` bounds the gates' sums. An LSTM's third activation takes the cell state.
      const float limit = i % defaults.size() < 2 ? call_.node.real("clip", HUGE_VALF) : HUGE_VALF;
      activations_.emplace_back(
          [=](Value x) { return entry.function(clamp(x, -limit, limit), alpha, beta); });
    }
  }

  Value initial_state(size_t part, int64_t direction) const {
    const Shape shape{directions_, x_.dim(1), size_};
    const Value given = call_.input(5 + part);
    const Value all = given ? swap_batch(given) : full(call_.graph(), {x_.dtype(), shape}, 0);
    require(all.shape() == shape, "an initial state is {}, but must be {} with the batch second",
            all.type(), shape);
    return at_step(all, direction);
  }

  Unrolled run_direction(int64_t index, size_t state_count, bool folds_hidden_bias,
                         MakeCell make_cell) const {
    Value bias;
    Value hidden_bias;
    if (call_.input(3)) {
      const Value biases = at_step(call_.input(3), index);
      hidden_bias = slice(biases, 0, width_, width_);
      bias = slice(biases, 0, 0, width_);
      bias = folds_hidden_bias ? bias + hidden_bias : bias;
    }
    const Value rows = reshape(x_, {count_between(x_.shape(), 0, 2), x_.dim(2)});
    const Value projected =
        reshape(linear(rows, at_step(input_weights_, index), bias), {x_.dim(0), x_.dim(1), width_});

    const size_t each = activations_.size() / directions_;
    const auto cell = make_cell({at_step(hidden_weights_, index), hidden_bias, index,
                                 std::span(activations_).subspan(index * each, each)});
    Values state;
    for (size_t part = 0; part < state_count; ++part) {
      state.push_back(initial_state(part, index));
    }
    return unroll(
        [&](int64_t step, const Values& before) { return cell(at_step(projected, step), before); },
        x_.dim(0), state, call_.input(4), index == 1 || direction_ == "reverse");
  }

  const Call& call_;
  Value input_weights_;
  Value hidden_weights_;
  std::string_view direction_;
  int64_t directions_;
  Value x_;
  int64_t size_;
  /// Of all gates together.
  int64_t width_;
  std::vector<Activation> activations_;
};

using Direction = RecurrentLayer::Direction;

Value lower_rnn(const Call& call) {
  const RecurrentLayer layer(call, call.input(1), call.input(2), 1, {"Tanh"});
  return layer.run(1, true, [](const Direction& direction) {
    return RnnCell{direction.hidden_weights, direction.activations[0]};
  });
}

Value lower_gru(const Call& call) {
  const RecurrentLayer layer(call, call.input(1), call.input(2), 3, {"Sigmoid", "Tanh"});
  return layer.run(1, false, [&](const Direction& direction) {
    return GruCell{direction.hidden_weights, direction.hidden_bias, direction.activations[0],
                   direction.activations[1], call.node.flag("linear_before_reset")};
  });
}

Value lower_lstm(const Call& call) { return lstm(call, call.input(1), call.input(2)); }

constexpr std::string_view recurrent_limits = "Unrolled, for at most 65,536 steps.";

constexpr Operator recurrent_table[] = {
    {"GRU", lower_gru,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size layout=0|1 linear_before_reset",
     recurrent_limits, 7, check_activations},
    {"LSTM", lower_lstm, lstm_attributes, recurrent_limits, 7, check_activations},
    {"RNN", lower_rnn,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size layout=0|1",
     recurrent_limits, 7, check_activations},
};

}  // namespace

Value lstm(const Call& call, Value input_weights, Value hidden_weights) {
  const RecurrentLayer layer(call, input_weights, hidden_weights, 4, {"Sigmoid", "Tanh", "Tanh"});
  layer.expect_shape(7, "P", {hidden_weights.dim(0), 3 * hidden_weights.dim(2)});
  return layer.run(2, true, [&](const Direction& direction) {
    return LstmCell{
        direction.hidden_weights, call.input(7) ? at_step(call.input(7), direction.index) : Value(),
        direction.activations[0], direction.activations[1],
        direction.activations[2], call.node.flag("input_forget")};
  });
}

void check_activations(BoundNode& node, Program& /*program*/) {
  for (const std::string_view name : node.texts("activations")) {
    find_activation(name);
  }
}

Operators recurrent_operators() { return recurrent_table; }

}  // namespace ulna::onnx
