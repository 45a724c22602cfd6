#pragma once

#include "backends/cpu/kernels/axis.hpp"
#include "base/function_ref.hpp"
#include "base/thread_pool.hpp"
#include "base/walk.hpp"

namespace ulna::cpu {

/// Shares out the lines along one axis of a tensor among threads.
class LineLoop {
 public:
  struct Part {
    Lines lines;
    /// Of the first line: its first element, its number among all lines, and its index along the
    /// last axis if the loop keeps to that.
    int64_t offset;
    int64_t number;
    int64_t channel;
  };

  /// With `keeps_to_channels`, no part's lines wrap round the end of the last axis.
  LineLoop(const Shape& shape, int axis, bool keeps_to_channels = false);

  void run(ThreadPool& threads, double cycles_per_element,
           FunctionRef<void(const Part&)> body) const;

 private:
  Lanes lanes_;
  Walk walk_;
};

}  // namespace ulna::cpu
