#pragma once

#include <optional>
#include <vector>

#include "formats/tflite/call.hpp"

// From the operands of TFLite's recurrent cells to those of op::Recurrent. Each cell reads its
// state from variable tensors, and leaves the last one there.

namespace ulna::tflite {

/// One of an operator's inputs, as [time, batch, features].
struct Sequence {
  size_t input = 0;
  Value stored{};
};

/// Where among the operator's inputs a cell's groups of operands start.
struct CellInputs {
  size_t weights;
  size_t state;
  size_t auxiliary_weights = 0;
  std::optional<size_t> norms{};
};

/// One direction of a recurrent layer.
struct Direction {
  CellInputs at;
  Sequence x;
  /// Optional: more features, which have weights of their own.
  Sequence auxiliary{};
  bool backward = false;
};

struct LstmOptions {
  Activation activation;
  /// Each clips only if it is positive.
  float cell_clip;
  float projection_clip;
};

// Both give each direction's stored outputs, [time, batch, units].

Values run_rnn(const Call& call, const std::vector<Direction>& directions, Activation activation);
Values run_lstm(const Call& call, const std::vector<Direction>& directions,
                const LstmOptions& options);

}  // namespace ulna::tflite
