#include <cmath>

#include "backends/cpu/isa.hpp"
#include "backends/harness.hpp"
#include "builder/builder.hpp"
#include "ops/attention.hpp"
#include "ops/integer.hpp"
#include "ops/pool.hpp"
#include "ops/quantize.hpp"

namespace ulna::test {
namespace {

constexpr DataType f32 = DataType::float32;
constexpr DataType i32 = DataType::int32;

Value weights(Graph& graph, Random& random, const TensorType& type) {
  return graph.add_constant(Constant(random.tensor(type)));
}

Value weights(Graph& graph, Random& random, const TensorType& type, double low, double high) {
  return graph.add_constant(Constant(random.tensor(type, low, high)));
}

/// A window that fits the input, whatever its sizes.
op::Window any_window(Random& random, const Dims& input, int64_t largest = 5) {
  op::Window window = op::Window::of_size(filled(input.rank(), 1));
  for (int axis = 0; axis < input.rank(); ++axis) {
    window.size[axis] = random.chance(0.4) ? 3 : random.integer(1, largest);
    window.strides[axis] = random.pick({1, 1, 2, 2, 3});
    window.dilations[axis] = random.pick({1, 1, 1, 2, 3});
    window.pad_before[axis] = random.integer(0, 3);
    const int64_t missing = window.extent(axis) - input[axis] - window.pad_before[axis];
    window.pad_after[axis] = std::max(missing, random.integer(0, 3));
  }
  return window;
}

op::Window same_window(Value x, int64_t size, int64_t stride = 1) {
  op::Window window = op::Window::of_size({size, size});
  window.strides = {stride, stride};
  window.pad_to_same(op::spatial_dims(x.shape()));
  return window;
}

Shape weight_shape(Value x, const op::Conv& conv, int64_t channels) {
  return concatenate(concatenate({channels}, conv.window.size), {x.dim(-1) / conv.groups});
}

/// Makes float or integer layers, with weights that keep the results in range.
class Layers {
 public:
  Layers(Graph& graph, Random& random, DataType dtype)
      : graph_(graph), random_(random), dtype_(dtype) {}

  Value input(const Shape& shape) {
    zero_ = any_zero(dtype_);
    return graph_.add_input({dtype_, shape});
  }

  Value conv(Value x, const op::Conv& conv, int64_t channels) {
    const Shape shape = weight_shape(x, conv, channels);
    if (dtype_ == f32) {
      return ulna::apply(conv, float_operands(x, shape, channels));
    }
    const Values operands = integer_operands(x, shape, channels);
    return ulna::apply(op::IntegerConv{conv, next_output()}, operands);
  }

  Value matmul(Value x, int64_t channels) {
    const op::MatMul matmul{random_.chance()};
    const Shape shape =
        matmul.transpose_b ? Shape{channels, x.dim(-1)} : Shape{x.dim(-1), channels};
    if (dtype_ == f32) {
      return ulna::apply(matmul, float_operands(x, shape, channels));
    }
    const Values operands = integer_operands(x, shape, channels);
    return ulna::apply(op::IntegerMatMul{matmul, next_output()}, operands);
  }

  /// Up to three elementwise nodes, which a product may take as its epilogue.
  Value epilogue(Value x) {
    for (int64_t nodes = random_.integer(0, 3); nodes > 0; --nodes) {
      x = dtype_ == f32 ? float_node(x) : integer_node(x);
    }
    return x;
  }

 private:
  int32_t any_zero(DataType dtype) {
    return is_8_bit(dtype) ? static_cast<int32_t>(random_.integer(lowest(dtype), highest(dtype)))
                           : 0;
  }

  op::Requantize next_output() {
    zero_ = any_zero(dtype_);
    const auto low = static_cast<int32_t>(lowest(dtype_));
    return {dtype_, zero_, random_.chance(0.3) ? zero_ : low,
            static_cast<int32_t>(highest(dtype_))};
  }

