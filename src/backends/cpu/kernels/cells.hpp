#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "ops/recurrent.hpp"

namespace ulna::cpu {

/// One step of one row of op::Recurrent, whose operands these are. Absent ones are null.
struct CellStep {
  const op::Recurrence& layer;
  const op::RecurrentSizes& size;
  const float* weight_scales;
  const float* bias;
  const float* peepholes;
  const float* norm_scale;
  const float* norm_bias;
  const float* projection_scales;
  const float* projection_bias;

  const float* sums = nullptr;
  /// The recurrent weights times the hidden state. Kernels work in it.
  float* products = nullptr;
  float* hidden = nullptr;
  float* cell = nullptr;
  /// What the step's second product takes, if it has one: an LSTM's projection, or a GRU's weights
  /// for its candidate.
  float* inner = nullptr;
};

/// All of a step but its products.
struct CellKernels {
  using Kernel = void (*)(const CellStep& step);

  Kernel rnn;
  /// Leaves the update and reset gates in `products`, and the state that they reset in `inner`.
  Kernel open_gru;
  Kernel close_gru;
  /// Writes `inner` if there is one, and else the hidden state.
  Kernel lstm;
  /// Takes the projection's products in `hidden`, and makes them the state.
  Kernel project;

  template <Isa>
  static const CellKernels& of();
};

}  // namespace ulna::cpu
