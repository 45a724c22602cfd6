#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/fusion.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/cpu/kernels/operands.hpp"
#include "backends/cpu/parallel.hpp"

namespace ulna::cpu {

/// The nodes that make a pointwise product's float input, channel by channel:
///
///   clamp(concat(parts) * scale + shift)
///
/// where only the scale must be there. That is the gate of a squeeze-excite block, and the batch
/// normalisation before a layer of DenseNet. The product computes them a strip at a time.
class Prologue {
 public:
  /// Adds the nodes and their operands to `fused`, if `input` is made in this way.
  static std::optional<Prologue> take(Value input, const Neighbours& neighbours,
                                      const Target& target, Fused& fused);

  int64_t part_count() const { return std::ssize(parts_); }
  /// For the parts whose slots have their bits set.
  void read_halves(uint64_t slots, const Target& target);

  /// Writes some pixels, counted over all images.
  void compute(Range pixels, float* target, const Invocation& call) const;

 private:
  struct Part {
    int slot;
    int64_t channels;
    /// For one that is held as halves.
    OperandKernels::Recode widen = nullptr;
  };

  decltype(ElementwiseKernels::affine) affine_ = nullptr;
  std::vector<Part> parts_;
  int64_t channels_ = 0;
  int scale_slot_ = -1;
  int shift_slot_ = -1;
  /// Each image may have scales of its own.
  int64_t pixels_per_scale_ = 0;
  float low_ = -__builtin_inff();
  float high_ = __builtin_inff();
};

}  // namespace ulna::cpu