  Values float_operands(Value x, const Shape& shape, int64_t channels) {
    const double bound = 2 / std::sqrt(static_cast<double>(shape.count() / channels));
    return {x, weights(graph_, random_, {f32, shape}, -bound, bound),
            random_.chance(0.8) ? weights(graph_, random_, {f32, {channels}}) : Value()};
  }

  Values integer_operands(Value x, const Shape& shape, int64_t channels) {
    const DataType type = random_.pick({DataType::int8, DataType::uint8});
    const bool by_channel = random_.chance(0.2);
    const double zero = type == DataType::int8 && !by_channel ? 0 : random_.real(100, 120);
    const double scale = 1 / (100 * std::sqrt(static_cast<double>(shape.count() / channels)));
    // Some models have huge biases on channels whose scale is tiny.
    const double bias = random_.chance(0.2) ? 1e9 : 1e4;
    // Weights of a reduced range have a kernel of their own.
    const double middle = type == DataType::int8 ? 0 : 128;
    return {x,
            random_.chance(0.3) ? weights(graph_, random_, {type, shape}, middle - 64, middle + 64)
                                : weights(graph_, random_, {type, shape}),
            scalar(graph_, i32, zero_),
            weights(graph_, random_, {i32, {channels}}, zero, by_channel ? 127 : zero),
            weights(graph_, random_, {i32, {channels}}, -bias, bias),
            weights(graph_, random_, {f32, {channels}}, 0, bias > 1e4 ? 2e-7 : scale)};
  }

  Value float_node(Value x) {
    Shape by_row = x.shape();
    by_row[x.rank() - 1] = 1;
    switch (random_.integer(0, 5)) {
      case 0:
        return clamp(x, -0.5F, 6);
      case 1:
        return unary(op::UnaryKind::silu, x);
      case 2:
        return -graph_.add_input(x.type()) + x;
      case 3:
        return weights(graph_, random_, {f32, {x.dim(-1)}}) - x;
      case 4:
        return x * graph_.add_input({f32, by_row});
      default:
        return x * 1.5;
    }
  }

  Value integer_node(Value x) {
    if (!is_8_bit(dtype_)) {
      return x;
    }
    if (random_.chance()) {
      return ulna::apply(op::Table{}, {x, weights(graph_, random_, {dtype_, {256}})});
    }
    const int32_t own_zero = zero_;
    const Value other = graph_.add_input(x.type());
    const bool own_first = random_.chance();
    const op::IntegerAdd add{own_zero, 0.6F, any_zero(dtype_), 0.3F, next_output()};
    return ulna::apply(add, own_first ? Values{x, other} : Values{other, x});
  }

