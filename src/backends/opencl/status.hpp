#pragma once

#include <cstdint>
#include <functional>

#include "ir/graph.hpp"

namespace ulna::opencl {

/// What a part's kernels tell the host of numbers that they cannot use. It lies in a buffer, whose
/// words kernels/status.cl writes.
struct Status {
  /// The first check that has failed, from 1. The next three are what it found.
  int32_t check;
  int32_t limit;
  int64_t value;
  int32_t other_limit;
  /// Set by an Append in place that would have had to change rows that are held, and has not.
  int32_t would_overwrite;
  /// Set by the host if no Append is given a session's state, so that they may.
  int32_t may_overwrite;
  int32_t padding;
};

struct Check {
  Layer layer;
  /// Throws what the host's kernel would.
  std::function<void(const Status&)> fail;
};

}  // namespace ulna::opencl
