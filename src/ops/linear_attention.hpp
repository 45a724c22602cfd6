#pragma once

#include "ops/op.hpp"

namespace ulna::op {

namespace linear_attention_operand {
enum : size_t {
  queries,  ///< [B, T, H * G, D]. Query head h uses key head h / G.
  keys,     ///< [B, T, H, D]
  values,   ///< [B, T, H, E]
  memory,   ///< [B, H, D, E], before the first step.
  decays,   ///< Optional: [B, T, H, D].
  rates,    ///< Optional: [B, T, H].
};
}

/// Attention whose past is one matrix m [D, E] for each head. Each step does, in this order:
///
///   m[d, e] *= decay[d]                 if there are decays
///   v = rate * (v - k @ m)              if there are rates
///   m[d, e] += k[d] * v[e]
///   y = q @ m                           for each of the head's queries
///
/// Results: y [B, T, H * G, E], and the memory after the last step.
struct LinearAttention {
  static constexpr std::string_view name = "LinearAttention";
  static constexpr OpId id = OpId::linear_attention;

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
