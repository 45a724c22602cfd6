#pragma once

#include "backends/cpu/compact/sliver_weights.hpp"
#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/parallel.hpp"

namespace ulna::cpu {

/// y = x @ transpose(weights), for weights that stay compact.
class CompactProduct {
 public:
  /// For an x of at most `most_rows` rows.
  CompactProduct(const CompactWeights& weights, int64_t most_rows, const Target& target);

  struct Operands {
    const float* x;
    int64_t rows;
    /// Of the whole result. Its bias need not be padded.
    TileEpilogue y;
    /// Is told the rows and columns of results that are final, and still in the cache.
    FunctionRef<void(Range, Range)> finish;
  };

  /// With this many threads.
  int64_t scratch_bytes(int threads) const { return rows_bytes_ + threads * panel_bytes_; }

  /// `threads` is optional.
  void multiply(const Operands& operands, std::byte* scratch, ThreadPool* threads) const;

  /// About what `multiply` takes on one thread.
  double cycles(int64_t rows) const;

 private:
  class Run;

  bool widens_in_tiles(int64_t rows) const;

  const CompactKernels& kernels_;
  GemmKernels::Gemm gemm_;
  std::shared_ptr<const SliverWeights> weights_;
  /// Null if the arithmetic is float32.
  const ByteProductKernels* in_bytes_ = nullptr;
  int64_t columns_;
  int64_t depth_;
  int64_t cache_bytes_;
  /// The scratch has the rounded or padded rows, and then a panel for each thread.
  int64_t rows_bytes_ = 0;
  int64_t panel_bytes_ = 0;
};

}  // namespace ulna::cpu
