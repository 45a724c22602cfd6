#include "ops/recurrent_steps.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "ops/domain.hpp"

namespace ulna::op {
namespace {

/// One direction, a row of the batch at a time. Real is float if it is quantised, or else double.
template <class Real>
class PlainRecurrence {
 public:
  PlainRecurrence(const Recurrence& layer, Inputs in)
      : layer_(layer),
        in_(in),
        size_(layer.cell, in[recurrent_operand::sums].shape, in[recurrent_operand::hidden].shape) {
    for (size_t slot = recurrent_operand::weights; slot < recurrent_operand::count; ++slot) {
      operands_[slot] = in.has(slot) ? reals_of(in[slot]) : std::vector<double>();
    }
  }

  void run(Outputs out) {
    for (int64_t row = 0; row < size_.batch; ++row) {
      run_row(row, out);
    }
  }

 private:
  using Vector = std::vector<Real>;

  void run_row(int64_t row, Outputs out) {
    namespace slot = recurrent_operand;
    hidden_ = read(slot::hidden, row, size_.state);
    cell_ = read(slot::cell, row, is_lstm(layer_.cell) ? size_.units : 0);
    for (int64_t i = 0; i < size_.steps; ++i) {
      const int64_t time = layer_.backward ? size_.steps - 1 - i : i;
      const int64_t line = time * size_.batch + row;
      const bool runs = !in_.has(slot::lengths) || time < integer_at(in_[slot::lengths], row);
      if (runs) {
        step(read(slot::sums, line, size_.width));
      }
      write(out, recurrent_result::outputs, line, runs ? hidden_ : Vector(hidden_.size()));
      write(out, recurrent_result::cells, line, runs ? cell_ : Vector(cell_.size()));
    }
    write(out, recurrent_result::hidden, row, hidden_);
    write(out, recurrent_result::cell, row, cell_);
  }

  Vector read(size_t slot, int64_t line, int64_t size) const {
    Vector values(size);
    for (int64_t i = 0; i < size; ++i) {
      values[i] = static_cast<Real>(real_at(in_[slot], line * size + i));
    }
    return values;
  }

  static void write(Outputs out, size_t result, int64_t line, const Vector& values) {
    for (int64_t i = 0; result < out.size() && i < std::ssize(values); ++i) {
      set_real(out[result], line * std::ssize(values) + i, values[i]);
    }
  }

  Real at(size_t slot, int64_t index) const { return static_cast<Real>(operands_[slot][index]); }

  static Real within(Real x, Real low, Real high) { return smaller(larger(x, low), high); }
  static Real within(Real x, Real limit) { return within(x, -limit, limit); }

  static Real rounded(Real x, const Rounding& to) {
    if (to.scale == 0) {
      return x;
    }
    return std::nearbyint(within(std::isnan(x) ? 0 : x / to.scale, to.low, to.high)) + to.offset;
  }

  static Real activate(const CellActivation& f, Real sum) {
    const Real x = within(sum, f.limit);
    using enum ActivationKind;
    switch (f.kind) {
      case sigmoid:
        return 1 / (1 + std::exp(-x));
      case tanh:
        return std::tanh(x);
      case rational_sigmoid:
        return op::rational_tanh(within(x * 0.5F, rational_tanh_reach)) * 0.5F + 0.5F;
      case rational_tanh:
        return op::rational_tanh(within(x, rational_tanh_reach));
      case clamp:
        return within(x, f.alpha, f.beta);
      case affine:
        return f.alpha * x + f.beta;
      case elu:
        return x < 0 ? f.alpha * std::expm1(x) : x;
      case hard_sigmoid:
        return within(f.alpha * x + f.beta, 0, 1);
      case leaky_relu:
        return x < 0 ? f.alpha * x : x;
      case scaled_tanh:
        return f.alpha * std::tanh(f.beta * x);
      case softplus:
        return larger<Real>(x, 0) + std::log1p(std::exp(-std::fabs(x)));
      case softsign:
        return x / (1 + std::fabs(x));
      case thresholded_relu:
        return x > f.alpha ? x : 0;
    }
    return x;
  }

  /// `count` rows of matrix @ x * scales + bias, from `first` on.
  Vector product(size_t matrix, size_t scales, size_t bias, const Vector& x, int64_t first,
                 int64_t count) const {
    const std::vector<double> wide(x.begin(), x.end());
    const std::vector<double>& weights = operands_[matrix];
    const int64_t depth = std::ssize(x);
    Vector y;
    for (int64_t row = first; row < first + count; ++row) {
      auto sum = static_cast<Real>(in_[matrix].shape.rank() == 1
                                       ? weights[row] * wide[row % depth]
                                       : dot(weights.data() + row * depth, wide.data(), depth));
      sum = in_.has(scales) ? sum * at(scales, row) : sum;
      y.push_back(in_.has(bias) ? sum + at(bias, row) : sum);
    }
    return y;
  }

  Vector recur(const Vector& x, int64_t first, int64_t count) const {
    namespace slot = recurrent_operand;
    return product(slot::weights, slot::weight_scales, slot::bias, x, first, count);
  }