  Graph& graph_;
  Random& random_;
  DataType dtype_;
  /// Of the latest tensor.
  int32_t zero_ = 0;
};

class CpuProducts : public testing::TestWithParam<DataType> {
 protected:
  static void check(unsigned cases, FunctionRef<Value(Layers&, Random&)> build) {
    for (unsigned seed = 0; seed < cases; seed += seed_step()) {
      ASSERT_TRUE(cpu_agrees(seed, [&](Graph& graph, Random& random) {
        Layers layers(graph, random, GetParam());
        graph.outputs = {build(layers, random)};
      }));
    }
  }
};

TEST_P(CpuProducts, ConvolutionsOfAnyForm) {
  check(150, [](Layers& layers, Random& random) {
    const Dims size = random.chance(0.8) ? Dims{random.integer(1, 12), random.integer(1, 12)}
                                         : Dims{random.integer(1, 60)};
    const int64_t groups = random.pick({1, 1, 1, 2, 3});
    const int64_t channels = groups * random.integer(1, 11);
    const Value x =
        layers.input(concatenate(concatenate({random.integer(1, 2)}, size), {channels}));
    const op::Conv conv{any_window(random, size), groups};
    return layers.epilogue(
        layers.conv(x, conv, groups * random.integer(1, groups == 1 ? 150 : 20)));
  });
}

TEST_P(CpuProducts, FewOutputChannels) {
  check(40, [](Layers& layers, Random& random) {
    const Dims size{random.integer(1, 9), random.integer(1, 14)};
    const Value x = layers.input({random.integer(1, 2), size[0], size[1], random.integer(8, 70)});
    return layers.epilogue(layers.conv(x, {any_window(random, size, 3)}, random.integer(1, 7)));
  });
}

TEST_P(CpuProducts, DepthwiseConvolutions) {
  check(150, [](Layers& layers, Random& random) {
    const Dims size{random.integer(1, 20), random.integer(1, 30)};
    const int64_t channels = random.integer(2, 50);
    const Value x = layers.input({random.integer(1, 2), size[0], size[1], channels});
    const op::Conv conv{any_window(random, size, 7), channels};
    return layers.epilogue(layers.conv(x, conv, channels * random.pick({1, 1, 1, 1, 2})));
  });
}

/// These fold pixels into whole vectors, and take several passes along a line.
TEST_P(CpuProducts, DepthwiseConvolutionsOfLongLines) {
  check(20, [](Layers& layers, Random& random) {
    const int64_t channels = random.pick({2, 4, 8, 12, 24, 72, 520});
    const int64_t width = 4 * random.integer(1, 2000 / channels + 6) - random.pick({0, 0, 1});
    const Value x = layers.input({1, random.integer(1, 5), width, channels});
    const op::Window window = same_window(x, random.pick({3, 5}), random.pick({1, 1, 2}));
    return layers.epilogue(layers.conv(x, {window, channels}, channels));
  });
}

TEST_P(CpuProducts, NarrowGroups) {
  check(40, [](Layers& layers, Random& random) {
    const Dims size{random.integer(1, 12), random.integer(3, 20)};
    const int64_t groups = random.integer(2, 11);
    const Value x = layers.input({1, size[0], size[1], groups * random.pick({2, 4, 8})});
    op::Window window = same_window(x, 3, random.integer(1, 2));
    window.size[0] = random.integer(1, 3);
    return layers.epilogue(layers.conv(x, {window, groups}, x.dim(3)));
  });
}

TEST_P(CpuProducts, ExpandDepthwiseAndProjectInStrips) {
  check(60, [](Layers& layers, Random& random) {
    const bool large = random.chance();
    const int64_t wide = large ? random.integer(8, 70) : random.integer(60, 400);
    const auto side = [&] { return large ? random.integer(30, 80) : random.integer(1, 15); };
    Value x = layers.input({random.pick({1, 1, 1, 2}), side(), side(), random.integer(1, 9)});
    x = layers.epilogue(
        layers.conv(x, {same_window(x, random.pick({1, 1, 3}), random.pick({1, 1, 2}))}, wide));
    const op::Window window = random.chance(0.7)
                                  ? same_window(x, random.pick({3, 5}), random.integer(1, 2))
                                  : any_window(random, op::spatial_dims(x.shape()));
    x = layers.epilogue(layers.conv(x, {window, wide}, wide));
    return layers.epilogue(layers.conv(x, {same_window(x, 1)}, random.integer(1, 30)));
  });
}

TEST_P(CpuProducts, MatrixProducts) {
  check(80, [](Layers& layers, Random& random) {
    // A few are deep enough to be cut into parts, and as shallow as int16 sums need otherwise.
    const bool deep = GetParam() != DataType::int16 && random.chance(0.1);
    const int64_t depth = deep ? random.integer(3000, 16000) : random.integer(1, 150);
    const Value x = layers.input({random.integer(1, 3), random.integer(1, deep ? 9 : 70), depth});
    return layers.epilogue(layers.matmul(x, random.integer(1, deep ? 70 : 300)));
  });
}

TEST_P(CpuProducts, LoneRows) {
  check(30, [](Layers& layers, Random& random) {
    const Value x = layers.input({1, random.pick({4, 37, 48, 128, 149})});
    return layers.epilogue(layers.matmul(x, random.integer(1, 400)));
  });
}

TEST_P(CpuProducts, ChainsOfLoneRows) {
  check(40, [](Layers& layers, Random& random) {
    Value x = layers.input({1, 1, 1, random.integer(1, 150)});
    for (int64_t left = random.integer(2, 6); left > 0; --left) {
      const int64_t channels = random.pick({1, 8, 37, 128, 200});
      x = random.chance() ? layers.matmul(x, channels)
                          : layers.conv(x, {same_window(x, 1)}, channels);
      x = random.chance(0.3) ? layers.epilogue(x) : x;
    }
    return x;
  });
}

TEST_P(CpuProducts, LoneRowsThatAreReadInStreams) {
  if (GetParam() == DataType::int16) {
    GTEST_SKIP() << "sums of int16 would not fit at this depth";
  }
  check(3, [](Layers& layers, Random& random) {
    const int64_t depth = (GetParam() == DataType::float32 ? 1024 : 4096) + random.integer(1, 15);
    return layers.epilogue(layers.matmul(layers.input({1, depth}), 70));
  });
}

TEST_P(CpuProducts, WriteStraightIntoAConcat) {
  check(40, [](Layers& layers, Random& random) {
    const Shape shape{random.integer(1, 2), random.integer(1, 25), random.integer(1, 25),
                      random.integer(2, 40)};
    const auto any_part = [&] {
      const Value x = layers.input(shape);
      if (random.chance(0.3)) {
        return slice_between(x, 3, random.integer(0, 1), INT64_MAX, random.integer(1, 2));
      }
      const int64_t groups = random.chance(0.2) ? x.dim(3) : 1;
      const op::Conv conv{same_window(x, random.pick({1, 3})), groups};
      return layers.epilogue(layers.conv(x, conv, groups > 1 ? groups : random.integer(1, 70)));
    };
    const Value twice = any_part();
    const Value inner = concat({any_part(), twice}, 3);
    return concat({any_part(), inner, twice, any_part()}, 3);
  });
}

TEST_P(CpuProducts, SurviveForgedPackedWeights) {
  // Between them they take every packed form: both sizes of Winograd tile, late taps, plain and
  // narrowed panels, and a lone row.
  const Shape shapes[] = {{1, 10, 10, 45}, {1, 23, 23, 20}, {1, 28, 28, 120}, {1, 1, 1, 250}};
  for (unsigned seed = 0; seed < std::size(shapes); seed += seed_step()) {
    EXPECT_TRUE(cpu_survives_forged_weights(seed, [&](Graph& graph, Random& random) {
      Layers layers(graph, random, GetParam());
      const Value x = layers.input(shapes[seed]);
      const int64_t window = GetParam() == f32 || x.dim(3) < 30 ? 3 : 1;
      graph.outputs = {x.dim(1) == 1 ? layers.matmul(x, 130)
                                     : layers.conv(x, {same_window(x, window)}, 130)};
    }));
  }
}

INSTANTIATE_TEST_SUITE_P(, CpuProducts,
                         testing::Values(f32, DataType::int8, DataType::uint8, DataType::int16),
                         [](const auto& info) { return std::string(to_string(info.param)); });

TEST(CpuConv, WinogradOverOddSizes) {
  for (unsigned seed = 0; seed < 25; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      Layers layers(graph, random, f32);
      const int64_t width = random.chance(0.2) ? random.integer(200, 300) : random.integer(3, 30);
      const Value x = layers.input({random.integer(1, 2), random.integer(3, width > 30 ? 6 : 30),
                                    width, random.integer(20, 70)});
      op::Window window = op::Window::of_size({3, 3});
      window.pad_before = {random.integer(0, 2), random.integer(0, 2)};
      window.pad_after = {random.integer(0, 2), random.integer(0, 2)};
      graph.outputs = {layers.epilogue(layers.conv(x, {window}, random.integer(20, 100)))};
    }));
  }
}

