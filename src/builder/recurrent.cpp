#include "builder/recurrent.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "builder/builder.hpp"

namespace ulna {
namespace {

/// Each step is a dozen nodes to plan, so a sequence cannot be of just any length.
constexpr int64_t longest_unrolling = int64_t{1} << 16;

bool are_all_at_least(Value lengths, int64_t steps) {
  if (!lengths.constant()) {
    return false;
  }
  const std::vector<int64_t> values = lengths.constant().integers();
  return std::all_of(values.begin(), values.end(), [&](int64_t length) { return length >= steps; });
}

/// `count` of the equal parts of the last axis, each as long as the hidden state.
Value gates(Value x, Value hidden, int64_t first, int64_t count = 1) {
  return slice(x, -1, first * hidden.dim(-1), count * hidden.dim(-1));
}

/// Joins the steps' outputs a few at a time. Planning memory would slow down with the square of
/// the length, if they all stayed live to the end.
class StepOutputs {
 public:
  explicit StepOutputs(bool backward) : backward_(backward) {}

  void add(Value output) {
    constexpr size_t block = 32;
    insert(latest_, unsqueeze(output, {0}));
    if (latest_.size() == block) {
      close_block();
    }
  }

  Value stacked() {
    if (!latest_.empty()) {
      close_block();
    }
    return concat(blocks_, 0);
  }

 private:
  void insert(Values& list, Value value) const {
    list.insert(backward_ ? list.begin() : list.end(), value);
  }

  void close_block() { insert(blocks_, concat(std::exchange(latest_, {}), 0)); }

  bool backward_;
  Values latest_;
  Values blocks_;
};

}  // namespace

Unrolled unroll(Cell cell, int64_t steps, Values state, Value lengths, bool backward) {
  if (steps > longest_unrolling) {
    fail(ErrorKind::limit, "the sequence has {} steps; the most is {}", steps, longest_unrolling);
  }
  if (steps == 0) {
    return {slice(unsqueeze(state[0], {0}), 0, 0, 0), state};
  }
  const bool is_ragged = lengths && !are_all_at_least(lengths, steps);
  StepOutputs outputs(backward);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = backward ? steps - 1 - i : i;
    Values next = cell(step, state);
    Value output = next[0];
    if (is_ragged) {
      const Value runs = along_axis(less(scalar_like(lengths, step), lengths), 0, next[0].rank());
      output = select(runs, next[0], scalar_like(next[0], 0));
      for (size_t part = 0; part < next.size(); ++part) {
        next[part] = select(runs, next[part], state[part]);
      }
    }
    outputs.add(output);
    state = std::move(next);
  }
  return {outputs.stacked(), state};
}

Value at_step(Value x, int64_t step) { return squeeze(slice(x, 0, step, 1), {0}); }

Values RnnCell::operator()(Value x, const Values& state) const {
  return {activation(linear(state[0], weights) + x)};
}

Values GruCell::operator()(Value x, const Values& state) const {
  const Value hidden = state[0];
  const auto product = [&](Value input, int64_t first, int64_t count) {
    const Value rows = slice(weights, 0, first * hidden.dim(-1), count * hidden.dim(-1));
    return linear(input, rows, bias ? gates(bias, hidden, first, count) : bias);
  };
  const Value recurrent = product(hidden, 0, resets_product ? 3 : 2);
  const Value open = gate_activation(gates(recurrent, hidden, 0, 2) + gates(x, hidden, 0, 2));
  const Value update = gates(open, hidden, 0);
  const Value reset = gates(open, hidden, 1);
  const Value recalled =
      resets_product ? reset * gates(recurrent, hidden, 2) : product(reset * hidden, 2, 1);
  const Value candidate = candidate_activation(recalled + gates(x, hidden, 2));
  return {candidate + update * (hidden - candidate)};
}

Values LstmCell::operator()(Value x, const Values& state) const {
  const Value hidden = state[0];
  const Value sums = linear(hidden, weights) + x;
  const Value open = peepholes ? Value() : gate_activation(gates(sums, hidden, 0, 3));
  const auto gate = [&](int64_t index, Value cell) {
    return peepholes ? gate_activation(gates(sums, hidden, index) +
                                       gates(peepholes, hidden, index) * cell)
                     : gates(open, hidden, index);
  };
  const Value input = gate(0, state[1]);
  const Value forget = couples_gates ? scalar_like(input, 1) - input : gate(2, state[1]);
  const Value cell = forget * state[1] + input * candidate_activation(gates(sums, hidden, 3));
  return {gate(1, cell) * output_activation(cell), cell};
}

}  // namespace ulna
