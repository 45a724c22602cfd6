#pragma once

#include "backends/opencl/launch.hpp"

// The host's side of kernels/warpgroups.cl.
//
// NVIDIA's OpenCL compiler targets sm_90, but Hopper's own instructions and its large local memory
// need sm_90a. A program's binary is PTX text, though, which the driver assembles when it is given
// back. So a kernel has those lines as comments. It is built once for its text, and again after the
// comments have been opened and the target changed.

namespace ulna::opencl {

class DiskCache;
class Programs;

constexpr int warpgroup_size = 128;
/// The most that a kernel here takes. The hardware has 227 KiB, but a kernel that takes them all
/// breaks the context.
constexpr size_t hopper_local_bytes = size_t{200} << 10;

/// The macros for a kernel whose products have these numbers of columns.
Parameters warpgroup_parameters(std::initializer_list<int64_t> columns);

bool is_for_hopper(std::string_view source);

/// From the binary of such a source to the one that works.
std::string retarget_to_hopper(std::string ptx);

/// No driver promises any of this, so a small kernel tries it.
bool runs_warpgroups(const Device& device, Programs& programs, const DiskCache& cache);

}  // namespace ulna::opencl
