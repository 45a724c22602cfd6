#include <random>

#include "base/hash_table.hpp"
#include "base/slab.hpp"
#include "base/small_vector.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

TEST(SmallVector, DoesWhatAVectorDoesOnBothSidesOfItsRoom) {
  std::minstd_rand random;
  SmallVector<int, 3> own;
  std::vector<int> expected;
  for (int step = 0; step < 2000; ++step) {
    const size_t number = random() % (expected.size() + 1);
    switch (random() % 6) {
      case 0:
        own.push_back(step);
        expected.push_back(step);
        break;
      case 1:
        own.insert(own.begin() + number, {step, -step});
        expected.insert(expected.begin() + number, {step, -step});
        break;
      case 2:
        own.resize(number + 1, step);
        expected.resize(number + 1, step);
        break;
      case 3:
        own = SmallVector<int, 3>(own);
        break;
      case 4: {
        const SmallVector<int, 3> moved(std::move(own));
        own = moved;
        break;
      }
      default:
        own = SmallVector<int, 3>(expected.begin(), expected.end());
    }
    ASSERT_EQ(std::vector(own.begin(), own.end()), expected);
  }
}

TEST(Slab, KeepsNoChunkForBlocksThatComeAndGo) {
  constexpr size_t bytes = 4096;
  Slab slab;
  const std::shared_ptr<void> kept = slab.take(bytes);
  const auto* start = static_cast<const std::byte*>(kept.get());
  EXPECT_EQ(slab.take(bytes).get(), start + bytes);
  // That one has gone, so the next would leave a hole that `kept` holds on to.
  EXPECT_NE(slab.take(bytes).get(), start + 2 * bytes);
}

TEST(HashTable, FindsWhatItWasGivenAtTheSameAddress) {
  HashTable<int> table;
  EXPECT_EQ(table.find(Hash()), nullptr);
  const int* first = &table[Hash().add(0)];
  for (int i = 0; i < 5000; ++i) {
    table[Hash().add(i)] += i;
  }
  for (int i = 0; i < 5000; ++i) {
    ASSERT_EQ(*table.find(Hash().add(i)), i);
  }
  EXPECT_EQ(table.find(Hash().add(0)), first);
  EXPECT_EQ(table.find(Hash().add(5000)), nullptr);
}

}  // namespace
}  // namespace ulna::test
