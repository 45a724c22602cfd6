#include "ops/movement.hpp"

#include <algorithm>

#include "helpers/literals.hpp"
#include "ops/gather.hpp"
#include "ops/nonzero.hpp"
#include "ops/suppression.hpp"

namespace ulna::test {
namespace {

using op::PadMode;
using testing::HasSubstr;

op::StridedCopy random_copy(Random& random, const Shape& input) {
  op::StridedCopy copy = op::StridedCopy::identity(input);
  for (int d = 1; d < input.rank(); ++d) {
    std::swap(copy.axes[d], copy.axes[static_cast<int>(random.integer(0, d))]);
  }
  copy.shape = permute(input, copy.axes);
  for (int d = 0; d < input.rank(); ++d) {
    if (random.chance(0.3)) {
      const int64_t start = copy.starts[d] = random.integer(0, copy.shape[d] - 1);
      const int64_t step = copy.steps[d] = random.integer(-2, 2);
      const int64_t room = step > 0 ? copy.shape[d] - 1 - start : start;
      copy.shape[d] = step == 0 ? random.integer(1, 20) : room / std::abs(step) + 1;
    }
  }
  return copy;
}

Tensor copy_one_by_one(const op::StridedCopy& copy, const Tensor& x) {
  Tensor y(x.dtype(), copy.shape);
  const Dims from = permute(strides_of(x.shape()), copy.axes);
  const Dims to = strides_of(copy.shape);
  for (int64_t i = 0; i < copy.shape.count(); ++i) {
    int64_t source = 0;
    for (int d = 0; d < from.rank(); ++d) {
      source += (copy.starts[d] + i / to[d] % copy.shape[d] * copy.steps[d]) * from[d];
    }
    set_integer(y, i, integer_at(x, source));
  }
  return y;
}

TEST(StridedCopy, MatchesItsFormulaAloneAndJoined) {
  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    Shape shape;
    for (int64_t axis = 0, rank = random.integer(0, 4); axis < rank; ++axis) {
      shape.push_back(random.integer(1, rank <= 2 ? 300 / rank : 60 / rank));
    }
    const DataType dtype =
        random.pick({DataType::int8, DataType::int16, DataType::int32, DataType::int64});
    const Tensor x = random.tensor({dtype, shape});
    const op::StridedCopy first = random_copy(random, shape);
    const op::StridedCopy second = random_copy(random, first.shape);
    const Tensor y = copy_one_by_one(first, x);
    ASSERT_TRUE(agree(result_of(first, {x}), y)) << to_string(Op(first));
    ASSERT_TRUE(agree(result_of(first.then(second), {x}), copy_one_by_one(second, y)));
  }
}

TEST(StridedCopy, RefusesToReadOutside) {
  const auto error = [](const op::StridedCopy& copy) {
    return error_of([&] { result_of(copy, {counting({4})}); });
  };
  EXPECT_THAT(error({{3}, {0}, {0}, {2}}), HasSubstr("indices 0 to 4"));
  EXPECT_THAT(error({{2}, {0}, {0}, {-1}}), HasSubstr("indices 0 to -1"));
  EXPECT_THAT(error({{3}, {0}, {0}, {INT64_MAX}}), HasSubstr("overflows"));
  EXPECT_THAT(error({{4}, {1}, {0}, {1}}), HasSubstr("not a permutation"));
}

TEST(Concat, JoinsAlongAnInnerAxis) {
  EXPECT_TRUE(
      agree(result_of(op::Concat{1}, {counting({2, 1}), counting({2, 0}), counting({2, 2})}),
            floats({2, 3}, {0, 0, 1, 1, 2, 3})));
  EXPECT_THAT(error_of([] {
                result_of(op::Concat{1}, {counting({2, 1}), counting({2})});
              }),
              HasSubstr("cannot join"));
}

TEST(Pad, EveryModeReachesFurtherThanTheInputIsLong) {
  const auto check = [](PadMode mode, const Reals& expected) {
    const Tensor y = result_of(op::Pad{{4}, {4}, mode}, {floats({3}, {1, 2, 3})});
    EXPECT_TRUE(agree(y, floats({11}, expected))) << to_string(mode);
  };
  check(PadMode::constant, {0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0});
  check(PadMode::edge, {1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3});
  check(PadMode::reflect, {1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3});
  check(PadMode::symmetric, {3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1});
  check(PadMode::wrap, {3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1});
}

TEST(Pad, FillsCorners) {
  EXPECT_TRUE(agree(result_of(op::Pad{{1, 0}, {0, 1}, PadMode::reflect}, {counting({2, 2})}),
                    floats({3, 3}, {2, 3, 2, 0, 1, 0, 2, 3, 2})));
  EXPECT_TRUE(agree(result_of(op::Pad{{0, 1}, {1, 0}}, {counting({1, 2}), floats({}, {9})}),
                    floats({2, 3}, {9, 0, 1, 9, 9, 9})));
  EXPECT_TRUE(agree(result_of(op::Pad{{1}, {1}}, {counting({0})}), floats({2}, {0, 0})));
  EXPECT_THAT(error_of([] {
                result_of(op::Pad{{1}, {1}, PadMode::wrap}, {counting({0})});
              }),
              HasSubstr("is empty"));
}

TEST(Gather, BatchesAndNegativeIndices) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(
      agree(result_of(op::Gather{1}, {x, ints({2}, {-1, 0})}), floats({2, 2}, {2, 0, 5, 3})));
  EXPECT_TRUE(agree(result_of(op::Gather{1, 1}, {x, ints({2}, {-1, 0})}), floats({2}, {2, 3})));
  EXPECT_TRUE(agree(result_of(op::GatherNd{}, {x, ints({2}, {1, -2})}), floats({}, {4})));
  EXPECT_TRUE(agree(result_of(op::GatherNd{1}, {x, ints({2, 1}, {1, 2})}), floats({2}, {1, 5})));
  EXPECT_THAT(error_of([&] {
                result_of(op::Gather{0}, {x, ints({}, {2})});
              }),
              HasSubstr("index 2 is out of range for an axis of size 2"));
}