TEST(CpuConv, WinogradWithWeightsThatOutgrowTheCache) {
  for (unsigned seed = 0; seed < 2; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      Layers layers(graph, random, f32);
      const Value x = layers.input(
          {1, random.integer(25, 28), random.integer(25, 40), random.integer(115, 125)});
      op::Window window = op::Window::of_size({3, 3});
      window.pad_before = {1, 1};
      window.pad_after = {1, 1};
      graph.outputs = {layers.epilogue(layers.conv(x, {window}, random.integer(129, 140)))};
    }));
  }
}

TEST(CpuConv, ScalesItsOwnInput) {
  for (unsigned seed = 0; seed < 80; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      Layers layers(graph, random, f32);
      Shape shape{random.integer(1, 3), random.integer(1, 20), random.integer(1, 20), 1};
      Values parts;
      for (int64_t count = random.integer(1, 3); count > 0; --count) {
        shape[3] = random.integer(1, 60);
        parts.push_back(layers.input(shape));
      }
      Value x = concat(parts, 3);
      const auto any_vectors = [&] {
        return graph.add_input({f32, {random.chance() ? x.dim(0) : 1, 1, 1, x.dim(3)}});
      };
      x = random.chance() ? x * any_vectors() : any_vectors() * x;
      x = random.chance() ? x + any_vectors() : x;
      x = random.chance() ? clamp(x, -0.2F, 0.5F) : x;
      x = layers.epilogue(layers.conv(x, {same_window(x, 1)}, random.integer(2, 150)));
      graph.outputs = {random.chance() ? x
                                       : layers.conv(x, {same_window(x, 3), x.dim(3)}, x.dim(3))};
    }));
  }
}

