#pragma once

#include <cstddef>
#include <string>

namespace ulna {

/// The threads that this process may really use, by its affinity mask and its cgroup's quota.
int usable_threads();

std::string processor_name();

size_t physical_memory_bytes();

/// The cache that one core has to itself.
size_t level2_cache_bytes();

}  // namespace ulna
