#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace ulna {

/// The threads that this process may really use, by its affinity mask and its cgroup's quota.
int usable_threads();

/// The tightest quota, in whole CPUs, of the cgroups listed as in /proc/self/cgroup. `mounts` is
/// the folder of their hierarchies, with a closing slash.
int64_t cgroup_quota(std::istream& memberships, const std::string& mounts);

std::string processor_name();

/// The processor's features as Linux gives them, in the bits of AT_HWCAP and AT_HWCAP2.
struct Capabilities {
  uint64_t first;
  uint64_t second;
};

Capabilities hardware_capabilities();

size_t physical_memory_bytes();

/// The cache that one core has to itself.
size_t level2_cache_bytes();

}  // namespace ulna
