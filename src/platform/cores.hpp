#pragma once

#include <span>
#include <string>
#include <vector>

// Processors whose cores differ in speed, as those of most Arm boards do.

namespace ulna {

/// Cores of about one speed.
struct Cluster {
  std::vector<int> cores;
  /// That of the fastest cluster is 1.
  double speed;
};

/// The clusters of some cores, the fastest first. There are none if the cores are alike, or are not
/// described. `folder` is as /sys/devices/system/cpu, with a closing slash.
std::vector<Cluster> clusters_of(std::span<const int> cores, const std::string& folder);

/// Those of the cores in this thread's affinity mask.
std::vector<Cluster> usable_clusters();

/// How many of `most` threads are worth having, if they take the fastest cores first.
int worthwhile_threads(std::span<const Cluster> clusters, int most);

/// Keeps this thread on some cores, unless the system forbids that.
void confine_to(std::span<const int> cores);

}  // namespace ulna
