#include <malloc.h>

#include <cstring>
#include <map>
#include <thread>

#include "embedding/models.hpp"

namespace ulna::test {
namespace {

class CountingAllocator : public Allocator {
 public:
  void* allocate(size_t bytes, size_t alignment) override {
    void* memory = nullptr;
    if (requests++ == failing_request || posix_memalign(&memory, alignment, bytes) != 0) {
      return nullptr;
    }
    held[memory] = bytes;
    return memory;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    EXPECT_EQ(held[memory], bytes);
    held.erase(memory);
    std::free(memory);
  }

  int requests = 0;
  int failing_request = -1;
  std::map<void*, size_t> held;
};

class FunctionPacking : public PackingStrategy {
 public:
  using Function = std::function<std::vector<size_t>(std::span<const MemoryBlock>)>;
  explicit FunctionPacking(Function function) : function_(std::move(function)) {}

  std::vector<size_t> pack(std::span<const MemoryBlock> blocks) const override {
    return function_(blocks);
  }

 private:
  Function function_;
};

std::vector<size_t> end_to_end(std::span<const MemoryBlock> blocks) {
  std::vector<size_t> offsets;
  size_t end = 0;
  for (const MemoryBlock& block : blocks) {
    offsets.push_back((end + block.alignment - 1) / block.alignment * block.alignment);
    end = offsets.back() + block.size;
  }
  return offsets;
}

class MemoryControl : public testing::Test {
 protected:
  bool runs_right(Session& session, int64_t batch = 1) {
    const Tensor images = cnn_input(batch);
    return agree(session.run({{"image", images}})[0], plain.run({{"image", images}})[0]);
  }

