#pragma once

#include "backends/cpu/conv/layer.hpp"
#include "backends/cpu/kernels/depthwise.hpp"

namespace ulna::cpu {

/// A layer whose kernel slides a window over each channel of float lines.
class WindowLayer : public StripLayer {
 public:
  int64_t scratch_bytes(int64_t lines) const final;

 protected:
  /// All but the weights and the epilogue. The table of lines is in the strip's scratch.
  DepthwiseArgs args_for(const Strip& strip) const;
};

}  // namespace ulna::cpu
