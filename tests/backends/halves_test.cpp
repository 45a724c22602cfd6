// `Precision::fp16`, with the tensors between layers held as halves.

#include <cmath>

#include "backends/cpu/isa.hpp"
#include "backends/harness.hpp"
#include "builder/builder.hpp"
#include "ops/conv.hpp"
#include "ops/pool.hpp"
#include "ops/reduce.hpp"

namespace ulna::test {
namespace {

bool has_halves() { return cpu::has_half_arithmetic(cpu::available_isas().back()); }

/// Chains random blocks of the kinds that networks are made of.
class HalfNetwork {
 public:
  HalfNetwork(Graph& graph, Random& random) : graph_(graph), random_(random) {}

  void build() {
    const Shape shape{random_.integer(1, 2), random_.integer(2, 13), random_.integer(2, 19),
                      random_.pick({3, 8})};
    Value x = conv(graph_.add_input({DataType::float32, shape}), any_channels(), 3);
    for (int blocks = 0; blocks < 3; ++blocks) {
      x = block(x);
      if (random_.chance(0.15)) {
        graph_.outputs.push_back(x);
      }
    }
    graph_.outputs.push_back(conv(x, 5, 1));
  }

 private:
  int64_t any_channels() { return random_.pick({6, 13, 16, 24, 44}); }

  Value constant(const Shape& shape, double bound) {
    return graph_.add_constant(Constant(random_.tensor({DataType::float32, shape}, -bound, bound)));
  }

  op::Window window(Value x, int64_t size, int64_t stride) {
    op::Window window = op::Window::of_size({size, size});
    window.strides = {stride, stride};
    window.pad_to_same(op::spatial_dims(x.shape()));
    return window;
  }

  Value conv(Value x, const op::Conv& conv, int64_t channels) {
    const Shape shape{channels, conv.window.size[0], conv.window.size[1], x.dim(-1) / conv.groups};
    const double bound = 2 / std::sqrt(static_cast<double>(shape.count() / channels));
    return ulna::apply(conv, {x, constant(shape, bound), constant({channels}, 0.5)});
  }

  Value conv(Value x, int64_t channels, int64_t size) {
    return conv(x, op::Conv{window(x, size, 1)}, channels);
  }

  Value depthwise(Value x, int64_t stride) {
    op::Window taps = window(x, random_.pick({2, 3, 3, 5, 7}), stride);
    if (random_.chance(0.2)) {
      taps.dilations = {2, 2};
      taps.pad_to_same(op::spatial_dims(x.shape()));
    }
    return conv(x, op::Conv{taps, x.dim(-1)}, x.dim(-1));
  }

  Value activation(Value x) {
    const int64_t kind = random_.integer(0, 3);
    return kind == 0 ? x : (kind == 1 ? unary(op::UnaryKind::hard_swish, x) : relu(x));
  }

  Value mean(Value x) { return ulna::apply(op::Reduce{op::ReduceKind::mean, {1, 2}}, {x}); }

  Value block(Value x) {
    const int64_t channels = x.dim(-1);
    switch (random_.integer(0, 11)) {
      case 0: {
        const Value wide = activation(conv(x, random_.pick({30, 48, 270}), 1));
        return activation(x + conv(activation(depthwise(wide, 1)), channels, 1));
      }
      case 1:
        return conv(activation(depthwise(x, random_.integer(1, 3))), any_channels(), 1);
      case 2:
        return activation(x + depthwise(x, 1));
      case 3:
        return activation(x + conv(activation(conv(x, 32, 3)), channels, 3));
      case 4: {
        const Value gated = x * unary(op::UnaryKind::sigmoid, conv(mean(x), channels, 1));
        return random_.chance() ? gated : conv(gated, any_channels(), 1);
      }
      case 5: {
        const op::PoolKind kind = random_.pick(
            {op::PoolKind::max, op::PoolKind::average, op::PoolKind::average_with_padding});
        const op::Pool pool{kind, window(x, random_.integer(2, 3), random_.integer(1, 2))};
        return activation(ulna::apply(pool, {x}));
      }
      case 6:
        return concat({activation(conv(x, any_channels(), 1)), x}, 3);
      case 7: {
        const Value both = concat({x, conv(x, 6, 1)}, 3);
        return conv(relu(both * constant({channels + 6}, 2) + constant({channels + 6}, 1)), 16, 1);
      }
      case 8: {
        const Value other = conv(x, channels, 1);
        return (other + x) * other - conv(x, 1, 1) * mean(other);
      }
      case 9:
        return pad(x, {0, 0, 0, 1}, {0, 0, 0, 2}) + conv(x, channels + 3, 1);
      case 10: {
        const Value both = concat({slice(x, 3, 1, channels / 2, 2), conv(x, 6, 1)}, 3);
        return transpose(both, {0, 2, 1, 3});
      }
      default:
        return reshape(depthwise(x, 1), {x.dim(0), x.dim(2), x.dim(1), channels});
    }
  }

