#pragma once

#include "backends/opencl/launch.hpp"

namespace ulna::opencl {

/// Weights that outgrow the second-level cache come from memory in every run, and a small product
/// then spends much of its time waiting for them. So on Hopper each product asks for the next
/// one's.
void prefetch_weights(Launches& launches, const Traits& traits);

}  // namespace ulna::opencl
