#include <complex>
#include <numbers>

#include "helpers/literals.hpp"
#include "ops/attention.hpp"
#include "ops/binary.hpp"
#include "ops/fft.hpp"
#include "ops/integer.hpp"
#include "ops/normalize.hpp"
#include "ops/quantize.hpp"
#include "ops/reduce.hpp"
#include "ops/resize.hpp"
#include "ops/unary.hpp"

namespace ulna::test {
namespace {

using op::BinaryKind;
using op::PoolKind;
using op::ReduceKind;
using op::UnaryKind;
using op::Window;
using testing::HasSubstr;

void expect(const Op& op, const std::vector<Tensor>& inputs, const Tensor& expected) {
  EXPECT_TRUE(agree(result_of(op, inputs), expected)) << to_string(op);
}

void expect_error(const Op& op, const std::vector<Tensor>& inputs, const char* message) {
  EXPECT_THAT(error_of([&] { result_of(op, inputs); }), HasSubstr(message));
}

Window window(int64_t size, int64_t stride, int64_t dilation, int64_t before, int64_t after) {
  return {{size}, {stride}, {dilation}, {before}, {after}};
}

TEST(Unary, Activations) {
  const Tensor x = floats({3}, {-1, 0, 2});
  const auto check = [&](op::Unary unary, const Reals& y) { expect(unary, {x}, floats({3}, y)); };
  check({UnaryKind::sign}, {-1, 0, 1});
  check({UnaryKind::leaky_relu, 0.25}, {-0.25, 0, 2});
  check({UnaryKind::elu, 2}, {-1.2642411, 0, 2});
  check({UnaryKind::softplus}, {0.3132617, 0.6931472, 2.1269280});
  check({UnaryKind::silu}, {-0.2689414, 0, 1.7615942});
  check({UnaryKind::hard_sigmoid, 0.4F, 0.5}, {0.1, 0.5, 1});
  check({UnaryKind::hard_swish}, {-1.0 / 3, 0, 5.0 / 3});
  check({UnaryKind::gelu}, {-0.1586553, 0, 1.9544997});
  check({UnaryKind::gelu_tanh}, {-0.1588080, 0, 1.9545977});
}

TEST(Unary, Extremes) {
  expect(op::Unary{UnaryKind::round}, {floats({3}, {0.5, 1.5, -2.5})}, floats({3}, {0, 2, -2}));
  expect(op::Unary{UnaryKind::softplus}, {floats({2}, {1000, -1000})}, floats({2}, {1000, 0}));
  expect(op::Unary{UnaryKind::clamp, 0, 6}, {floats({3}, {not_a_number, -1, infinity})},
         floats({3}, {not_a_number, 0, 6}));
  expect(op::Unary{UnaryKind::abs}, {bytes({2}, {-128, -3})}, bytes({2}, {-128, 3}));
  expect_error(op::Unary{UnaryKind::exp}, {ints({}, {1})}, "exp is not defined for int32");

  Tensor large(DataType::int64, {});
  large.values<int64_t>()[0] = INT64_MAX - 1;
  expect(op::Unary{UnaryKind::clamp, 0, HUGE_VALF}, {large}, large);
}

TEST(Cast, SaturatesFloatsAndWrapsIntegers) {
  expect(op::Cast{DataType::int8}, {floats({3}, {300, -1.9, not_a_number})},
         bytes({3}, {127, -1, 0}));
  expect(op::Cast{DataType::int8}, {ints({1}, {300})}, bytes({1}, {44}));
  expect(op::Cast{DataType::boolean}, {floats({2}, {0.25, 0})}, flags({2}, {1, 0}));
  for (const DataType dtype : {DataType::float16, DataType::uint64}) {
    const double value = dtype == DataType::uint64 ? 0x1.8p63 : -65504;
    expect(op::Cast{DataType::float32}, {tensor_of({dtype, {}}, {value})}, floats({}, {value}));
  }
}

TEST(Binary, BroadcastsOnEitherSide) {
  const std::vector operands{floats({2, 1}, {10, 20}), floats({3}, {1, 2, 3})};
  expect(op::Binary{BinaryKind::add}, operands, floats({2, 3}, {11, 12, 13, 21, 22, 23}));
  expect(op::Binary{BinaryKind::subtract}, operands, floats({2, 3}, {9, 8, 7, 19, 18, 17}));
  expect(op::Select{}, {flags({2, 1}, {1, 0}), ints({2}, {1, 2}), ints({}, {7})},
         ints({2, 2}, {1, 2, 7, 7}));
}

TEST(Binary, DivisionRules) {
  for (const auto make : {floats, ints}) {
    const std::vector operands{make({4}, {7, -7, 7, -7}), make({4}, {2, 2, -2, -2})};
    expect(op::Binary{BinaryKind::floor_divide}, operands, make({4}, {3, -4, -4, 3}));
    expect(op::Binary{BinaryKind::modulo}, operands, make({4}, {1, 1, -1, -1}));
    expect(op::Binary{BinaryKind::remainder}, operands, make({4}, {1, -1, 1, -1}));
  }
  expect(op::Binary{BinaryKind::divide}, {longs({2}, {-7, -0x1p63}), longs({2}, {2, -1})},
         longs({2}, {-3, -0x1p63}));
  expect_error(op::Binary{BinaryKind::modulo}, {ints({}, {1}), ints({}, {0})}, "divided by zero");
}

TEST(Binary, Extremes) {
  expect(op::Binary{BinaryKind::power}, {ints({4}, {3, 2, -1, 0}), ints({4}, {4, -1, -3, 0})},
         ints({4}, {81, 0, -1, 1}));
  expect(op::Binary{BinaryKind::shift_left}, {bytes({}, {3}), bytes({3}, {1, 7, 100})},
         bytes({3}, {6, -128, 0}));
  expect(op::Binary{BinaryKind::shift_right}, {bytes({}, {-8}), bytes({2}, {1, 100})},
         bytes({2}, {-4, -1}));
  const TensorType unsigned_long{DataType::uint64, {}};
  expect(op::Binary{BinaryKind::less},
         {tensor_of(unsigned_long, {1}), tensor_of(unsigned_long, {0x1p63})}, flags({}, {1}));
  for (const BinaryKind kind : {BinaryKind::minimum, BinaryKind::maximum}) {
    expect(op::Binary{kind}, {floats({2}, {not_a_number, 1}), floats({2}, {1, not_a_number})},
           floats({2}, {not_a_number, not_a_number}));
  }
}

TEST(Window, SamePaddingAndRounding) {
  Window same = window(2, 2, 3, 0, 0);
  same.pad_to_same({6});
  EXPECT_EQ(same.pad_before[0] + same.pad_after[0], 2);
  same.pad_to_same({5});
  EXPECT_EQ(concatenate(same.pad_before, same.pad_after), Dims({1, 2}));
  same.pad_to_same({5}, true);
  EXPECT_EQ(concatenate(same.pad_before, same.pad_after), Dims({2, 1}));
  EXPECT_EQ(window(2, 2, 1, 0, 0).output_size({5}, true), Dims{3});
  EXPECT_EQ(window(2, 2, 1, 1, 1).output_size({3}, true), Dims{2});
}

TEST(Window, RefusesBadNumbers) {
  const auto error = [](const Window& bad) { return error_of([&] { bad.output_size({4}); }); };
  EXPECT_THAT(error(window(1, 0, 1, 0, 0)), HasSubstr("strides [0]"));
  EXPECT_THAT(error(window(2, 1, INT64_MAX, 0, 0)), HasSubstr("between 1 and 16777216"));
  EXPECT_THAT(error(window(1, 1, 1, -1, 0)), HasSubstr("paddings [-1]"));
  EXPECT_THAT(error(window(5, 1, 1, 0, 0)), HasSubstr("does not fit"));
}

TEST(Conv, DilationPaddingAndGroups) {
  expect(op::Conv{window(3, 1, 2, 2, 2)},
         {floats({1, 5, 1}, {0, 0, 1, 0, 0}), floats({1, 3, 1}, {1, 2, 3}), floats({1}, {10})},
         floats({1, 5, 1}, {13, 10, 12, 10, 11}));
  expect(op::Conv{Window::of_size({1}), 2}, {floats({1, 1, 2}, {1, 10}), counting({4, 1, 1})},
         floats({1, 1, 4}, {0, 1, 20, 30}));
  expect(op::Conv{Window::of_size({2, 2})}, {counting({2, 2, 3, 1}), counting({1, 2, 2, 1})},
         floats({2, 1, 2, 1}, {19, 25, 55, 61}));
  expect_error(op::Conv{Window::of_size({1}), 0}, {counting({1, 1, 2}), counting({2, 1, 2})},
               "0 groups");
}

TEST(ConvTranspose, CropsAndLengthens) {
  const std::vector operands{floats({1, 2, 1}, {1, 10}), floats({1, 3, 1}, {1, 2, 3})};
  expect(op::ConvTranspose{window(3, 2, 1, 0, 0)}, operands, floats({1, 5, 1}, {1, 2, 13, 20, 30}));
  expect(op::ConvTranspose{window(3, 2, 1, 1, -1)}, operands,
         floats({1, 5, 1}, {2, 13, 20, 30, 0}));
}

TEST(Pool, DivisorRules) {
  const Tensor x = floats({1, 4, 1}, {-3, -6, -9, -12});
  const Window sliding = window(3, 2, 1, 1, 1);
  expect(op::Pool{PoolKind::max, sliding, true}, {x}, floats({1, 3, 1}, {-3, -6, -12}));
  expect(op::Pool{PoolKind::average, sliding, true}, {x}, floats({1, 3, 1}, {-4.5, -9, -12}));
  expect(op::Pool{PoolKind::average_with_padding, sliding, true}, {x},
         floats({1, 3, 1}, {-3, -9, -6}));
}

TEST(Pool, WindowWhollyInPadding) {
  const Window outside = window(1, 1, 1, 1, 0);
  expect(op::Pool{PoolKind::average, outside}, {floats({1, 1, 1}, {5})}, floats({1, 2, 1}, {0, 5}));
  expect(op::Pool{PoolKind::max, outside}, {bytes({1, 1, 1}, {5})}, bytes({1, 2, 1}, {-128, 5}));
}

TEST(MatMul, BatchesBiasAndEmptyDepth) {
  expect(op::MatMul{}, {counting({2, 1, 2}), counting({2, 3}), floats({3}, {100, 200, 300})},
         floats({2, 1, 3}, {103, 204, 305, 109, 214, 319}));
  expect(op::MatMul{true}, {ints({1, 2}, {1, 2}), ints({2, 2}, {3, 4, 5, 6})},
         ints({1, 2}, {11, 17}));
  expect(op::MatMul{}, {counting({1, 0}), counting({0, 2})}, floats({1, 2}, {0, 0}));
  expect(op::MatMul{true}, {counting({1, 11}), counting({1, 11})}, floats({1, 1}, {385}));
  expect_error(op::MatMul{}, {counting({2, 3}), counting({2, 3})}, "3 and 2 differ");
}

TEST(Attention, SharedHeadsAndMaskedRows) {
  const double ln3 = std::log(3.0);
  expect(op::Attention{0.5},
         {floats({1, 2, 2, 1}, {2 * ln3, 1, 0, 1}), floats({1, 1, 2, 1}, {0, 1}),
          floats({1, 1, 2, 1}, {4, 8}), floats({2, 1}, {0, -infinity})},
         floats({1, 2, 2, 1}, {7, 0, 6, 0}));
}

TEST(Normalize, SoftmaxAndStatistics) {
  const Tensor logits = floats({2, 2}, {0, 1000, std::log(3.0), 1000});
  expect(op::Softmax{0}, {logits}, floats({2, 2}, {0.25, 0.5, 0.75, 0.5}));
  expect(op::Softmax{1, true}, {floats({1, 2}, {0, 1000})}, floats({1, 2}, {-1000, 0}));
  expect(op::Normalize{0, 3}, {floats({2, 1}, {1, 3}), floats({1}, {4}), floats({1}, {10})},
         floats({2, 1}, {8, 12}));
  expect(op::Normalize{0, 0, false}, {floats({2}, {1, 7})}, floats({2}, {0.2, 1.4}));
}

TEST(Reduce, AxesAndIdentities) {
  expect(op::Reduce{ReduceKind::sum, {0, 2}}, {counting({2, 2, 2})}, floats({1, 2, 1}, {10, 18}));
  expect(op::Reduce{ReduceKind::mean, {0}}, {ints({2}, {-3, -4})}, ints({1}, {-3}));
  expect(op::Reduce{ReduceKind::max, {0}}, {counting({0})}, floats({1}, {-infinity}));
  expect(op::Reduce{ReduceKind::min, {0}}, {flags({0}, {})}, flags({1}, {1}));
  expect(op::Reduce{ReduceKind::max, {0}}, {floats({2}, {not_a_number, 1})},
         floats({1}, {not_a_number}));
  expect_error(op::Reduce{ReduceKind::sum, {0, 0}}, {counting({2})}, "not distinct");
}

TEST(Reduce, TiesAndScans) {
  const Tensor x = floats({4}, {3, 1, 3, 1});
  expect(op::ArgReduce{0}, {x}, longs({1}, {0}));
  expect(op::ArgReduce{0, false, true}, {x}, longs({1}, {3}));
  expect(op::Scan{ReduceKind::sum, 0, true, true}, {x}, floats({4}, {5, 4, 1, 0}));
  expect(op::Scan{ReduceKind::product, 0}, {x}, floats({4}, {3, 3, 9, 9}));
  const std::vector<Tensor> top = results_of(op::TopK{0, 3}, {x});
  EXPECT_TRUE(agree(top[0], floats({3}, {3, 3, 1})));
  EXPECT_TRUE(agree(top[1], longs({3}, {0, 2, 1})));
  expect_error(op::TopK{0, 5}, {x}, "k is 5");
}

TEST(TopK, OrdersTheExtremesOfEachType) {
  const auto order = [](const Tensor& x, bool largest) {
    return integers_of(results_of(op::TopK{0, x.shape()[0], largest}, {x})[1]);
  };
  using testing::ElementsAre;
  const Tensor reals = floats({7}, {-0.0, -not_a_number, infinity, 0, -infinity, not_a_number, -1});
  EXPECT_THAT(order(reals, true), ElementsAre(1, 5, 2, 0, 3, 6, 4));
  EXPECT_THAT(order(reals, false), ElementsAre(4, 6, 0, 3, 2, 1, 5));
  EXPECT_THAT(order(longs({3}, {-1, 0x1p63, -0x1p63}), true), ElementsAre(1, 0, 2));
  EXPECT_THAT(order(tensor_of({DataType::uint64, {2}}, {1, 0x1p63}), true), ElementsAre(1, 0));
}

TEST(Resize, ChecksItsIndices) {
  const Tensor weights = floats({1, 2}, {0.25, 0.75});
  expect(op::Resize{0}, {counting({2, 2}), ints({1, 2}, {0, 1}), weights},
         floats({1, 2}, {1.5, 2.5}));
  expect_error(op::Resize{0}, {counting({2, 2}), ints({1, 2}, {0, 2}), weights}, "index 2");
}

TEST(Fft, MatchesTheSumAtEveryLength) {
  Random random(1);
  for (const int64_t n : {1, 2, 3, 7, 12, 16, 100, 128}) {
    const Tensor x = random.tensor({DataType::float64, {n, 2}});
    Reals expected;
    for (int64_t k = 0; k < n; ++k) {
      std::complex<double> sum;
      for (int64_t j = 0; j < n; ++j) {
        const double angle = -2 * std::numbers::pi * static_cast<double>(j * k) / n;
        sum += std::complex(real_at(x, 2 * j), real_at(x, 2 * j + 1)) * std::polar(1.0, angle);
      }
      expected.insert(expected.end(), {sum.real(), sum.imag()});
    }
    const Tensor y = result_of(op::Fft{0}, {x});
    EXPECT_TRUE(agree(y, tensor_of(type_of(x), expected), 1e-12)) << n;
    EXPECT_TRUE(agree(result_of(op::Fft{0, true}, {y}), x, 1e-12)) << n;
  }
  expect(op::Fft{0}, {counting({2, 2, 1})}, floats({2, 2, 2}, {2, 0, 4, 0, -2, 0, -2, 0}));
}

TEST(Quantize, RoundsHalvesToEvenAndSaturates) {
  expect(op::Quantize{},
         {floats({5}, {1, 3, -1000, infinity, not_a_number}), floats({}, {2}), bytes({}, {1})},
         bytes({5}, {1, 3, -128, 127, 1}));
  expect(op::Dequantize{},
         {bytes({2, 2}, {-128, 0, 1, 127}), floats({2, 1}, {0.5, 100}), bytes({2, 1}, {127, 1})},
         floats({2, 2}, {-127.5, -63.5, 0, 12600}));
  expect(op::Table{}, {bytes({2}, {-1, 2}), counting({256})}, floats({2}, {255, 2}));
}

TEST(Integer, ProductsFollowTheFormula) {
  const op::Requantize output{DataType::int8, 1, -5, 20};
  // The padding counts as the zero point, so the sums are 1 + 4 * 2 and 1 + 4 * 1 + 0 * 2.
  expect(op::IntegerConv{{window(2, 1, 1, 1, 0)}, output},
         {bytes({1, 2, 1}, {7, 3}), bytes({1, 2, 1}, {2, 3}), ints({}, {3}), ints({1}, {1}),
          ints({1}, {1}), floats({1}, {0.5})},
         bytes({1, 2, 1}, {5, 3}));
  const std::vector operands{bytes({1, 2}, {-128, 127}), bytes({2, 2}, {1, 2, 3, 4}),
                             ints({}, {127}), ints({2}, {0, 10})};
  expect(op::IntegerMatMul{}, operands, ints({1, 2}, {-255, 2040}));
  expect(op::IntegerMatMul{{true}}, operands, ints({1, 2}, {-255, 1785}));
}

TEST(Integer, OtherOpsFollowTheirFormulas) {
  const op::Requantize output{DataType::int8, 1, -5, 20};
  const Tensor x = bytes({1, 1, 3, 1}, {2, 4, 100});
  const auto row = [](const Reals& values) { return bytes({1, 1, std::ssize(values), 1}, values); };
  expect(op::IntegerAdd{1, 0.5, 2, -1, output}, {x, bytes({}, {4})}, row({-1, 1, 20}));
  expect(op::IntegerMultiply{1, 2, -0.25, output}, {x, bytes({}, {4})}, row({1, -1, -5}));
  expect(op::IntegerPool{{PoolKind::average, Window::of_size({1, 2})}, 1, 0.25, output}, {x},
         row({1, 14}));
  expect(op::IntegerReduce{{2}, 2, 0.125, output}, {x}, row({13}));
  expect(op::IntegerResize{2, 3, output},
         {x, ints({1, 1}, {0}), floats({1, 1}, {1}), ints({1, 2}, {0, 1}),
          floats({1, 2}, {0.25, 0.75})},
         row({5}));
  Reals table(256);
  table[0] = 3;
  table[2] = 1;
  expect(op::IntegerSoftmax{16, output}, {bytes({3}, {127, 125, -128}), ints({256}, table)},
         bytes({3}, {13, 5, 1}));
  expect_error(op::IntegerReduce{{2}, 128, 1, output}, {x}, "zero point of the input is 128");
}

}  // namespace
}  // namespace ulna::test
