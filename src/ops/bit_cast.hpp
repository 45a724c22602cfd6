#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// The same bits as another type of the same size.
struct BitCast {
  static constexpr std::string_view name = "BitCast";
  DataType dtype;

  void attributes(Attributes& visit) const { visit("dtype", dtype); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
