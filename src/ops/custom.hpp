#pragma once

#include <ulna/operator.hpp>

#include "ops/op.hpp"

namespace ulna::op {

/// An operator that the application computes.
struct Custom {
  static constexpr std::string_view name = "Custom";
  static constexpr OpId id = OpId::custom;
  /// One of the model's nodes.
  struct Instance {
    CustomOperator functions;
    AttributeMap attributes;
    /// Random, so that nothing computed from its results is taken from a saved model.
    int64_t identity;
  };
  std::shared_ptr<const Instance> instance;

  void attributes(Attributes& visit) const { visit("identity", instance->identity); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
