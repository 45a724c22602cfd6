#include "platform/host.hpp"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <string>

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
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT_MAX;
}

/// Of a cgroup and its ancestors.
int64_t tightest_quota(const std::string& root, std::string path) {
  int64_t tightest = INT_MAX;
  for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
    path.resize(end);
    tightest = std::min(tightest, quota_of(root + path));
  }
  return tightest;
}

}  // namespace

int64_t cgroup_quota(std::istream& memberships, const std::string& mounts) {
  int64_t tightest = INT_MAX;
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    // Version 2 names no controllers. Version 1 lists those that are mounted together, in any
    // order.
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    tightest = std::min(tightest, tightest_quota(mounts + controllers, path));
    if (controllers.find(',') != std::string::npos) {
      // The folder's name may have them in another order, and `cpu` is then a link to it.
      tightest = std::min(tightest, tightest_quota(mounts + "cpu", path));
    }
  }
  return tightest;
}

int usable_threads() {
  std::ifstream memberships("/proc/self/cgroup");
  cpu_set_t allowed;
  const int64_t cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  return static_cast<int>(std::min(cores, cgroup_quota(memberships, "/sys/fs/cgroup/")));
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

Capabilities hardware_capabilities() { return {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)}; }

size_t physical_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

size_t level2_cache_bytes() {
  // Where the C library does not know, as on Arm, assume a Cortex-A76's.
  constexpr size_t typical = size_t{512} << 10;
  const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? bytes : typical;
}

}  // namespace ulna