  std::shared_ptr<CountingAllocator> allocator = std::make_shared<CountingAllocator>();
  Runtime runtime{
      {.plugins = {ULNA_SAMPLE_PLUGIN}, .allocators = {{"cpu", allocator}, {"dense", allocator}}}};
  Model model = cnn_model();
  Session plain = Runtime().load(model, {.threads = 1});
};

TEST_F(MemoryControl, EachAllocationMayFailAndTheSessionRunsAfterwards) {
  for (int failing = 0;; ++failing) {
    allocator->requests = 0;
    allocator->failing_request = failing;
    int failures = 0;
    {
      Session session = runtime.load(model, {.backends = {"dense", "cpu"}, .threads = 1});
      for (const int64_t batch : {1, 4, 16}) {
        failures += kind_of_error([&] { runs_right(session, batch); }) ? 1 : 0;
        EXPECT_TRUE(runs_right(session, batch));
      }
    }
    EXPECT_THAT(allocator->held, IsEmpty());
    if (allocator->requests <= failing) {
      EXPECT_GE(failing, 6) << "each backend should have grown twice";
      break;
    }
    EXPECT_EQ(failures, 1);
  }
}

TEST_F(MemoryControl, AnAllocatorForNoBackendIsRefused) {
  EXPECT_THAT(error_of([&] { Runtime({.allocators = {{"cpuu", allocator}}}); }), HasSubstr("cpuu"));
}

TEST_F(MemoryControl, APackingStrategyLaysOutTheArena) {
  Session session =
      runtime.load(model, {.threads = 1, .packing = std::make_shared<FunctionPacking>(end_to_end)});
  EXPECT_TRUE(runs_right(session));
  EXPECT_GT(session.memory().arena_bytes, plain.memory().arena_bytes);
}

TEST_F(MemoryControl, AWrongPackingIsRefused) {
  const auto refusal = [&](const FunctionPacking::Function& pack) {
    return error_of([&] {
      Session session = runtime.load(model, {.packing = std::make_shared<FunctionPacking>(pack)});
      runs_right(session);
    });
  };
  const auto shifted_by = [](size_t shift) {
    return [shift](std::span<const MemoryBlock> blocks) {
      std::vector<size_t> offsets = end_to_end(blocks);
      offsets.back() += shift;
      return offsets;
    };
  };
  EXPECT_THAT(refusal([](auto blocks) { return std::vector<size_t>(blocks.size()); }),
              HasSubstr("overlap"));
  EXPECT_THAT(refusal([](auto) { return std::vector<size_t>(); }), HasSubstr("offsets"));
  EXPECT_THAT(refusal(shifted_by(1)), HasSubstr("align"));
  EXPECT_NE(refusal(shifted_by(size_t{1} << 63)), "no error");
  EXPECT_EQ(allocator->requests, 0);
}

TEST_F(MemoryControl, ABudgetRefusesShapesBeforeAnythingIsAllocated) {
  plain.run({{"image", cnn_input()}});
  Session session =
      runtime.load(model, {.threads = 1, .memory_budget = plain.memory().arena_bytes});
  EXPECT_EQ(kind_of_error([&] { runs_right(session, 64); }), ErrorKind::limit);
  EXPECT_EQ(allocator->requests, 0);
  EXPECT_TRUE(runs_right(session));
}

TEST_F(MemoryControl, SessionsTakeTurnsAtASharedArena) {
  const SessionOptions options{.threads = 1, .shared_arena = "both"};
  const auto run_often = [&](int64_t batch) {
    Session session = runtime.load(model, options);
    for (int i = 0; i < 20; ++i) {
      EXPECT_TRUE(runs_right(session, batch));
    }
    return session;
  };
  auto other = std::async(std::launch::async, run_often, 3);
  const Session first = run_often(1);
  const Session second = other.get();
  ASSERT_EQ(allocator->held.size(), 1);
  EXPECT_LT(allocator->held.begin()->second,
            first.memory().arena_bytes + second.memory().arena_bytes);
}

TEST(ZeroCopy, OnlyTensorsThatAreNotAlignedForTheirTypeAreCopied) {
  Session session = Runtime().load(dense_model());
  const Tensor x = dense_input();
  Tensor y(DataType::float32, {3, 24});
  Profile profile;
  session.run({{"x", x}}, {{"y", y}}, {.profile = &profile});
  EXPECT_THAT(profile.copies, IsEmpty());

  std::vector<char> odd_x(x.byte_size() + 1);
  std::vector<char> odd_y(y.byte_size() + 1);
  std::memcpy(&odd_x[1], x.data(), x.byte_size());
  session.run({{"x", {x.dtype(), x.shape(), &odd_x[1]}}},
              {{"y", {y.dtype(), y.shape(), &odd_y[1]}}}, {.profile = &profile});
  EXPECT_EQ(std::memcmp(&odd_y[1], y.data(), y.byte_size()), 0);
  ASSERT_EQ(profile.copies.size(), 2);
  EXPECT_EQ(profile.copies[0].name, "x");
  EXPECT_THAT(profile.copies[1].reason, HasSubstr("aligned"));
}

class LongUse : public testing::Test {
 protected:
  void SetUp() override {
    if (heap_bytes() == 0) {
      GTEST_SKIP() << "a sanitizer has replaced the heap, and looks for leaks itself";
    }
  }

  static int64_t heap_bytes() {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
  }

  /// The first tenth is for caches to fill.
  static int64_t growth_over(int repeats, FunctionRef<void()> action) {
    for (int i = 0; i < repeats / 10; ++i) {
      action();
    }
    const int64_t before = heap_bytes();
    for (int i = 0; i < repeats; ++i) {
      action();
    }
    return heap_bytes() - before;
  }

  /// Less than the smallest allocation for each of 1000 repeats.
  static constexpr int64_t noise = 16'000;
};

TEST_F(LongUse, AHundredThousandRunsLeaveMemoryFlat) {
  Session session = Runtime().load(dense_model());
  const Tensor x = dense_input();
  EXPECT_LT(growth_over(100'000, [&] { session.run({{"x", x}}); }), noise);
}

TEST_F(LongUse, AThousandLoadsLeaveMemoryFlat) {
  const Runtime runtime;
  const Tensor image = Random(6).tensor({DataType::float32, {1, 1, 28, 28}});
  const auto cycle = [&] {
    const Model model = Model::from_file(ULNA_EXAMPLES "/digits/digits.onnx");
    runtime.load(model, {.threads = 2}).run({{"image", image}});
  };
  EXPECT_LT(growth_over(1000, cycle), noise);
}

}  // namespace
}  // namespace ulna::test
