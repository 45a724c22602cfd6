#pragma once

#include <memory>

#include "ops/op.hpp"

namespace ulna::op {

/// Stands for a part of the graph that a backend has compiled. Only that backend can run it.
struct PreCompiled {
  static constexpr std::string_view name = "PreCompiled";
  static constexpr OpId id = OpId::precompiled;
  OutputTypes input_types;
  OutputTypes output_types;
  /// Opaque to all but the backend.
  std::shared_ptr<const void> object;

  OutputTypes infer(InputTypes in) const;
  [[noreturn]] void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
