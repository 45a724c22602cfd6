#pragma once

#include "backends/opencl/job_builder.hpp"

namespace ulna::opencl {

/// Most convolutions of floats end in a bias, perhaps a residual, and perhaps a clamp. If the
/// current chain does, this completes the epilogue in a form that has all three whatever the model
/// has, so that those share their programs. The same goes for a second store, into a Concat.
/// Otherwise it does nothing, and gives false.
bool complete_as_usual(Epilogue& epilogue, Value bias, JobBuilder& builder);

}  // namespace ulna::opencl
