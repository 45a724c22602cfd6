#pragma once

#include "ops/op.hpp"

namespace ulna::op {

enum class BinaryKind {
  add,
  subtract,
  multiply,
  divide,  ///< Integers round toward zero.
  floor_divide,
  modulo,     ///< Has the sign of the divisor.
  remainder,  ///< Has the sign of the dividend, as fmod has.
  power,
  minimum,
  maximum,
  prelu,  ///< a < 0 ? a * b : a
  atan2,
  bitwise_and,  ///< These three are also the logical ones, on bool.
  bitwise_or,
  bitwise_xor,
  shift_left,
  shift_right,
  equal,  ///< These four give bool.
  not_equal,
  less,
  less_equal,
};
std::string_view to_string(BinaryKind value);

/// y = kind(a, b), broadcast. Both have one type. Integers wrap round, and dividing one by zero is
/// an error.
struct Binary {
  static constexpr std::string_view name = "Binary";
  static constexpr OpId id = OpId::binary;
  BinaryKind kind;

  void attributes(Attributes& visit) const { visit("kind", kind); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = condition ? a : b, all three broadcast. Operands: condition (bool), a, b.
struct Select {
  static constexpr std::string_view name = "Select";
  static constexpr OpId id = OpId::select;

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
