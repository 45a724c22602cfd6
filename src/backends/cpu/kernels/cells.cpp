#include "backends/cpu/kernels/cells.hpp"

#include "backends/cpu/kernels/simd_math.hpp"

// A quantised cell must follow op::Recurrent's formula to the bit, so nothing here asks for `fma`.

namespace ulna::cpu {
namespace {

using op::ActivationKind;

/// Calls `body(offset, count)` for each vector. Unlike `for_each_vector` it makes one copy of the
/// body, which is large here.
template <class Body>
ULNA_INLINE void for_each_unit(int64_t units, const Body& body) {
  for (int64_t i = 0; i < units; i += lanes) {
    body(i, units - i < lanes ? static_cast<int>(units - i) : lanes);
  }
}

ULNA_INLINE F32 within(F32 x, float limit) { return clamp(x, splat(-limit), splat(limit)); }

[[gnu::noinline]] F32 activate_in_any_way(const op::CellActivation& f, F32 x) {
  switch (f.kind) {
    case ActivationKind::sigmoid:
      return sigmoid(x);
    case ActivationKind::tanh:
      return tanh(x);
    case ActivationKind::rational_sigmoid:
      return op::rational_tanh(within(x * 0.5F, op::rational_tanh_reach)) * 0.5F + 0.5F;
    case ActivationKind::rational_tanh:
      return op::rational_tanh(within(x, op::rational_tanh_reach));
    case ActivationKind::clamp:
      return clamp(x, splat(f.alpha), splat(f.beta));
    case ActivationKind::affine:
      return f.alpha * x + f.beta;
    case ActivationKind::elu:
      return x < 0 ? f.alpha * exp_minus_one(-abs(x)) : x;
    case ActivationKind::hard_sigmoid:
      return clamp(f.alpha * x + f.beta, F32{}, splat(1.0F));
    case ActivationKind::leaky_relu:
      return x < 0 ? f.alpha * x : x;
    case ActivationKind::scaled_tanh:
      return f.alpha * tanh(f.beta * x);
    case ActivationKind::softplus: {
      F32 rest = exp_of_negative(-abs(x));
      for (int lane = 0; lane < lanes; ++lane) {
        rest[lane] = __builtin_log1pf(rest[lane]);
      }
      return max(F32{}, x) + rest;
    }
    case ActivationKind::softsign:
      return x / (1.0F + abs(x));
    case ActivationKind::thresholded_relu:
      return x > f.alpha ? x : F32{};
  }
  return x;
}

/// `Usual` is what nearly every model has in this place, which then costs no call.
template <ActivationKind Usual>
ULNA_INLINE F32 activate(const op::CellActivation& f, F32 sum) {
  const F32 x = within(sum, f.limit);
  if (f.kind == Usual) [[likely]] {
    return Usual == ActivationKind::sigmoid ? sigmoid(x) : tanh(x);
  }
  return activate_in_any_way(f, x);
}

ULNA_INLINE F32 open_gate(const CellStep& step, F32 sum) {
  return activate<ActivationKind::sigmoid>(step.layer.gate_activation, sum);
}

ULNA_INLINE F32 candidate_of(const CellStep& step, F32 sum) {
  return activate<ActivationKind::tanh>(step.layer.candidate_activation, sum);
}

ULNA_INLINE F32 as_stored(F32 x, const op::Rounding& to) {
  if (to.scale == 0) {
    return x;
  }
  // Only NaN fails the comparison.
  const F32 steps = clamp(abs(x) >= 0 ? x / to.scale : F32{}, splat(to.low), splat(to.high));
  return to_float(round_to_int(steps)) + to.offset;
}

ULNA_INLINE F32 finish_product(const float* products, const float* scales, const float* bias,
                               int64_t i, int count) {
  F32 product = load(products + i, count);
  if (scales != nullptr) {
    product *= load(scales + i, count);
  }
  return bias != nullptr ? product + load(bias + i, count) : product;
}

ULNA_INLINE F32 product_at(const CellStep& step, int64_t i, int count) {
  return finish_product(step.products, step.weight_scales, step.bias, i, count);
}

ULNA_INLINE F32 sum_at(const CellStep& step, int64_t i, int count) {
  return load(step.sums + i, count) + product_at(step, i, count);
}

void step_rnn(const CellStep& step) {
  for_each_unit(step.size.units, [&](int64_t i, int count) ULNA_LAMBDA {
    const F32 y = candidate_of(step, within(sum_at(step, i, count), step.layer.sum_limit));
    store(step.hidden + i, as_stored(y, step.layer.output_rounding), count);
  });
}

void open_gru(const CellStep& step) {
  const int64_t units = step.size.units;
  for_each_unit(2 * units, [&](int64_t i, int count) ULNA_LAMBDA {
    store(step.products + i, open_gate(step, sum_at(step, i, count)), count);
  });
  if (step.inner != nullptr) {
    for_each_unit(units, [&](int64_t i, int count) ULNA_LAMBDA {
      store(step.inner + i, load(step.products + units + i, count) * load(step.hidden + i, count),
            count);
    });
  }
}

void close_gru(const CellStep& step) {
  const int64_t units = step.size.units;
  for_each_unit(units, [&](int64_t i, int count) ULNA_LAMBDA {
    F32 recalled = product_at(step, 2 * units + i, count);
    if (step.layer.cell == op::Cell::gru_reset_after) {
      recalled *= load(step.products + units + i, count);
    }
    const F32 candidate = candidate_of(step, load(step.sums + 2 * units + i, count) + recalled);
    const F32 update = load(step.products + i, count);
    store(step.hidden + i, candidate + update * (load(step.hidden + i, count) - candidate), count);
  });
}

/// Adds the terms in the order that `Recurrence::norm_ways` sets, whatever the vectors' width.
template <class Term>
ULNA_INLINE float mean_over_units(const float* x, int64_t size, const Term& term) {
  constexpr int ways = op::Recurrence::norm_ways;
  static_assert(ways % lanes == 0);
  float sums[ways] = {};
  for_each_unit(size, [&](int64_t i, int count) ULNA_LAMBDA {
    const F32 terms = lane_numbers() < count ? term(load(x + i, count)) : F32{};
    store(sums + i % ways, load(sums + i % ways) + terms);
  });
  float total = 0;
  for (const float sum : sums) {
    total += sum;
  }
  return total / static_cast<float>(size);
}

void normalize_gate(float* x, int64_t size, const float* scale, const float* bias) {
  const float mean = mean_over_units(x, size, [](F32 value) ULNA_LAMBDA { return value; });
  const float variance = mean_over_units(
      x, size, [&](F32 value) ULNA_LAMBDA { return (value - mean) * (value - mean); });
  const float deviation = __builtin_sqrtf(variance + op::Recurrence::norm_epsilon);
  for_each_unit(size, [&](int64_t i, int count) ULNA_LAMBDA {
    const F32 normal = (load(x + i, count) - mean) / deviation;
    store(x + i, normal * load(scale + i, count) + load(bias + i, count), count);
  });
}

/// Replaces the products of the LSTM gate that starts at `first` with its values.
[[gnu::noinline]] void settle_gate(const CellStep& step, int64_t first) {
  const int64_t units = step.size.units;
  const bool is_candidate = first + units == step.size.width;
  const float* peepholes = is_candidate ? nullptr : step.peepholes;
  const bool is_normalized = step.norm_scale != nullptr;
  float* gate = step.products + first;
  const auto value_of = [&](F32 sum) ULNA_LAMBDA {
    return is_candidate ? candidate_of(step, sum) : open_gate(step, sum);
  };
  for_each_unit(units, [&](int64_t i, int count) ULNA_LAMBDA {
    F32 sum = within(sum_at(step, first + i, count), step.layer.sum_limit);
    if (peepholes != nullptr) {
      sum += load(peepholes + first + i, count) * load(step.cell + i, count);
    }
    store(gate + i, is_normalized ? sum : value_of(sum), count);
  });
  if (is_normalized) {
    normalize_gate(gate, units, step.norm_scale + first, step.norm_bias + first);
    for_each_unit(units, [&](int64_t i, int count) ULNA_LAMBDA {
      store(gate + i, value_of(load(gate + i, count)), count);
    });
  }
}

/// Whether the LSTM has none of the options, as nearly all have. Testing for them vector by vector
/// would double the time of its cell.
bool is_plain_lstm(const CellStep& step) {
  const op::Recurrence& layer = step.layer;
  const auto is = [](const op::CellActivation& f, ActivationKind kind) {
    return f.kind == kind && f.limit == op::no_limit;
  };
  return layer.cell == op::Cell::lstm && is(layer.gate_activation, ActivationKind::sigmoid) &&
         is(layer.candidate_activation, ActivationKind::tanh) &&
         is(layer.output_activation, ActivationKind::tanh) && layer.sum_limit == op::no_limit &&
         layer.cell_limit == op::no_limit && layer.cell_rounding.scale == 0 &&
         layer.output_rounding.scale == 0 && step.bias == nullptr && step.peepholes == nullptr &&
         step.norm_scale == nullptr && step.inner == nullptr;
}

/// Short loops let the processor overlap the long chains of neighbouring vectors.
void step_plain_lstm(int64_t units, const float* sums, float* gates, float* cell, float* hidden) {
  for_each_vector(3 * units, [&](int64_t i, auto count) ULNA_LAMBDA {
    store(gates + i, sigmoid(load(sums + i, count) + load(gates + i, count)), count);
  });
  for_each_vector(units, [&](int64_t i, auto count) ULNA_LAMBDA {
    const F32 candidate =
        tanh(load(sums + 3 * units + i, count) + load(gates + 3 * units + i, count));
    const F32 kept = load(gates + 2 * units + i, count) * load(cell + i, count);
    store(cell + i, kept + load(gates + i, count) * candidate, count);
  });
  for_each_vector(units, [&](int64_t i, auto count) ULNA_LAMBDA {
    store(hidden + i, load(gates + units + i, count) * tanh(load(cell + i, count)), count);
  });
}

void step_lstm(const CellStep& step) {
  if (is_plain_lstm(step)) {
    return step_plain_lstm(step.size.units, step.sums, step.products, step.cell, step.hidden);
  }
  const op::Recurrence& layer = step.layer;
  const int64_t units = step.size.units;
  settle_gate(step, 0);
  for (int64_t first = 2 * units; first < step.size.width; first += units) {
    settle_gate(step, first);
  }
  const float* candidates = step.products + step.size.width - units;
  const bool first_forgets = layer.cell == op::Cell::lstm_without_input;
  const float cell_step = layer.cell_rounding.scale > 0 ? layer.cell_rounding.scale : 1;
  for_each_unit(units, [&](int64_t i, int count) ULNA_LAMBDA {
    const F32 first = load(step.products + i, count);
    const F32 other =
        layer.cell == op::Cell::lstm ? load(step.products + 2 * units + i, count) : 1.0F - first;
    const F32 cell = (first_forgets ? first : other) * load(step.cell + i, count) +
                     (first_forgets ? other : first) * load(candidates + i, count);
    store(step.cell + i, as_stored(within(cell, layer.cell_limit), layer.cell_rounding) * cell_step,
          count);
  });

  settle_gate(step, units);
  float* output = step.inner != nullptr ? step.inner : step.hidden;
  const op::Rounding& rounding =
      step.inner != nullptr ? layer.inner_rounding : layer.output_rounding;
  for_each_unit(units, [&](int64_t i, int count) ULNA_LAMBDA {
    const F32 shown =
        activate<ActivationKind::tanh>(layer.output_activation, load(step.cell + i, count));
    store(output + i, as_stored(load(step.products + units + i, count) * shown, rounding), count);
  });
}

void project_state(const CellStep& step) {
  for_each_unit(step.size.state, [&](int64_t i, int count) ULNA_LAMBDA {
    const F32 y =
        finish_product(step.hidden, step.projection_scales, step.projection_bias, i, count);
    store(step.hidden + i,
          as_stored(within(y, step.layer.projection_limit), step.layer.output_rounding), count);
  });
}

}  // namespace

template <Isa>
const CellKernels& CellKernels::of() {
  static constexpr CellKernels kernels{step_rnn, cpu::open_gru, cpu::close_gru, step_lstm,
                                       project_state};
  return kernels;
}

template const CellKernels& CellKernels::of<this_isa>();

}  // namespace ulna::cpu