  Graph& graph_;
  Random& random_;
};

TEST(CpuHalves, NetworksStayNearFloats) {
  const auto build = [](Graph& graph, Random& random) { HalfNetwork(graph, random).build(); };
  for (unsigned seed = 0; seed < (has_halves() ? 140 : 2); seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees_in_halves(seed, build));
  }
}

class CpuHalfTensors : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_halves()) {
      GTEST_SKIP() << "this processor has no half arithmetic";
    }
  }

  /// Adds a number to each channel of an image of ones, in a product's float32 bias.
  Value ones_plus(double bias) {
    const Value x = graph_.add_input(type_);
    return ulna::apply(op::Conv{op::Window::of_size({1, 1})},
                       {x, full(graph_, {DataType::float32, {2, 1, 1, 2}}, 0.5),
                        full(graph_, {DataType::float32, {2}}, bias)});
  }

  Value depthwise(Value x, double weight) {
    return ulna::apply(op::Conv{op::Window::of_size({1, 1}), 2},
                       {x, full(graph_, {DataType::float32, {2, 1, 1, 1}}, weight)});
  }

  static Value pooled(Value x) {
    return ulna::apply(op::Pool{op::PoolKind::average, op::Window::of_size({2, 2})}, {x});
  }

  float first_of(Value result) {
    graph_.outputs = {result};
    const Tensor ones = tensor_of(type_, std::vector<double>(type_.shape.count(), 1));
    return cpu_result(graph_, ones, Precision::fp16).values<float>()[0];
  }

 private:
  Graph graph_;
  TensorType type_{DataType::float32, {1, 3, 3, 2}};
};

/// A half cannot tell this from 1.
constexpr float above_one = 1 + 0x1p-12F;

TEST_F(CpuHalfTensors, AResultStaysInFloats) {
  EXPECT_EQ(first_of(ones_plus(above_one - 1)), above_one);
}

TEST_F(CpuHalfTensors, APoolReadsHalves) {
  EXPECT_EQ(first_of(pooled(ones_plus(above_one - 1))), 1);
}

TEST_F(CpuHalfTensors, ADepthwiseLayerMultipliesHalves) {
  EXPECT_EQ(first_of(depthwise(ones_plus(0), above_one)), 1);
}

TEST_F(CpuHalfTensors, ASquareKeepsTheRangeOfFloats) {
  const Value x = ones_plus(999);
  EXPECT_EQ(first_of(pooled(x * x)), 1e6);
}

TEST_F(CpuHalfTensors, HugeDepthwiseWeightsStayInFloats) {
  EXPECT_EQ(first_of(depthwise(ones_plus(-1), 1e6)), 0);
}

TEST_F(CpuHalfTensors, ANanPassesClampsAndPools) {
  const op::Pool pool{op::PoolKind::max, op::Window::of_size({2, 2})};
  EXPECT_TRUE(std::isnan(first_of(ulna::apply(pool, {relu(depthwise(ones_plus(NAN), 1))}))));
}

}  // namespace
}  // namespace ulna::test
