#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// The same bytes under another shape.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  static constexpr OpId id = OpId::reshape;
  Shape shape;

  void attributes(Attributes& visit) const { visit("shape", shape); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// Transposes, slices, reverses and broadcasts at once. Index i along output axis d reads index
/// starts[d] + i * steps[d] along input axis axes[d]. `axes` is a permutation; a step may be
/// negative, or zero to broadcast.
struct StridedCopy {
  static constexpr std::string_view name = "StridedCopy";
  static constexpr OpId id = OpId::strided_copy;
  Shape shape;
  Dims axes;
  Dims starts;
  Dims steps;

  /// The copy that changes nothing.
  static StridedCopy identity(const Shape& shape);

  /// Whether it only permutes the axes of an input with this shape.
  bool is_transpose(const Shape& input) const;

  /// Whether it gives all the elements of such an input, in their order.
  bool keeps_order(const Shape& input) const;

  /// The one copy that does what this one and then `next` do.
  StridedCopy then(const StridedCopy& next) const;

  /// Where the first element is read, and how far each output axis moves from there, in elements.
  int64_t source_offset(const Shape& input) const;
  Dims source_strides(const Shape& input) const;

  void attributes(Attributes& visit) const {
    visit("shape", shape);
    visit("axes", axes);
    visit("starts", starts);
    visit("steps", steps);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// Joins one or more operands along an axis.
struct Concat {
  static constexpr std::string_view name = "Concat";
  static constexpr OpId id = OpId::concat;
  int axis;

  void attributes(Attributes& visit) const { visit("axis", axis); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

enum class PadMode {
  constant,
  edge,       ///< a a | a b c
  reflect,    ///< c b | a b c
  symmetric,  ///< b a | a b c
  wrap,       ///< b c | a b c
};
std::string_view to_string(PadMode value);

/// Lengthens each axis by amounts that are not negative. Operands: x, and the scalar to fill with,
/// which is zero if absent.
struct Pad {
  static constexpr std::string_view name = "Pad";
  static constexpr OpId id = OpId::pad;
  Dims before;
  Dims after;
  PadMode mode = PadMode::constant;

  void attributes(Attributes& visit) const {
    visit("before", before);
    visit("after", after);
    visit("mode", mode);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
