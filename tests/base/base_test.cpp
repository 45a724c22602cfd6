#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/file_span.hpp"
#include "base/thread_pool.hpp"
#include "helpers/testing.hpp"
#include "platform/host.hpp"

namespace ulna::test {
namespace {

using testing::HasSubstr;

TEST(Shape, RefusesWhatItCannotHoldOrCount) {
  EXPECT_THAT(error_of([] { Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}); }), HasSubstr("rank 9"));
  EXPECT_THAT(error_of([] { Shape({1LL << 40, 0, 1LL << 40}).count(); }), HasSubstr("too many"));
  EXPECT_THAT(error_of([] { Shape({2, Shape::open}).count(); }), HasSubstr("open"));
  EXPECT_EQ(Shape().count(), 1);
  EXPECT_EQ(Shape({3, 0}).count(), 0);
}

TEST(Shape, Broadcasts) {
  EXPECT_EQ(broadcast_shapes({3, 1}, {2, 1, 0}), Shape({2, 3, 0}));
  EXPECT_EQ(broadcast_strides({3, 1}, {2, 3, 4}), Dims({0, 1, 0}));
  EXPECT_THAT(error_of([] { broadcast_shapes({2}, {3}); }), HasSubstr("[2] and [3]"));
}

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float value = half_to_float(bits);
    ASSERT_TRUE(std::isnan(value) ? (to_half(value) & 0x7fff) > 0x7c00 : to_half(value) == bits)
        << bits;
  }
}

TEST(Half, RoundsToEven) {
  EXPECT_EQ(half_to_float(to_half(2049)), 2048);
  EXPECT_EQ(half_to_float(to_half(2051)), 2052);
  EXPECT_EQ(half_to_float(to_half(65519)), 65504);
  EXPECT_EQ(half_to_float(to_half(65520)), INFINITY);
  EXPECT_EQ(to_half(0x1p-25), 0);
  EXPECT_EQ(to_half(0x1.8p-24), 2);
}

TEST(Elements, FloatsSaturateAndIntegersWrap) {
  Tensor tensor(DataType::int8, {4});
  set_real(tensor, 0, 1e9);
  set_real(tensor, 1, NAN);
  set_real(tensor, 2, -3.9);
  set_integer(tensor, 3, 130);
  EXPECT_THAT(integers_of(tensor), testing::ElementsAre(127, 0, -3, -126));
  EXPECT_THAT(error_of([&] { tensor.values<float>(); }), HasSubstr("holds int8, not float32"));
}

TEST(Allocation, IsAlignedAtEverySize) {
  for (const size_t bytes : {0, 1, 5000, 3 << 20}) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(allocate(bytes, 4096).get()) % 4096, 0);
  }
  EXPECT_THAT(error_of([] { allocate(size_t{1} << 60); }), HasSubstr("out of memory"));
}

TEST(Files, NamesThePathAndTheCause) {
  EXPECT_EQ(error_of([] { FileSpan::open("/no/such", true).read(); }),
            "cannot read '/no/such': No such file or directory");
  EXPECT_THAT(error_of([] { FileSpan::open("/", true).read(); }), HasSubstr("directory"));
}

TEST(Files, DroppingPagesLosesNothing) {
  const SharedBytes file = FileSpan::open("/proc/self/exe", true).read();
  const Tensor heap = copy_of({DataType::uint8, {1 << 16}, file.begin()});
  drop_mapped_pages(file.slice(100, 1 << 16));
  drop_mapped_pages({{std::shared_ptr<void>(), heap.data()}, heap.byte_size()});
  EXPECT_TRUE(agree(heap, {DataType::uint8, {1 << 16}, file.begin()}));
}

TEST(Cgroups, FindTheQuotaHoweverTheControllersAreSpelt) {
  const std::string mounts = testing::TempDir() + format("ulna_cgroups_{}/", getpid());
  const auto write = [&](const std::string& folder, const char* name, const char* text) {
    std::filesystem::create_directories(mounts + folder);
    std::ofstream(mounts + folder + "/" + name) << text;
  };
  write("cpuacct,cpu/job", "cpu.cfs_quota_us", "250000");
  write("cpuacct,cpu/job", "cpu.cfs_period_us", "100000");
  std::filesystem::create_directory_symlink("cpuacct,cpu", mounts + "cpu");
  write("unified", "cpu.max", "200000 100000");
  const auto quota = [&](const char* lines) {
    std::istringstream memberships(lines);
    return cgroup_quota(memberships, mounts);
  };
  EXPECT_EQ(quota("4:memory:/job\n3:cpuacct,cpu:/job/task\n"), 3);
  EXPECT_EQ(quota("3:cpu,cpuacct:/job\n"), 3);
  EXPECT_EQ(quota("0::/unified/inner\n"), 2);
  EXPECT_EQ(quota("2:cpuset:/job\n"), INT_MAX);
  std::filesystem::remove_all(mounts);
}

bool runs_each_task_once(ThreadPool& pool, int64_t tasks) {
  std::vector<int> runs(tasks);
  std::vector<std::atomic<int>> occupants(pool.size());
  std::atomic<bool> shared_an_index = false;
  pool.run(tasks, [&](int64_t task, int thread) {
    if (occupants.at(thread)++ != 0) {
      shared_an_index = true;
    }
    ++runs[task];
    --occupants[thread];
  });
  return !shared_an_index && runs == std::vector<int>(tasks, 1);
}

TEST(ThreadPool, ServesManyCallersAtOnce) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      for (int job = 0; job < 3000; ++job) {
        ASSERT_TRUE(runs_each_task_once(pool, job % 40));
      }
    });
  }
}

TEST(ThreadPool, UsesItsWorkers) {
  if (usable_threads() < 2) {
    GTEST_SKIP() << "a worker rests while it has no core of its own";
  }
  ThreadPool pool(2);
  std::atomic<bool> has_helped = false;
  // On a busy machine a worker sits some jobs out.
  for (int job = 0; job < 2000 && !has_helped; ++job) {
    pool.run(2, [&](int64_t, int thread) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      if (thread != 0) {
        has_helped = true;
      }
    });
  }
  EXPECT_TRUE(has_helped);
}

TEST(ThreadPool, SleepsWhenIdle) {
  ThreadPool pool(4);
  ASSERT_TRUE(runs_each_task_once(pool, 100));
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

TEST(ThreadPool, WorksInAForkedChild) {
  auto pool = std::make_unique<ThreadPool>(3);
  ASSERT_TRUE(runs_each_task_once(*pool, 10));
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const pid_t child = fork();
  if (child == 0) {
    const bool right = runs_each_task_once(*pool, 10);
    pool.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Host, ThreadsFollowTheAffinityMask) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_threads(), 1);
  }).join();
}

}  // namespace
}  // namespace ulna::test
