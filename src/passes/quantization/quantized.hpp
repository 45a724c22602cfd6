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

/// What a Quantize, and the clamps before it, ask of a float value.
struct WantedEncoding {
  explicit WantedEncoding(const Encoding& encoding);

  /// What a real number is stored as.
  int32_t operator()(float real) const;
  /// What is wanted of the operand of a clamp.
  WantedEncoding before_clamp(float low, float high) const;
  /// Whether it asks for just what this encoding holds.
  bool is(const Encoding& encoding) const;
  /// From a step of this size to steps of the wanted encoding.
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