  void step(Vector sums) {
    if (layer_.cell == Cell::gru || layer_.cell == Cell::gru_reset_after) {
      return step_gru(sums);
    }
    const Vector products = recur(hidden_, 0, size_.width);
    for (int64_t i = 0; i < size_.width; ++i) {
      sums[i] = within(sums[i] + products[i], layer_.sum_limit);
    }
    hidden_ = is_lstm(layer_.cell) ? step_lstm(sums) : gate(sums, 0, layer_.candidate_activation);
    for (Real& value : hidden_) {
      value = rounded(value, layer_.output_rounding);
    }
  }

  void step_gru(const Vector& sums) {
    const int64_t units = size_.units;
    const bool resets_after = layer_.cell == Cell::gru_reset_after;
    Vector gates = recur(hidden_, 0, 2 * units);
    for (int64_t i = 0; i < 2 * units; ++i) {
      gates[i] = activate(layer_.gate_activation, sums[i] + gates[i]);
    }
    Vector kept = hidden_;
    for (int64_t i = 0; i < units && !resets_after; ++i) {
      kept[i] *= gates[units + i];
    }
    const Vector recalled = recur(kept, 2 * units, units);
    for (int64_t i = 0; i < units; ++i) {
      const Real share = resets_after ? gates[units + i] * recalled[i] : recalled[i];
      const Real candidate = activate(layer_.candidate_activation, sums[2 * units + i] + share);
      hidden_[i] = candidate + gates[i] * (hidden_[i] - candidate);
    }
  }

  Vector step_lstm(const Vector& sums) {
    namespace slot = recurrent_operand;
    const Vector first = gate(sums, 0, layer_.gate_activation);
    const Vector third =
        layer_.cell == Cell::lstm ? gate(sums, 2, layer_.gate_activation) : Vector();
    const Vector candidate = gate(sums, gate_count(layer_.cell) - 1, layer_.candidate_activation);
    for (int64_t i = 0; i < size_.units; ++i) {
      const Real other = layer_.cell == Cell::lstm ? third[i] : 1 - first[i];
      const bool first_forgets = layer_.cell == Cell::lstm_without_input;
      const Real next = (first_forgets ? first[i] : other) * cell_[i] +
                        (first_forgets ? other : first[i]) * candidate[i];
      const Rounding& grid = layer_.cell_rounding;
      cell_[i] = rounded(within(next, layer_.cell_limit), grid) * (grid.scale > 0 ? grid.scale : 1);
    }
    Vector y = gate(sums, 1, layer_.gate_activation);
    for (int64_t i = 0; i < size_.units; ++i) {
      y[i] *= activate(layer_.output_activation, cell_[i]);
    }
    if (!in_.has(slot::projection)) {
      return y;
    }
    for (Real& value : y) {
      value = rounded(value, layer_.inner_rounding);
    }
    y = product(slot::projection, slot::projection_scales, slot::projection_bias, y, 0,
                size_.state);
    for (Real& value : y) {
      value = within(value, layer_.projection_limit);
    }
    return y;
  }

  Vector gate(const Vector& sums, int64_t index, const CellActivation& activation) const {
    namespace slot = recurrent_operand;
    const int64_t first = index * size_.units;
    Vector x(sums.begin() + first, sums.begin() + first + size_.units);
    if (first < std::ssize(operands_[slot::peepholes])) {
      for (int64_t i = 0; i < size_.units; ++i) {
        x[i] += at(slot::peepholes, first + i) * cell_[i];
      }
    }
    if (in_.has(slot::norm_scale)) {
      normalize(x, first);
    }
    for (Real& value : x) {
      value = activate(activation, value);
    }
    return x;
  }

  void normalize(Vector& x, int64_t first) const {
    const auto mean_of = [&](const auto& term) {
      std::array<Real, Recurrence::norm_ways> sums{};
      for (size_t i = 0; i < x.size(); ++i) {
        sums[i % sums.size()] += term(x[i]);
      }
      Real total = 0;
      for (const Real sum : sums) {
        total += sum;
      }
      return total / static_cast<Real>(x.size());
    };
    const Real mean = mean_of([](Real value) { return value; });
    const Real variance = mean_of([&](Real value) { return (value - mean) * (value - mean); });
    const Real deviation = std::sqrt(variance + Recurrence::norm_epsilon);
    for (int64_t i = 0; i < size_.units; ++i) {
      x[i] = (x[i] - mean) / deviation * at(recurrent_operand::norm_scale, first + i) +
             at(recurrent_operand::norm_bias, first + i);
    }
  }

  const Recurrence& layer_;
  Inputs in_;
  RecurrentSizes size_;
  /// All but the sums.
  std::array<std::vector<double>, recurrent_operand::count> operands_;
  Vector hidden_;
  Vector cell_;
};

}  // namespace

void evaluate_direction(const Recurrence& layer, Inputs in, Outputs out) {
  if (layer.output_rounding.scale > 0) {
    PlainRecurrence<float>(layer, in).run(out);
  } else {
    PlainRecurrence<double>(layer, in).run(out);
  }
}

}  // namespace ulna::op
