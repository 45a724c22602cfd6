#pragma once

#include <memory>
#include <span>

#include <ulna/tensor.hpp>

namespace ulna {

/// Lets a session's results reuse the large blocks of earlier ones that the caller has freed. The
/// system clears each new block, which can take longer than the run that fills it.
///
/// It keeps no more than the last run's results needed. Any thread may call it, and results may
/// be freed on any thread, before or after it ends.
class ResultBlocks {
 public:
  ResultBlocks();

  /// A new tensor, which counts against the meter whether or not its block is new.
  Tensor make(const TensorType& type);

  /// Drops the blocks that the run did not reuse, and makes room for those of its results.
  void end_run(std::span<const Tensor> results);

  /// Of the blocks that wait to be reused.
  size_t held_bytes() const;

  /// Drops them, and keeps no others until a run has ended.
  void release() { end_run({}); }

 private:
  struct Shelf;
  class Lease;

  std::shared_ptr<Shelf> shelf_;
};

}  // namespace ulna
