#pragma once

#include <limits>
#include <vector>

#include "ops/op.hpp"

namespace ulna::op {

constexpr float no_limit = std::numeric_limits<float>::infinity();

enum class ActivationKind {
  sigmoid,
  tanh,
  rational_sigmoid,  ///< rational_tanh(x / 2) / 2 + 1 / 2
  rational_tanh,     ///< See `rational_tanh` below.
  clamp,             ///< min(max(x, alpha), beta)
  affine,            ///< alpha * x + beta
  elu,               ///< x < 0 ? alpha * (exp(x) - 1) : x
  hard_sigmoid,      ///< clamp(alpha * x + beta, 0, 1)
  leaky_relu,        ///< x < 0 ? alpha * x : x
  scaled_tanh,       ///< alpha * tanh(beta * x)
  softplus,          ///< log(1 + exp(x))
  softsign,          ///< x / (1 + |x|)
  thresholded_relu,  ///< x > alpha ? x : 0
};
std::string_view to_string(ActivationKind value);

/// tanh's Padé approximant of degrees 9 and 8, for x within `rational_tanh_reach`, where it comes
/// to 1. It is within 1e-5 of tanh, a third of an int16 gate's step, and takes only operations that
/// every machine rounds alike. T is a float or a vector of them.
template <class T>
[[gnu::always_inline]] inline T rational_tanh(T x) {
  const T s = x * x;
  return x * ((((s + 990.0F) * s + 135135.0F) * s + 4729725.0F) * s + 34459425.0F) /
         ((((s * 45.0F + 13860.0F) * s + 945945.0F) * s + 16216200.0F) * s + 34459425.0F);
}
constexpr float rational_tanh_reach = 6.29F;

/// y = kind(clamp(x, -limit, limit))
struct CellActivation {
  ActivationKind kind = ActivationKind::tanh;
  float alpha = 0;
  float beta = 0;
  float limit = no_limit;

  void attributes(Attributes& visit) const {
    visit("activation", kind);
    visit("alpha", alpha);
    visit("beta", beta);
    visit("limit", limit);
  }
};

/// From a real value to the steps in which a quantised cell stores it:
///   round_half_even(clamp(x / scale, low, high)) + offset, where NaN counts as 0.
/// With a scale of 0 the value stays as it is.
struct Rounding {
  float scale = 0;
  float low = 0;
  float high = 0;
  float offset = 0;

  void attributes(Attributes& visit) const {
    visit("scale", scale);
    visit("low", low);
    visit("high", high);
    visit("offset", offset);
  }
};

/// What one step does. It has the step's sums x, the hidden state h, and p = weights @ h + bias.
/// x and p have H elements for each gate, in the order given here. f is the gate activation, and g
/// the candidate's.
enum class Cell {
  /// h = g(x + p)
  rnn,
  /// Update z, reset r and candidate n: z, r = f(x + p), n = g(x + weights @ (r * h) + bias), and
  /// h = n + z * (h - n).
  gru,
  /// The same with n = g(x + r * p).
  gru_reset_after,
  /// Input i, output o, forget k and candidate n. Each gate's sum is x + p within `sum_limit`, plus
  /// peephole * c, and then normalised; the output gate sees the new c. With i, o, k = f(sum) and
  /// n = g(sum): c = k * c + i * n within `cell_limit`, and h = o * output_activation(c), which a
  /// projection takes to projection @ h + projection_bias within `projection_limit`.
  lstm,
  /// Input, output and candidate, with k = 1 - i.
  lstm_without_forget,
  /// Forget, output and candidate, with i = 1 - k.
  lstm_without_input,
};
std::string_view to_string(Cell value);

int64_t gate_count(Cell cell);
inline bool is_lstm(Cell cell) { return cell >= Cell::lstm; }

/// The operands of one direction: for T steps of a batch of B, with G gates of H units, and a
/// hidden state of P, which is H unless there is a projection. All after `cell` are optional, and
/// all after `bias` are for LSTMs.
namespace recurrent_operand {
enum : size_t {
  sums,     ///< [T, B, G * H]: the input's share of the gates, for all steps.
  weights,  ///< [G * H, P]; or, for an LSTM, [G * H] for the diagonals of its matrices.
  hidden,   ///< [B, P], before the first step.
  cell,     ///< [B, H], for an LSTM alone.
  /// int32 [B]. From its length on, a row's steps leave its state as it is, and give zeros.
  lengths,
  /// [G * H], if and only if the weights are int16. The hidden state is then in whole steps, and
  /// its product with them is an int32, times these. Not for a GRU.
  weight_scales,
  bias,               ///< [G * H]
  peepholes,          ///< [(G - 1) * H], since the candidate has none.
  norm_scale,         ///< [G * H]. With it each gate's sum is normalised, as by Normalize.
  norm_bias,          ///< [G * H], with `norm_scale`.
  projection,         ///< [P, H]
  projection_scales,  ///< [P], as `weight_scales`.
  projection_bias,    ///< [P]
  count,
};
}

namespace recurrent_result {
enum : size_t {
  outputs,  ///< [T, B, P]: the hidden state after each step.
  hidden,   ///< [B, P], after the last.
  cell,     ///< [B, H], for an LSTM alone.
  cells,    ///< [T, B, H], with `gives_cells`.
};
}

/// One direction of a recurrent layer.
///
/// If it rounds its output it is quantised, and computes in float32 with each operation rounded on
/// its own. With int16 weights and rational activations, every backend then gives the same bits.
struct Recurrence {
  static constexpr float norm_epsilon = 1e-8F;
  /// A normalisation deals its terms out to this many sums in turn, and then adds those in order.
  static constexpr int norm_ways = 16;

  Cell cell = Cell::lstm;
  /// Whether it takes the last step first. Results are in the order of `sums` all the same.
  bool backward = false;
  bool gives_cells = false;
  CellActivation gate_activation{ActivationKind::sigmoid};
  CellActivation candidate_activation{};
  CellActivation output_activation{};
  float sum_limit = no_limit;
  float cell_limit = no_limit;
  float projection_limit = no_limit;
  /// The cell state stays real: its steps are multiplied by the scale again.
  Rounding cell_rounding{};
  /// Of what a projection takes.
  Rounding inner_rounding{};
  /// Of the new hidden state. Not for a GRU.
  Rounding output_rounding{};

  size_t result_count() const;
  void attributes(Attributes& visit) const;
};

/// The sizes that `recurrent_operand` speaks of.
struct RecurrentSizes {
  RecurrentSizes(Cell cell, const Shape& sums, const Shape& hidden)
      : steps(sums[0]),
        batch(sums[1]),
        width(sums[2]),
        units(width / gate_count(cell)),
        state(hidden[1]) {}

  int64_t steps;
  int64_t batch;
  /// G * H
  int64_t width;
  int64_t units;
  int64_t state;
};

/// An RNN, GRU or LSTM over a whole sequence. Its directions do not depend on each other, and are
/// one op so that they can run side by side. Each has `recurrent_operand::count` operands and its
/// own results, after those of the one before.
struct Recurrent {
  static constexpr std::string_view name = "Recurrent";
  static constexpr OpId id = OpId::recurrent;
  std::vector<Recurrence> directions;

  void attributes(Attributes& visit) const {
    for (const Recurrence& direction : directions) {
      visit("direction", direction);
    }
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
