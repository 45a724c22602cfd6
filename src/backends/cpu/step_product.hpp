#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/compact/compact_product.hpp"
#include "backends/cpu/kernels/matvec.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/target.hpp"

namespace ulna::cpu {

/// Hands out the parts of a workload's scratch.
class ScratchLayout {
 public:
  /// Gives the part's offset.
  int64_t add(int64_t bytes);
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

/// Who computes a step: all of a pool if there is one, or else the thread of this index alone.
struct StepThreads {
  ThreadPool* pool;
  int thread;
};

/// A matrix that a recurrent layer multiplies its state by at every step: y = x @ transpose(w).
/// Constant weights are packed once for a session, and others once for a run. With int16 weights,
/// x holds whole numbers, and y is their exact sums. Those of a hybrid cell stay compact.
class StepProduct {
 public:
  /// For some rows of `weights`, and an x of `batch` rows. Unless they are constant, they are the
  /// workload's input `slot`.
  StepProduct(Value weights, int slot, Range outputs, int64_t batch, const Target& target,
              ScratchLayout& scratch);

  /// Once in each run, before `multiply`.
  void prepare(const Invocation& call) const;

  /// For these rows of the batch, at the first of which x and y are.
  ///
  /// Weights seldom fit the first-level cache, but the panels that one step read last are still in
  /// it. So in every other step, `is_reversed`, a lone row takes the panels from the last on.
  void multiply(const Invocation& call, Range rows, const float* x, float* y, int64_t y_stride,
                bool is_reversed, StepThreads threads) const;

  /// About what `multiply` takes on one thread.
  double cycles(int64_t rows) const;

 private:
  void pack(const std::byte* weights, std::byte* panels) const;
  void pack_words(const std::byte* weights, std::byte* panels) const;
  GemmRows as_words(const Invocation& call, Range rows, const float* x) const;

  const GemmKernels& gemm_;
  const MatVecKernels& matvec_;
  Dot dot_;
  int64_t first_output_;
  int64_t depth_;
  PanelLayout layout_;
  int slot_;
  /// Null if the weights come at run time, and are packed into scratch.
  std::shared_ptr<const void> packed_;
  int64_t panels_offset_ = 0;
  int64_t words_offset_ = 0;
  /// If there is one, it takes the place of the panels. Each thread has scratch for it.
  std::optional<CompactProduct> compact_;
  int64_t compact_offset_ = 0;
};

}  // namespace ulna::cpu
