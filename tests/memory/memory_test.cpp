#include "builder/builder.hpp"
#include "helpers/testing.hpp"
#include "memory/layout.hpp"
#include "memory/memory_manager.hpp"

namespace ulna::test {
namespace {

using Space = Location::Space;
using testing::HasSubstr;

/// A chain of tensors, some of which are read again a little later, as in a network.
std::vector<MemoryBlock> network_like_blocks(Random& random, int count) {
  std::vector<MemoryBlock> blocks;
  for (int step = 0; step < count; ++step) {
    const auto size = static_cast<size_t>(64 << random.integer(0, 6)) * random.integer(1, 6);
    const auto life = static_cast<int>(random.chance(0.25) ? random.integer(2, 6) : 1);
    blocks.push_back({size, 64, step, step + life});
  }
  return blocks;
}

TEST(Packing, IsValidAndNearTheLowerBound) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const std::vector<MemoryBlock> blocks = network_like_blocks(random, 80);
    const std::vector<size_t> offsets = GreedyPacking().pack(blocks);
    validate_packing(blocks, offsets);
    EXPECT_LE(arena_size(blocks, offsets) * 10, peak_live_bytes(blocks) * 11) << seed;
  }
}

TEST(Packing, HonoursAlignments) {
  const std::vector<MemoryBlock> blocks{{1000, 8, 0, 1}, {256, 256, 1, 1}};
  EXPECT_EQ(GreedyPacking().pack(blocks)[1] % 256, 0);
}

TEST(Packing, TheValidatorFindsEachKindOfFault) {
  const std::vector<MemoryBlock> blocks{{128, 64, 0, 1}, {64, 64, 1, 2}, {128, 64, 2, 2}};
  const auto verdict = [&](const std::vector<size_t>& offsets) {
    return error_of([&] { validate_packing(blocks, offsets); });
  };
  EXPECT_EQ(verdict({0, 128, 0}), "no error");
  EXPECT_THAT(verdict({0, 64, 128}), HasSubstr("overlaps blocks 0 and 1 at step 1"));
  EXPECT_THAT(verdict({0, 128, 64}), HasSubstr("overlaps blocks 1 and 2"));
  EXPECT_THAT(verdict({0, 136, 0}), HasSubstr("alignment of 64"));
  EXPECT_THAT(verdict({0, size_t{1} << 62, 0}), HasSubstr("no arena can reach"));
  EXPECT_THAT(verdict({0, 128}), HasSubstr("2 offsets for 3 blocks"));
}

class Layouts : public testing::Test {
 protected:
  static constexpr MemoryInfo in_place{0, 0, 64, Sharing::in_place, 0b1};
  static constexpr MemoryInfo view{0, 0, 64, Sharing::view, 0b1};

  void plan(const std::vector<std::vector<MemoryInfo>>& needs) {
    layout = plan_memory(graph, needs);
  }
  Location at(Value value) const { return layout.values[value.id()]; }

  Graph graph;
  Value x = graph.add_input({DataType::float32, {64}});
  MemoryLayout layout;
};

TEST_F(Layouts, OverwritesOnlyWhatIsDeadAndInTheArena) {
  const Value a = relu(x);
  const Value b = -a;
  const Value c = a + b;
  graph.outputs = {-c};
  plan({{in_place}, {in_place}, {in_place}, {in_place}});
  EXPECT_EQ(at(a).space, Space::arena);
  EXPECT_NE(at(b), at(a));
  EXPECT_EQ(at(c), at(a));
  EXPECT_EQ(at(graph.outputs[0]), (Location{Space::output, 0}));
  EXPECT_EQ(layout.arena_bytes, 512);
}

TEST_F(Layouts, AViewKeepsItsSourceAlive) {
  const Value a = relu(x);
  const Value square = reshape(a, {8, 8});
  const Value b = -a;
  graph.outputs = {-square, -b};
  plan({{}, {view}, {{0, 0, 64, Sharing::in_place, 1}}, {}, {}});
  EXPECT_EQ(at(square), at(a));
  EXPECT_NE(at(b), at(a));
}

TEST_F(Layouts, AnOutputThatIsAViewIsWrittenInPlace) {
  const Value a = relu(x);
  graph.outputs = {reshape(a, {8, 8})};
  plan({{}, {view}});
  EXPECT_EQ(at(a), (Location{Space::output, 0}));
  EXPECT_EQ(layout.arena_bytes, 0);
}

TEST_F(Layouts, GivesTheRoomAlignmentAndScratchThatAreAskedFor) {
  graph.outputs = {relu(x)};
  plan({{{0, 1000, 1024}, {MemoryInfo::scratch, 5000}}});
  EXPECT_EQ(at(graph.outputs[0]).space, Space::arena);
  EXPECT_EQ(at(graph.outputs[0]).position % 1024, 0);
  EXPECT_EQ(layout.arena_alignment, 1024);
  EXPECT_EQ(layout.scratch[0].space, Space::arena);
  EXPECT_EQ(layout.lower_bound_bytes, 1024 + 5056);
}

TEST_F(Layouts, AStrategyIsNotTrusted) {
  struct AllAtZero final : PackingStrategy {
    std::vector<size_t> pack(std::span<const MemoryBlock> blocks) const override {
      return std::vector<size_t>(blocks.size());
    }
  };
  graph.outputs = {-relu(-x)};
  const std::vector<std::vector<MemoryInfo>> needs(3);
  const AllAtZero strategy;
  EXPECT_THAT(error_of([&] { plan_memory(graph, needs, &strategy); }), HasSubstr("overlaps"));
}

TEST(HostMemoryManager, HoldsMemoryOnlyBetweenAcquireAndRelease) {
  HostMemoryManager manager;
  manager.reserve(1000, 256);
  EXPECT_EQ(manager.held_bytes(), 0);
  std::byte* arena = manager.acquire();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(arena) % 256, 0);
  manager.reserve(500, 64);
  EXPECT_EQ(manager.acquire(), arena);
  EXPECT_EQ(manager.held_bytes(), 1000);
  manager.release();
  EXPECT_EQ(manager.held_bytes(), 0);
}

TEST(HostMemoryManager, RecoversFromARefusedAllocation) {
  HostMemoryManager manager;
  manager.reserve(size_t{1} << 60, 64);
  EXPECT_THAT(error_of([&] { manager.acquire(); }), HasSubstr("out of memory"));
  manager.reserve(64, 64);
  EXPECT_NE(manager.acquire(), nullptr);
}

}  // namespace
}  // namespace ulna::test
