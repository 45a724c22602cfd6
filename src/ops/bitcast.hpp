#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// The same bytes as another type. A narrower type adds a last axis for the parts of each element,
/// and a wider one takes such an axis away.
struct Bitcast {
  static constexpr std::string_view name = "Bitcast";
  static constexpr OpId id = OpId::bitcast;
  DataType dtype;

  void attributes(Attributes& visit) const { visit("dtype", dtype); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
