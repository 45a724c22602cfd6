#pragma once

#include "ops/op.hpp"

namespace ulna::op {

// Indices are of any integer type. Negative ones count from the end, and one that is out of range
// is an error at run time.

/// y[b, outer, i, inner] = x[b, outer, indices[b, i], inner], where b is the first `batch_dims`
/// axes and the index runs along `axis`. Operands: x, indices.
struct Gather {
  static constexpr std::string_view name = "Gather";
  static constexpr OpId id = OpId::gather;
  int axis;
  int batch_dims = 0;

  void attributes(Attributes& visit) const {
    visit("axis", axis);
    visit("batch_dims", batch_dims);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y[b, i, inner] = x[b, indices[b, i, 0], ..., indices[b, i, K - 1], inner].
/// Operands: x, indices [batch..., i..., K].
struct GatherNd {
  static constexpr std::string_view name = "GatherNd";
  static constexpr OpId id = OpId::gather_nd;
  int batch_dims = 0;

  void attributes(Attributes& visit) const { visit("batch_dims", batch_dims); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

enum class ScatterKind { replace, add, multiply, min, max };
std::string_view to_string(ScatterKind value);

/// y = x, then in order y[indices[i, 0], ..., indices[i, K - 1], inner] is combined with
/// updates[i, inner]. Operands: x, indices [i..., K], updates.
struct Scatter {
  static constexpr std::string_view name = "Scatter";
  static constexpr OpId id = OpId::scatter;
  ScatterKind kind = ScatterKind::replace;

  void attributes(Attributes& visit) const { visit("kind", kind); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op
