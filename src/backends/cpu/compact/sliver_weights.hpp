#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/kernels/compact.hpp"
#include "backends/cpu/target.hpp"
#include "builder/compact_weights.hpp"

namespace ulna::cpu {

/// The form of a matrix [columns, depth], or of its transpose, if it is worth keeping and the
/// kernels take it. That never depends on the other operand, so all plans share the weights.
std::optional<CompactWeights> worthwhile_compact_form(const Constant& matrix, bool transposed,
                                                      const Target& target);

/// The same for float32 weights that all fit 16 bits exactly, as those of a network do that was
/// trained or published so. The first time, this reads them.
std::optional<CompactWeights> lossless_compact_form(const Constant& matrix, bool transposed,
                                                    const Target& target);

/// Compact weights, packed as kernels/compact.hpp describes.
struct SliverWeights {
  Slivers slivers;
  std::shared_ptr<const void> memory;
  size_t bytes;

  size_t byte_size() const { return bytes; }
};

/// From the cache, or packed now.
std::shared_ptr<const SliverWeights> sliver_weights(const CompactWeights& weights,
                                                    const Target& target);

}  // namespace ulna::cpu