TEST(CpuConv, PoolsAFirstLayerInStrips) {
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      Layers layers(graph, random, f32);
      Value x =
          layers.input({random.integer(1, 2), random.integer(4, 90), random.integer(4, 60), 3});
      const op::Conv conv{same_window(x, random.pick({1, 3, 7}), random.integer(1, 2))};
      x = layers.epilogue(layers.conv(x, conv, random.integer(1, 40)));
      op::Window window = any_window(random, op::spatial_dims(x.shape()), 3);
      window.dilations = {1, 1};
      for (int axis = 0; axis < 2; ++axis) {
        window.pad_before[axis] %= window.size[axis];
        window.pad_after[axis] = window.size[axis] - 1;
      }
      graph.outputs = {ulna::apply(op::Pool{op::PoolKind::max, window, random.chance()}, {x})};
    }));
  }
}

TEST(CpuConv, HalfArithmeticStaysNearFloats) {
  if (!cpu::has_half_arithmetic(cpu::available_isas().back())) {
    GTEST_SKIP() << "this processor has no half arithmetic";
  }
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees_in_halves(seed, [](Graph& graph, Random& random) {
      Layers layers(graph, random, f32);
      const Dims size{random.integer(1, 9), random.integer(1, 9)};
      const Value x = layers.input({1, size[0], size[1], random.pick({1, 3, 8, 21, 301})});
      const int64_t channels = random.integer(1, 50);
      const Value y = random.chance(0.2) ? layers.matmul(x, channels)
                                         : layers.conv(x, {any_window(random, size, 3)}, channels);
      graph.outputs = {layers.epilogue(y)};
    }));
  }
}

TEST(CpuConv, DeepWindowsAreCutBetweenRuns) {
  for (const int64_t channels : {100, 700}) {
    EXPECT_TRUE(cpu_agrees(0, [&](Graph& graph, Random& random) {
      Layers layers(graph, random, f32);
      const Value x = layers.input({1, 7, 7, channels});
      const Value y = layers.conv(x, {same_window(x, 5, 2)}, 70);
      graph.outputs = {-relu(y + -graph.add_input(y.type()))};
    }));
  }
}

