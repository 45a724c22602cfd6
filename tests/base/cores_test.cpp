// Cores that differ in speed, as a folder like that of sysfs describes them.

#include "platform/cores.hpp"

#include <sched.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "base/task_shares.hpp"
#include "base/thread_pool.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

using Ratings = std::vector<int>;

/// Of the allowed cores, or else of all.
std::vector<Cluster> described(const Ratings& capacities, const Ratings& frequencies = {},
                               std::vector<int> allowed = {}) {
  std::string folder = testing::TempDir() + "ulna_cores_XXXXXX";
  EXPECT_NE(mkdtemp(folder.data()), nullptr);
  const auto write = [&](const Ratings& ratings, const char* file) {
    for (size_t core = 0; core < ratings.size(); ++core) {
      const std::filesystem::path path = folder + "/cpu" + std::to_string(core) + file;
      std::filesystem::create_directories(path.parent_path());
      std::ofstream(path) << ratings[core] << '\n';
    }
  };
  write(capacities, "/cpu_capacity");
  write(frequencies, "/cpufreq/cpuinfo_max_freq");
  if (allowed.empty()) {
    allowed.resize(std::max(capacities.size(), frequencies.size()));
    std::iota(allowed.begin(), allowed.end(), 0);
  }
  std::vector<Cluster> clusters = clusters_of(allowed, folder + "/");
  std::filesystem::remove_all(folder);
  return clusters;
}

Ratings four_little_and_four_big() { return {414, 414, 414, 414, 1024, 1024, 1002, 1002}; }

TEST(Clusters, ComeFastestFirst) {
  const std::vector<Cluster> clusters = described(four_little_and_four_big());
  ASSERT_EQ(clusters.size(), 2);
  EXPECT_THAT(clusters[0].cores, testing::ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(clusters[1].cores, testing::ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(clusters[0].speed, 1);
  EXPECT_EQ(clusters[1].speed, 414 / 1024.0);
}

TEST(Clusters, FollowTheFrequencyWhereCapacitiesSayNothing) {
  EXPECT_EQ(described({}, {1'200'000, 2'400'000}).size(), 2);
  EXPECT_EQ(described({1024, 1024}, {1'200'000, 2'400'000}).size(), 2);
  EXPECT_EQ(described({300, 1024}, {2'400'000, 1'200'000})[0].cores[0], 1);
}

TEST(Clusters, AreNoneAmongLikeOrUnknownCores) {
  EXPECT_TRUE(described({1024, 1024}, {4'800'000, 5'700'000}).empty());
  EXPECT_TRUE(described(four_little_and_four_big(), {}, {0, 1, 2}).empty());
  EXPECT_TRUE(described(four_little_and_four_big(), {}, {0, 7, 8}).empty());
  EXPECT_TRUE(described({0, 1024}, {-1, 5}).empty());
}

TEST(Clusters, SlowCoresCountOnlyIfTheyAddEnough) {
  EXPECT_EQ(worthwhile_threads({}, 8), 8);
  EXPECT_EQ(worthwhile_threads(described(four_little_and_four_big()), 8), 4);
  EXPECT_EQ(worthwhile_threads(described({450, 450, 450, 450, 1024, 1024}), 6), 6);
  EXPECT_EQ(worthwhile_threads(described({600, 600, 1024, 1024, 1024, 1024}), 6), 6);
  EXPECT_EQ(worthwhile_threads(described({250, 250, 250, 250, 700, 700, 700, 1024}), 8), 4);
  // Within an affinity mask, and within a quota.
  EXPECT_EQ(worthwhile_threads(described(four_little_and_four_big(), {}, {0, 1, 2, 7}), 4), 4);
  EXPECT_EQ(worthwhile_threads(described(four_little_and_four_big()), 3), 3);
  EXPECT_EQ(worthwhile_threads(described({450, 450, 450, 450, 1024, 1024}), 3), 2);
}

TEST(TaskShares, EndAsEarlyAsTheyCan) {
  Random random(0);
  for (uint32_t tasks = 0; tasks < 200; ++tasks) {
    std::vector<double> speeds(random.integer(2, 9));
    std::ranges::generate(speeds, [&] { return random.pick({1.0, 0.7, 0.4, 0.1}); });
    std::vector<uint32_t> counts(speeds.size());
    share_by_speed(tasks, speeds, counts);
    ASSERT_EQ(std::accumulate(counts.begin(), counts.end(), 0U), tasks);
    // No thread's last task would end sooner on another.
    for (size_t from = 0; from < speeds.size(); ++from) {
      for (size_t to = 0; to < speeds.size(); ++to) {
        ASSERT_LE(counts[from] / speeds[from], (counts[to] + 1) / speeds[to] + 1e-9);
      }
    }
  }
}

TEST(ThreadPool, ASlowWorkerKeepsToItsCoresAndItsShare) {
  const int slow_core = sched_getcpu();
  const Cluster clusters[] = {{{slow_core + 1}, 1}, {{slow_core}, 0.25}};
  ThreadPool pool(2, clusters);
  std::atomic<bool> has_helped = false;
  // On a busy machine a worker sits some jobs out, and so it does while the caller is on its core.
  std::thread([&] {
    cpu_set_t others;
    ASSERT_EQ(sched_getaffinity(0, sizeof others, &others), 0);
    CPU_CLR(slow_core, &others);
    const bool is_apart = sched_setaffinity(0, sizeof others, &others) == 0;
    for (int job = 0; job < 10 || (is_apart && !has_helped && job < 500); ++job) {
      std::atomic<int> done = 0;
      pool.run(10, [&](int64_t task, int thread) {
        done += 1 << task;
        if (thread == 0) {
          return std::this_thread::sleep_for(std::chrono::microseconds(500));
        }
        has_helped = true;
        EXPECT_GE(task, 8);
        EXPECT_EQ(sched_getcpu(), slow_core);
      });
      ASSERT_EQ(done, (1 << 10) - 1);
    }
    EXPECT_TRUE(has_helped || !is_apart);
  }).join();
}

}  // namespace
}  // namespace ulna::test
