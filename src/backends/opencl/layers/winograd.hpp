#pragma once

#include "backends/opencl/layers/schemes.hpp"

namespace ulna::opencl {

/// Winograd's way to do the node, which is the GEMM `direct`. Nothing, unless it is a 3 x 3
/// convolution of floats that could gain by it.
std::optional<Rival> winograd_for(const Node& node, const Gemm& direct, JobBuilder& builder);

}  // namespace ulna::opencl
