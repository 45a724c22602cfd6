#pragma once

#include <optional>

#include "formats/tflite/call.hpp"

// Recurrent cells, unrolled over time. Each reads its state from variable tensors and leaves the
// last one there. The input's share of the gates is one product for all steps.

namespace ulna::tflite {

/// One direction of a recurrent layer.
struct Direction {
  /// Real values, [time, batch, features].
  Value x;
  /// Optional: more features, which have weights of their own.
  Value auxiliary;
  bool backward = false;
};

/// Where among the operator's inputs a cell's groups of operands start.
struct CellInputs {
  size_t weights;
  size_t state;
  size_t auxiliary_weights = 0;
  std::optional<size_t> norms{};
};

struct LstmOptions {
  Activation activation;
  /// Each clips only if it is positive.
  float cell_clip;
  float projection_clip;
};

// Both give the stored outputs, [time, batch, units].

Value run_rnn(const Call& call, const CellInputs& at, const Direction& direction,
              Activation activation);
Value run_lstm(const Call& call, const CellInputs& at, const Direction& direction,
               const LstmOptions& options);

}  // namespace ulna::tflite
