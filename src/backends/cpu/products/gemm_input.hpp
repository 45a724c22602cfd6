#pragma once

#include <vector>

#include "backends/cpu/products/gemm_weights.hpp"

namespace ulna::cpu {

/// Presents a layer's input as the rows of a GEMM, with no im2col matrix: a row is an output pixel,
/// and its depth is the runs of its window, read where they lie.
///
/// Where there is padding or a prologue, or the kernel wants another format, a strip's input is
/// first staged in scratch. That is one copy of data that is then read once for each tap and panel,
/// and it leaves the micro-kernel with no edge to handle and no table of pointers to follow.
class GemmInput {
 public:
  GemmInput(const LayerSpec& spec, const GemmWeights& weights, const Target& target);

  /// How the layer wants its input stored.
  const ElementFormat& format() const { return stored_; }
  bool is_staged() const { return is_staged_; }

  /// These are of the input as the kernel reads it.
  int64_t line_bytes() const { return line_bytes_; }
  int64_t group_bytes() const { return pixel_bytes_ / geometry_.groups; }
  int64_t run_bytes() const { return runs_.elements * operand_.element_bytes(); }

  /// For a strip of this many output lines.
  int64_t scratch_bytes(int64_t lines) const;

  /// The rows of the first group. `zero_shift` is the input's zero point if that is known only now.
  GemmRows rows(const Strip& strip, int32_t zero_shift, std::byte* scratch) const;

 private:
  Range staged_columns() const { return geometry_.x.reach({0, geometry_.x.output}); }

  /// The floats that the prologue makes at once, if they have to be rounded for the kernel.
  int64_t unrounded_bytes() const;
  void run_prologue(const Strip& strip, std::byte* scratch) const;

  /// Copies input lines into scratch, padded and in the kernel's format.
  void stage(const ImageLines& input, Range lines, int32_t zero_shift, std::byte* staged) const;

  Geometry geometry_;
  std::optional<Prologue> prologue_;
  WindowRuns runs_;
  int64_t run_k_groups_;
  int64_t run_padding_ = 0;
  bool takes_bytes_;
  /// The input as the kernel reads it, and as it arrives.
  ElementFormat operand_;
  ElementFormat stored_;
  bool is_staged_ = false;
  OperandKernels::Recode recode_ = nullptr;
  int64_t pixel_bytes_;
  int64_t line_bytes_ = 0;
  std::vector<int64_t> run_offsets_;
};

}  // namespace ulna::cpu