TEST(CpuIntegerMatMul, TakesAZeroPointAtRunTime) {
  for (unsigned seed = 0; seed < 30; seed += seed_step()) {
    const auto build = [](Graph& graph, Random& random) {
      const int64_t depth = random.integer(1, 100);
      const int64_t columns = random.integer(1, 100);
      const DataType type = random.pick({DataType::int8, DataType::uint8});
      const Value x = graph.add_input(
          {random.pick({DataType::int8, DataType::uint8}), {random.integer(1, 40), depth}});
      const Value sums =
          apply(op::IntegerMatMul{},
                {x, weights(graph, random, {type, {depth, columns}}), graph.add_input({i32, {}}),
                 full(graph, {i32, {columns}}, random.pick({0, 99}))});
      graph.outputs = {random.chance() ? sums : cast(sums, f32) * graph.add_input({f32, {}})};
    };
    const auto input = [](const TensorType& type, Random& random) {
      return type.dtype == i32 ? random.tensor(type, 0, 127) : random.tensor(type);
    };
    ASSERT_TRUE(cpu_agrees(seed, build, input));
  }
}

TEST(CpuIntegerConv, DepthwiseLayersTakeAZeroPointAndScalesAtRunTime) {
  for (unsigned seed = 0; seed < 30; seed += seed_step()) {
    const auto build = [](Graph& graph, Random& random) {
      const Dims size{random.integer(1, 12), random.integer(1, 20)};
      const int64_t channels = random.integer(2, 40);
      const Value x = graph.add_input(
          {random.pick({DataType::int8, DataType::uint8}), {1, size[0], size[1], channels}});
      const op::Conv conv{any_window(random, size), channels};
      const Value sums =
          apply(op::IntegerConv{conv},
                {x, weights(graph, random, {DataType::uint8, weight_shape(x, conv, channels)}),
                 graph.add_input({i32, {}}), weights(graph, random, {i32, {channels}}, 100, 150)});
      const Value scaled = cast(sums, f32) * graph.add_input({f32, {channels}});
      const Value shift = weights(graph, random, {f32, {channels}}, -1e4, 1e4);
      graph.outputs = {random.pick({sums, scaled + shift, clamp(scaled, 0, 1e3F) + shift})};
    };
    const auto input = [](const TensorType& type, Random& random) {
      return type.dtype == i32 ? random.tensor(type, 0, 127) : random.tensor(type);
    };
    ASSERT_TRUE(cpu_agrees(seed, build, input));
  }
}

TEST(CpuIntegerConv, TakesTheExtremesOfWeightsAndMultipliers) {
  constexpr DataType u8 = DataType::uint8;
  constexpr int64_t channels = 64;
  unsigned seed = 0;
  for (const int64_t groups : {int64_t{1}, channels}) {
    for (const int zero : {0, 1, 127, 128, 255}) {
      for (const double multiplier : {2e-5, 1e4, 1e35}) {
        const auto build = [&](Graph& graph, Random& random) {
          const Value x = graph.add_input({u8, {1, 4, 12, channels}});
          const op::Conv conv{same_window(x, 3), groups};
          const Values operands{x,
                                weights(graph, random, {u8, weight_shape(x, conv, channels)}),
                                scalar(graph, i32, 128),
                                full(graph, {i32, {channels}}, zero),
                                Value(),
                                full(graph, {f32, {channels}}, multiplier)};
          graph.outputs = {ulna::apply(op::IntegerConv{conv, {u8, 101, 3, 250}}, operands)};
        };
        EXPECT_TRUE(cpu_agrees(++seed, build)) << groups << " " << zero << " " << multiplier;
      }
    }
  }
}

TEST(CpuIntegerMatMul, RefusesSumsThatInt32MightNotHold) {
  const auto build = [](Graph& graph, Random&) {
    const Value x = graph.add_input({DataType::int16, {1, 600}});
    graph.outputs = {apply(op::IntegerMatMul{{}, {DataType::int16, 0, -32768, 32767}},
                           {x,
                            full(graph, {DataType::int8, {600, 1}}, 127),
                            scalar(graph, i32, 0),
                            full(graph, {i32, {1}}, 0),
                            {},
                            full(graph, {f32, {1}}, 1e-5)})};
  };
  EXPECT_THAT(error_of([&] { (void)cpu_agrees(0, build); }), testing::HasSubstr("no kernel"));
}

