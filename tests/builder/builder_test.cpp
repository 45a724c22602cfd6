#include "builder/composites.hpp"
#include "builder/resize.hpp"
#include "helpers/literals.hpp"

namespace ulna::test {
namespace {

using testing::HasSubstr;

class Builder : public testing::Test {
 protected:
  Value input(const Tensor& tensor) {
    inputs_.push_back(tensor);
    return graph.add_input(type_of(tensor));
  }

  Tensor result(Value value) {
    graph.outputs = {value};
    return evaluate(graph, inputs_)[0];
  }

  testing::AssertionResult is(Value value, const Tensor& expected) {
    return agree(result(value), expected);
  }

  Graph graph;

 private:
  std::vector<Tensor> inputs_;
};

TEST_F(Builder, CallsThatChangeNothingAddNoNode) {
  const Value x = input(counting({2, 1}));
  const Values results{reshape(x, {-1, 1}),
                       transpose(x, {0, 1}),
                       slice_between(x, 0, -9, 9),
                       x * 1,
                       x + 0,
                       cast(x, x.dtype()),
                       pad(x, {0, 0}, {0, 0}),
                       tile(x, {1, 1}),
                       reverse(x, 1),
                       concat({x, input(counting({0}))}, 1),
                       reduce(op::ReduceKind::sum, x, {1}, true),
                       resize(x, 0, {0, 1}, {})};
  for (const Value same : results) {
    EXPECT_EQ(same, x);
  }
  EXPECT_TRUE(graph.nodes.empty());
}

TEST_F(Builder, ChainsBecomeOneNode) {
  const Value x = input(counting({2, 3, 4}));
  EXPECT_EQ(reshape(reshape(x, {6, 4}), {24}).producer()->input(0), x);
  EXPECT_EQ(channels_first(channels_last(x)), x);
  const Value y = reverse(slice(transpose(x, {2, 0, 1}), 0, 3, 1), -1);
  EXPECT_EQ(y.producer()->input(0), x);
  EXPECT_TRUE(is(y, floats({1, 2, 3}, {11, 7, 3, 23, 19, 15})));
  EXPECT_THAT(error_of([&] { slice(slice(x, 2, 0, 2), 2, 1, 2); }), HasSubstr("indices 1 to 2"));
}

TEST_F(Builder, SlicesLikePython) {
  const Value x = input(counting({5}));
  EXPECT_TRUE(is(slice_between(x, 0, 1, INT64_MAX, 2), floats({2}, {1, 3})));
  EXPECT_TRUE(is(slice_between(x, 0, -1, INT64_MIN, -2), floats({3}, {4, 2, 0})));
  EXPECT_TRUE(is(slice_between(x, 0, 9, 0, INT64_MIN), floats({1}, {4})));
  EXPECT_TRUE(is(slice_between(x, 0, 3, 1), floats({0}, {})));
}

TEST_F(Builder, MovesData) {
  const Value x = input(counting({2, 2}));
  EXPECT_TRUE(
      is(tile(x, {2, 2}), floats({4, 4}, {0, 1, 0, 1, 2, 3, 2, 3, 0, 1, 0, 1, 2, 3, 2, 3})));
  EXPECT_TRUE(is(stack({x, -x}, -1), floats({2, 2, 2}, {0, 0, 1, -1, 2, -2, 3, -3})));
  EXPECT_TRUE(is(pad(x, {-1, 1}, {0, -1}, op::PadMode::constant, scalar_like(x, 7)),
                 floats({1, 2}, {7, 2})));
  EXPECT_TRUE(is(gather(x, scalar(graph, DataType::int64, -1), 1), floats({2}, {1, 3})));
  EXPECT_TRUE(is(split(x, 1, std::vector<int64_t>{1, 1})[1], floats({2, 1}, {1, 3})));
  EXPECT_EQ(move_axis(input(counting({2, 3, 4, 5})), 0, 2).shape(), Shape({3, 4, 2, 5}));
  EXPECT_EQ(unsqueeze(x, {-1, 0}).shape(), Shape({1, 2, 2, 1}));
}

TEST_F(Builder, RefusesBadArguments) {
  const Value x = input(counting({2, 3}));
  EXPECT_THAT(error_of([&] { reshape(x, {-1, -1}); }), HasSubstr("more than one"));
  EXPECT_THAT(error_of([&] { reshape(x, {0, -1}); }), HasSubstr("cannot reshape"));
  EXPECT_THAT(error_of([&] { transpose(x, {0, 0}); }), HasSubstr("not distinct"));
  EXPECT_THAT(error_of([&] { squeeze(x, {0}); }), HasSubstr("cannot squeeze"));
  EXPECT_THAT(error_of([&] { broadcast_to(x, {3}); }), HasSubstr("does not broadcast"));
  EXPECT_THAT(error_of([&] { pad(x, {INT64_MIN, 0}, {0, 0}); }), HasSubstr("crop more"));
  EXPECT_THAT(error_of([&] { tile(x, {INT64_MAX, 1}); }), HasSubstr("overflows"));
  EXPECT_THAT(error_of([&] { resize(x, 0, {not_a_number}, {}); }), HasSubstr("not finite"));
  EXPECT_THAT(error_of([&] { resize(x, 0, {0}, {.kernel_scale = 1e30}); }), HasSubstr("limit"));
}

TEST_F(Builder, Arithmetic) {
  const Value matrix = input(counting({2, 2}));
  const Value vector = input(floats({2}, {1, 10}));
  EXPECT_TRUE(is(matmul(vector, matrix), floats({2}, {20, 31})));
  EXPECT_TRUE(is(matmul(vector, vector), floats({}, {101})));
  EXPECT_TRUE(is(linear(vector, matrix, vector), floats({2}, {11, 42})));
  EXPECT_TRUE(is(reduce(op::ReduceKind::mean, matrix, {-1, 1}, false), floats({2}, {0.5, 2.5})));
  EXPECT_TRUE(is(arg_reduce(matrix, -1, true, false), longs({2}, {1, 1})));
  EXPECT_TRUE(is(quantize(matrix * 10, vector, scalar(graph, DataType::int8, 1), 0),
                 bytes({2, 2}, {1, 11, 3, 4})));
  EXPECT_TRUE(is(iota(graph, DataType::float32, 100), counting({100})));
}

TEST_F(Builder, Resizes) {
  const Value x = input(floats({4}, {0, 8, 16, 32}));
  const auto nearest = [&](NearestRule rule) {
    return resize(x, 0, {0.5, 1.2, 7}, {Interpolation::nearest, rule});
  };
  EXPECT_TRUE(is(nearest(NearestRule::floor), floats({3}, {0, 8, 32})));
  EXPECT_TRUE(is(nearest(NearestRule::ceil), floats({3}, {8, 16, 32})));
  EXPECT_TRUE(is(nearest(NearestRule::half_down), floats({3}, {0, 8, 32})));
  EXPECT_TRUE(is(nearest(NearestRule::half_up), floats({3}, {8, 8, 32})));
  EXPECT_TRUE(is(resize(x, 0, {-0.25, 0.25, 2.5}, {}), floats({3}, {0, 2, 24})));
  // Halfway, the cubic weights are -3, 19, 19 and -3, over 32.
  ResizeMode cubic{Interpolation::cubic};
  EXPECT_TRUE(is(resize(x, 0, {0.5, 1.5}, cubic), floats({2}, {3.25, 11.25})));
  cubic.exclude_outside = true;
  EXPECT_TRUE(is(resize(x, 0, {0.5}, cubic), floats({1}, {104.0 / 35})));
  // Twice as wide, the linear ones are 1, 3, 3 and 1, over 8.
  EXPECT_TRUE(is(resize(x, 0, {1.5}, {.kernel_scale = 2}), floats({1}, {13})));
}

TEST_F(Builder, IndexesByElement) {
  const Value x = input(counting({2, 3}));
  const Value indices = input(ints({1, 2}, {-1, 0}));
  EXPECT_TRUE(is(gather_elements(x, indices, 0), floats({1, 2}, {3, 1})));
  EXPECT_TRUE(
      is(scatter_elements(x, indices, input(floats({1, 2}, {10, 20})), 0, op::ScatterKind::add),
         floats({2, 3}, {0, 21, 2, 13, 4, 5})));
  EXPECT_TRUE(is(one_hot(indices, 2, scalar_like(x, 9), scalar_like(x, 1), 1),
                 floats({1, 2, 2}, {1, 9, 1, 1})));
  EXPECT_TRUE(is(reverse_sequence(x, input(ints({3}, {2, 1, 0})), 0, 1),
                 floats({2, 3}, {3, 1, 2, 0, 4, 5})));
}

TEST_F(Builder, SlicesFromARunTimeStart) {
  const Value x = input(counting({4}));
  EXPECT_TRUE(is(dynamic_slice(x, 0, input(ints({1}, {-3})), 2), floats({2}, {1, 2})));
  const Value too_early = dynamic_slice(x, 0, input(ints({}, {-5})), 2);
  EXPECT_THAT(error_of([&] { result(too_early); }), HasSubstr("out of range"));
}

TEST_F(Builder, MovesBlocksInBothOrders) {
  const Value x = input(counting({1, 1, 1, 8}));
  EXPECT_TRUE(is(depth_to_space(x, 2), counting({1, 2, 2, 2})));
  EXPECT_TRUE(is(depth_to_space(x, 2, BlockOrder::channel_major),
                 floats({1, 2, 2, 2}, {0, 4, 1, 5, 2, 6, 3, 7})));
  const Value deep = input(counting({2, 2, 3, 8}));
  for (const BlockOrder order : {BlockOrder::block_major, BlockOrder::channel_major}) {
    EXPECT_TRUE(is(space_to_depth(depth_to_space(deep, 2, order), 2, order), result(deep)));
  }
}

TEST_F(Builder, NormsOverWindows) {
  const Value x = input(floats({1, 3, 1}, {3, -4, 2}));
  op::Window pairs = op::Window::of_size({2});
  pairs.strides = {2};
  EXPECT_TRUE(is(lp_pool(x, pairs, 2, true), floats({1, 2, 1}, {5, 2})));
  EXPECT_TRUE(is(lp_pool(x, pairs, 1), floats({1, 1, 1}, {7})));
  EXPECT_TRUE(is(l2_pool(x, pairs), floats({1, 1, 1}, {std::sqrt(12.5)})));
  EXPECT_TRUE(is(local_response_normalization(reshape(x, {3}), 0, 1, 1, 2, 1),
                 floats({3}, {3.0 / 51, -4.0 / 41, 2.0 / 9})));
}

}  // namespace
}  // namespace ulna::test
