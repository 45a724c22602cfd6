#include "core/host.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <string>

#include "core/arithmetic.hpp"

namespace ulna {
namespace {

/// The quota of one cgroup in whole CPUs: version 2 has "quota period" in one file, version 1 in
/// two. "max", -1 and a missing file all mean no limit.
int64_t quota_of(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : INT_MAX;
}

/// The tightest quota of this process's cgroups and their ancestors.
int64_t cgroup_quota() {
  int64_t tightest = INT_MAX;
  std::ifstream memberships("/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    if (!controllers.empty() && controllers != "cpu" && controllers != "cpu,cpuacct") {
      continue;
    }
    const std::string root = "/sys/fs/cgroup/" + controllers;
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      tightest = std::min(tightest, quota_of(root + path));
    }
  }
  return tightest;
}

}  // namespace

int usable_threads() {
  cpu_set_t allowed;
  const int64_t cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  return static_cast<int>(std::min(cores, cgroup_quota()));
}

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) {
      return line.substr(colon + 2);
    }
  }
  // Arm kernels give no model name.
  utsname system{};
  uname(&system);
  return std::string(system.machine) + " processor";
}

size_t physical_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

size_t level2_cache_bytes() {
  // Where the C library does not know, as on Arm, assume a Cortex-A76's.
  constexpr size_t typical = size_t{512} << 10;
  const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? bytes : typical;
}

}  // namespace ulna