/// An input that arrives with two of its axes swapped, or as it is.
Value maybe_transposed(Graph& graph, Random& random, const Shape& shape) {
  Dims axes = all_axes(shape.rank());
  std::swap(axes[static_cast<int>(random.integer(0, shape.rank() - 1))], axes[shape.rank() - 2]);
  return transpose(graph.add_input({f32, permute(shape, axes)}), axes);
}

TEST(CpuMatMul, RunTimeOperandsBroadcast) {
  for (unsigned seed = 0; seed < 100; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      const int64_t batch = random.integer(1, 3);
      const int64_t depth = random.integer(1, 70);
      const int64_t columns = random.integer(1, 150);
      const op::MatMul matmul{random.chance()};
      const Shape right = matmul.transpose_b ? Shape{columns, depth} : Shape{depth, columns};
      const Value a =
          graph.add_input({f32, {2, random.chance() ? batch : 1, random.integer(1, 110), depth}});
      const Value b =
          maybe_transposed(graph, random, random.chance() ? concatenate({batch}, right) : right);
      const Value y =
          apply(matmul, {a, b, random.chance() ? graph.add_input({f32, {columns}}) : Value()});
      graph.outputs = {random.chance() ? y : transpose(y, {0, 2, 1, 3})};
    }));
  }
}

TEST(CpuAttention, AgreesWithMasksAndSharedHeads) {
  for (unsigned seed = 0; seed < 80; seed += seed_step()) {
    const auto build = [](Graph& graph, Random& random) {
      const int64_t batch = random.integer(1, 2);
      const int64_t key_heads = random.integer(1, 3);
      const int64_t queries = random.integer(1, 60);
      const int64_t keys = random.integer(1, 90);
      const int64_t depth = random.integer(1, 40);
      const Value q =
          graph.add_input({f32, {batch, key_heads * random.integer(1, 2), queries, depth}});
      const Value k = maybe_transposed(graph, random, {batch, key_heads, keys, depth});
      const Value v =
          maybe_transposed(graph, random, {batch, key_heads, keys, random.integer(1, 70)});
      Value mask;
      if (random.chance(0.7)) {
        const Shape shape = random.chance() ? Shape{batch, 1, 1, keys} : Shape{queries, keys};
        Tensor values = random.tensor({f32, shape});
        for (float& value : values.values<float>()) {
          value = random.chance(keys < 4 ? 0.7 : 0.3) ? -INFINITY : value;
        }
        mask = graph.add_constant(Constant(values));
      }
      const Value y = ulna::apply(op::Attention{0.7F}, {q, k, v, mask});
      graph.outputs = {random.chance() ? y : transpose(y, {0, 2, 1, 3})};
    };
    ASSERT_TRUE(cpu_agrees(seed, build));
  }
}

/// Four weights of 32 are the most that may be added in 16 bits. Here and there one is larger.
TEST(CpuIntegerProducts, SmallWeightsAreJoinedOnlyWhereNothingOverflows) {
  using enum DataType;
  for (unsigned seed = 0; seed < 16; ++seed) {
    const auto build = [&](Graph& graph, Random& random) {
      const Shape shape{random.integer(1, 40), 3, 3, random.pick({4, 12, 32})};
      const double sign = seed % 2 == 0 ? 1 : -1;
      std::vector<double> levels(shape.count());
      for (double& level : levels) {
        level = sign * (random.chance(0.005) ? random.integer(33, 64) : 32);
      }
      const Value x = graph.add_input({uint8, {1, 5, random.integer(3, 7), shape[3]}});
      const Value stored = real_constant(graph, {int8, shape}, levels);
      graph.outputs = {
          apply(op::IntegerConv{{op::Window::of_size({3, 3})}},
                {x, stored, scalar(graph, int32, 0), full(graph, {int32, {shape[0]}}, 0)})};
    };
    const auto largest = [](const TensorType& type, Random&) {
      return tensor_of(type, std::vector<double>(type.shape.count(), UINT8_MAX));
    };
    EXPECT_TRUE(cpu_agrees(seed, build, largest, 0));
  }
}

}  // namespace
}  // namespace ulna::test
