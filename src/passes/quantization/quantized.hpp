#pragma once

#include <optional>

#include "ir/graph.hpp"
#include "ops/integer.hpp"

// What the quantisation passes know about quantised tensors.

namespace ulna {

/// real = scale * (stored - zero), for a whole tensor of int8, uint8 or int16.
struct Encoding {
  DataType dtype;
  /// Positive and finite, so that the encoding keeps order.
  float scale;
  int32_t zero;

  bool operator==(const Encoding& other) const = default;
};

/// That of a Quantize or Dequantize node, if it is constant and the same for all elements.
std::optional<Encoding> encoding_of(const Node& node);

struct Quantized : Encoding {
  Value stored;
};

/// Matches the result of a Dequantize that has an Encoding.
std::optional<Quantized> as_quantized(Value value);

/// The encoding that a Quantize gives a float value, with its range narrowed by any clamps between
/// the two. Folding hands it back through the graph, to the op that can produce it directly.
struct WantedEncoding {
  explicit WantedEncoding(const Encoding& encoding);

  /// What a real number is stored as.
  int32_t operator()(float real) const;
  /// The same for the operand of a clamp, with the clamp folded into the range.
  WantedEncoding before_clamp(float low, float high) const;
  /// Whether it is this encoding, with its whole range.
  bool is(const Encoding& encoding) const;
  /// From a step of this size to steps of this encoding.
  float multiplier(double step) const { return static_cast<float>(step / scale); }

  float scale;
  op::Requantize output;
};

/// Whether a node only picks elements out of its first operand, so that it gives the same result
/// before or after any function that keeps order.
bool selects_elements(const Node& node);

/// A static value as a constant. The graph must be one that folds Dequantize by now.
Value folded(Value value);

}  // namespace ulna
