#include "platform/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace ulna {
namespace {

/// Cores of one design differ by up to a fifth, since the best of them may boost higher.
constexpr double least_like_speed = 0.75;

/// Machines with more cores have only one kind, and asking about each would delay their start.
constexpr int most_unlike_cores = 64;

/// A layer has only a few tasks for each thread, so a much slower core is often left without one.
/// Its cluster must have this part of the top speed, or add this part to all the faster ones.
constexpr double least_worthwhile_part = 0.5;

/// Sorts the cores by a number in a file that each has. Nothing if one has none.
std::vector<Cluster> clusters_by(const char* file, std::span<const int> cores,
                                 const std::string& folder) {
  std::vector<int64_t> ratings(cores.size());
  for (size_t i = 0; i < cores.size(); ++i) {
    std::ifstream(folder + "cpu" + std::to_string(cores[i]) + file) >> ratings[i];
    if (ratings[i] <= 0) {
      return {};
    }
  }
  std::vector<Cluster> clusters;
  double top = 0;
  for (size_t left = cores.size(); left > 0; left -= clusters.back().cores.size()) {
    const auto best = static_cast<double>(std::ranges::max(ratings));
    top = std::max(top, best);
    Cluster& cluster = clusters.emplace_back(Cluster{{}, best / top});
    for (size_t i = 0; i < cores.size(); ++i) {
      if (static_cast<double>(ratings[i]) >= least_like_speed * best) {
        cluster.cores.push_back(cores[i]);
        ratings[i] = 0;
      }
    }
  }
  return clusters;
}

}  // namespace

std::vector<Cluster> clusters_of(std::span<const int> cores, const std::string& folder) {
  // The capacity counts a core's design too, but is the same for all unless the firmware gives it.
  for (const char* file : {"/cpu_capacity", "/cpufreq/cpuinfo_max_freq"}) {
    if (std::vector<Cluster> clusters = clusters_by(file, cores, folder); clusters.size() > 1) {
      return clusters;
    }
  }
  return {};
}

std::vector<Cluster> usable_clusters() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      CPU_COUNT(&allowed) > most_unlike_cores) {
    return {};
  }
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) {
      cores.push_back(core);
    }
  }
  return clusters_of(cores, "/sys/devices/system/cpu/");
}

int worthwhile_threads(std::span<const Cluster> clusters, int most) {
  int threads = 0;
  double total_speed = 0;
  for (const Cluster& cluster : clusters) {
    const int more = std::min(static_cast<int>(cluster.cores.size()), most - threads);
    const double added_speed = more * cluster.speed;
    if (cluster.speed < least_worthwhile_part &&
        added_speed < least_worthwhile_part * total_speed) {
      return threads;
    }
    threads += more;
    total_speed += added_speed;
  }
  return most;
}

void confine_to(std::span<const int> cores) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (const int core : cores) {
    CPU_SET(core, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace ulna
