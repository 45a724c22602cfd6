#pragma once

#include "backends/opencl/job_builder.hpp"

namespace ulna::opencl {

/// The variant for each job that has not been tuned. That is its default, unless it can do with a
/// program that other jobs need anyway. NVIDIA's driver builds one program at a time, in about a
/// fifth of a second, so one that hardly shortens a run is not worth the wait for the first.
std::vector<size_t> thrifty_choices(std::span<const Job> jobs);

}  // namespace ulna::opencl