TEST(Scatter, CombinesInOrder) {
  const auto scatter = [](op::ScatterKind kind, double index) {
    return result_of(op::Scatter{kind},
                     {counting({3}), ints({2, 1}, {1, index}), floats({2}, {5, 3})});
  };
  EXPECT_TRUE(agree(scatter(op::ScatterKind::replace, 1), floats({3}, {0, 3, 2})));
  EXPECT_TRUE(agree(scatter(op::ScatterKind::add, -2), floats({3}, {0, 9, 2})));
  EXPECT_THAT(error_of([&] { scatter(op::ScatterKind::max, -4); }), HasSubstr("index -4"));
}

TEST(NonZero, PadsItsCoordinates) {
  const std::vector<Tensor> found = results_of(op::NonZero{}, {floats({2, 2}, {0, 0.5, -1, 0})});
  EXPECT_TRUE(agree(found[0], longs({4, 2}, {0, 1, 1, 0, 0, 0, 0, 0})));
  EXPECT_TRUE(agree(found[1], longs({}, {2})));
}

TEST(NonMaxSuppression, HardAndSoft) {
  // Box 1, whose corners are the other way round, has an IoU of 0.5 with box 0.
  const Tensor boxes = floats({1, 4, 4}, {0, 0, 1, 2, 1, 1, 0, 0, 5, 5, 6, 6, 8, 8, 9, 9});
  const Tensor scores = floats({1, 1, 4}, {0.9, 0.8, 0.7, 0.25});
  const auto run = [&](bool drops_at_threshold, double sigma) {
    return results_of(op::NonMaxSuppression{4, drops_at_threshold},
                      {boxes, scores, floats({}, {0.5}), floats({}, {0.25}), floats({}, {sigma})});
  };
  EXPECT_TRUE(agree(run(false, 0)[0], ints({1, 1, 4}, {0, 1, 2, 0})));
  EXPECT_TRUE(agree(run(true, 0)[0], ints({1, 1, 4}, {0, 2, 0, 0})));
  EXPECT_TRUE(agree(run(true, 0)[2], ints({1, 1}, {2})));
  EXPECT_TRUE(agree(run(false, 0.5)[1], floats({1, 1, 4}, {0.9, 0.7, 0.8 * std::exp(-0.25), 0})));
}

}  // namespace
}  // namespace ulna::test
