#include "backends/common/weight_cache.hpp"

#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

template <int form>
struct PackedForm {
  int serial;
  size_t byte_size() const { return sizeof serial; }
};

TEST(WeightCache, KeysThatCollideShareNoEntryOfAnotherFormOrSize) {
  WeightCache cache;
  const Hash key;
  const Constant small(Tensor(DataType::uint8, {0, 2}));
  const Constant large(Tensor(DataType::uint8, {0, 3}));
  int made = 0;
  const auto get = [&]<class Form>(Form, const Constant& source) {
    return cache.get<Form>(key, source, [&] { return Form{++made}; });
  };
  const auto first = get(PackedForm<1>(), small);
  EXPECT_EQ(get(PackedForm<1>(), small), first);
  const auto second = get(PackedForm<1>(), large);
  EXPECT_EQ(second->serial, 2);
  EXPECT_EQ(get(PackedForm<2>(), large)->serial, 3);
}

}  // namespace
}  // namespace ulna::test
