#include <algorithm>
#include <cmath>

#include "backends/harness.hpp"
#include "base/elements.hpp"
#include "builder/composites.hpp"
#include "builder/resize.hpp"
#include "ops/integer.hpp"
#include "ops/normalize.hpp"
#include "ops/quantize.hpp"

// The cpu backend's kernels other than products and float elementwise ops.

namespace ulna::test {
namespace {

using op::BinaryKind;
using op::PoolKind;
using op::ReduceKind;

constexpr DataType float32 = DataType::float32;

void check_seeds(unsigned count, FunctionRef<void(Graph&, Random&)> build) {
  for (unsigned seed = 0; seed < count; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build));
  }
}

/// Mostly small whole numbers, so that there are ties, and among floats a few of the given values.
void check_seeds_with(std::initializer_list<double> rare, unsigned count,
                      FunctionRef<void(Graph&, Random&)> build) {
  const auto input = [&](const TensorType& type, Random& random) {
    Tensor tensor = random.tensor(type, 0, 0);
    for (int64_t i = 0; i < type.shape.count(); ++i) {
      const bool is_rare = is_float(type.dtype) && random.chance(0.01);
      set_real(tensor, i, is_rare ? random.pick(rare) : static_cast<double>(random.integer(-9, 9)));
    }
    return tensor;
  };
  for (unsigned seed = 0; seed < count; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, input));
  }
}

/// One axis is long, and now and then long enough for several threads.
Shape any_shape(Random& random, int least_rank = 1) {
  Shape shape;
  for (int64_t axes = random.integer(least_rank, 4); axes > 0; --axes) {
    shape.push_back(random.integer(1, shape.rank() < 2 ? 20 : 4));
  }
  const auto axis = static_cast<int>(random.integer(0, shape.rank() - 1));
  shape[axis] = 1;
  shape[axis] = random.integer(1, random.chance(0.1) ? 80000 / shape.count() : 150);
  return shape;
}

int any_axis(Random& random, Value x) { return static_cast<int>(random.integer(0, x.rank() - 1)); }

Dims some_axes(Random& random, Value x) {
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (random.chance()) {
      axes.push_back(axis);
    }
  }
  return axes;
}

Shape broadcastable_to(Random& random, Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = random.chance(0.6) ? shape[axis] : 1;
  }
  return shape;
}

DataType quantized_type(Random& random) {
  return random.pick(
      {DataType::int8, DataType::int8, DataType::uint8, DataType::uint8, DataType::int16});
}

DataType type_of_any_size(Random& random) {
  return random.pick({DataType::uint8, DataType::int16, float32, DataType::int64});
}

int32_t any_zero(Random& random, DataType dtype) {
  return static_cast<int32_t>(random.integer(lowest(dtype), highest(dtype)));
}

/// A power of two makes many ties.
float any_multiplier(Random& random) {
  return static_cast<float>(random.chance() ? 0.25 : random.real(-1, 1));
}

op::Requantize any_output(Random& random, DataType like) {
  const DataType dtype = random.chance(0.8) ? like : quantized_type(random);
  return {dtype, any_zero(random, dtype), static_cast<int32_t>(lowest(dtype) + random.pick({0, 9})),
          static_cast<int32_t>(highest(dtype) - random.pick({0, 9}))};
}

Value constant(Graph& graph, const Tensor& tensor) { return graph.add_constant(Constant(tensor)); }

TEST(CpuMovement, StridedCopies) {
  check_seeds(150, [](Graph& graph, Random& random) {
    Value x = graph.add_input({type_of_any_size(random), any_shape(random)});
    const int axis = any_axis(random, x);
    x = slice_between(x, axis, random.pick({0, 0, -1}), INT64_MAX, random.pick({1, 1, 2}));
    const int from = any_axis(random, x);
    x = move_axis(random.chance(0.2) ? reverse(x, axis) : x, from, any_axis(random, x));
    graph.outputs = {x, reshape(x, {-1}), tile(slice(x, 0, 0, 1), filled(x.rank(), 2))};
  });
}

TEST(CpuMovement, PlanesBecomePixels) {
  check_seeds(40, [](Graph& graph, Random& random) {
    const Shape shape{random.integer(1, 2), 3, random.integer(1, 200), random.integer(1, 200)};
    graph.outputs = {channels_last(graph.add_input({type_of_any_size(random), shape}))};
  });
}

TEST(CpuMovement, ConcatAndPad) {
  check_seeds(100, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({type_of_any_size(random), any_shape(random)});
    const int axis = any_axis(random, x);
    TensorType other = x.type();
    other.shape[axis] = random.integer(1, 5);
    Dims before;
    Dims after;
    for (int i = 0; i < x.rank(); ++i) {
      before.push_back(random.pick({0, 0, 1, 2}));
      after.push_back(random.pick({0, 0, 1, 5}));
    }
    const Value fill = random.chance() ? graph.add_input({x.dtype(), {}}) : Value();
    graph.outputs = {concat({x, graph.add_input(other), x}, axis),
                     pad(x, before, after, op::PadMode::constant, fill),
                     pad(x, before, after, op::PadMode::reflect)};
  });
}

TEST(CpuMovement, Gathers) {
  check_seeds(100, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({type_of_any_size(random), any_shape(random)});
    const int axis = any_axis(random, x);
    const auto batch_dims = static_cast<int>(random.integer(0, axis));
    const auto indices = [&](const Shape& shape, int64_t size) {
      const TensorType type{random.pick({DataType::int32, DataType::int64}),
                            concatenate(subrange(x.shape(), 0, batch_dims), shape)};
      const auto bound = static_cast<double>(size);
      return constant(graph, random.tensor(type, -bound, bound - 1));
    };
    const Shape indexed = subrange(x.shape(), batch_dims, axis + 1);
    const int64_t least = *std::min_element(indexed.begin(), indexed.end());
    graph.outputs = {gather(x, indices({2, 3}, x.dim(axis)), axis, batch_dims),
                     apply(op::GatherNd{batch_dims}, {x, indices({3, indexed.rank()}, least)})};
  });
}

TEST(CpuScalar, CastsBetweenCommonTypes) {
  const auto types = {DataType::boolean, DataType::int8,  DataType::uint8,
                      DataType::int32,   DataType::int64, float32};
  check_seeds_with({NAN, -0.5, 127.5, 255.9, -129, 3e9, -3e9, 1e30, -HUGE_VAL}, 3,
                   [&](Graph& graph, Random&) {
                     for (const DataType from : types) {
                       const Value x = graph.add_input({from, {2001}});
                       for (const DataType to : types) {
                         graph.outputs.push_back(cast(x, to));
                       }
                     }
                   });
}

TEST(CpuScalar, CastsEveryHalfAndEveryTieBetweenTwo) {
  const auto build = [](Graph& graph, Random&) {
    graph.outputs = {cast(graph.add_input({DataType::float16, {65536}}), float32),
                     cast(graph.add_input({float32, {65536}}), DataType::float16)};
  };
  const auto input = [](const TensorType& type, Random&) {
    Tensor tensor(type.dtype, type.shape);
    for (int bits = 0; bits < 65536; ++bits) {
      const double next = (bits & 0x7fff) == 0x7bff ? 65536 : half_to_float(bits + 1);
      set_real(tensor, bits,
               type.dtype == float32 ? (half_to_float(bits) + next) / 2 : half_to_float(bits));
    }
    return tensor;
  };
  EXPECT_TRUE(cpu_agrees(0, build, input, 0));
}

TEST(CpuScalar, MasksAndSelects) {
  check_seeds_with({NAN}, 100, [](Graph& graph, Random& random) {
    const DataType dtype =
        random.pick({DataType::int8, DataType::uint8, DataType::int32, DataType::int64, float32});
    const Shape shape = any_shape(random);
    const Value a = graph.add_input({dtype, broadcastable_to(random, shape)});
    const Value b = graph.add_input({dtype, broadcastable_to(random, shape)});
    const Value flag = graph.add_input({DataType::boolean, broadcastable_to(random, shape)});
    Value mask = binary(random.pick({BinaryKind::equal, BinaryKind::not_equal, BinaryKind::less,
                                     BinaryKind::less_equal}),
                        a, b);
    mask = binary(random.pick({BinaryKind::bitwise_and, BinaryKind::bitwise_or,
                               BinaryKind::bitwise_xor, BinaryKind::equal}),
                  mask, unary(op::UnaryKind::logical_not, flag));
    graph.outputs = {mask, select(flag, a, b), unary(op::UnaryKind::is_nan, cast(a, float32))};
  });
}

TEST(CpuScalar, IndexArithmetic) {
  check_seeds(20, [](Graph& graph, Random& random) {
    const DataType dtype = random.pick({DataType::int32, DataType::int64});
    const Shape shape = any_shape(random);
    const Value a = graph.add_input({dtype, shape});
    const Value odd = graph.add_input({dtype, broadcastable_to(random, shape)}) * 2 + 1;
    for (const BinaryKind kind :
         {BinaryKind::subtract, BinaryKind::divide, BinaryKind::floor_divide, BinaryKind::modulo,
          BinaryKind::remainder, BinaryKind::minimum, BinaryKind::maximum}) {
      graph.outputs.push_back(binary(kind, a, odd));
    }
  });
}

TEST(CpuQuantized, QuantizesAndDequantizes) {
  check_seeds_with({NAN, HUGE_VAL, -1e6}, 100, [](Graph& graph, Random& random) {
    const DataType dtype = quantized_type(random);
    const Value x = graph.add_input({float32, any_shape(random)});
    const int axis = any_axis(random, x);
    const Shape channels{random.chance() ? x.dim(axis) : 1};
    const Value scale =
        constant(graph, random.tensor({float32, channels}, random.pick({0.01, 2.0}), 2));
    const Value zero = constant(graph, random.tensor({dtype, channels}));
    const Value q = quantize(x, scale, zero, axis);
    graph.outputs = {q, dequantize(q, scale, zero, axis)};
  });
}

TEST(CpuQuantized, Tables) {
  check_seeds(30, [](Graph& graph, Random& random) {
    const Value x =
        graph.add_input({random.pick({DataType::int8, DataType::uint8}), any_shape(random)});
    const Value bytes = graph.add_input({DataType::int8, {256}});
    const Value twice = apply(op::Table{}, {apply(op::Table{}, {x, bytes}), bytes});
    graph.outputs = {apply(op::Table{}, {twice, graph.add_input({float32, {256}})})};
  });
}

TEST(CpuQuantized, AddsAndMultiplies) {
  check_seeds(150, [](Graph& graph, Random& random) {
    const Shape shape = any_shape(random);
    const Value a = graph.add_input({quantized_type(random), broadcastable_to(random, shape)});
    const Value b = graph.add_input(
        {random.chance(0.8) ? a.dtype() : quantized_type(random), broadcastable_to(random, shape)});
    const int32_t a_zero = any_zero(random, a.dtype());
    const int32_t b_zero = any_zero(random, b.dtype());
    const op::Requantize output = any_output(random, a.dtype());
    const float small = any_multiplier(random) / static_cast<float>(highest(a.dtype()) + 1);
    graph.outputs = {apply(op::IntegerAdd{a_zero, any_multiplier(random), b_zero,
                                          any_multiplier(random), output},
                           {a, b}),
                     apply(op::IntegerMultiply{a_zero, b_zero, small, output}, {a, b})};
  });
}

TEST(CpuAxis, Reductions) {
  check_seeds_with({NAN, HUGE_VAL, 0.5, 0.25, 3.5}, 200, [](Graph& graph, Random& random) {
    const DataType dtype = random.pick({float32, float32, quantized_type(random), DataType::int32});
    const Value x = graph.add_input({dtype, any_shape(random)});
    const Dims axes = some_axes(random, x);
    graph.outputs = {apply(op::Reduce{random.pick({ReduceKind::min, ReduceKind::max}), axes}, {x})};
    if (dtype == float32) {
      graph.outputs.push_back(
          reduce(random.pick({ReduceKind::sum, ReduceKind::mean}), x, axes, false));
      graph.outputs.push_back(reduce(ReduceKind::product, clamp(x, -1, 1), axes, false));
    }
    if (dtype != DataType::int32 && x.count() <= INT16_MAX) {
      graph.outputs.push_back(
          apply(op::ArgReduce{any_axis(random, x), random.chance(), random.chance()}, {x}));
    }
  });
}

TEST(CpuAxis, LongSumsStayAccurate) {
  const auto build = [](Graph& graph, Random&) {
    const Value x = graph.add_input({float32, {1, 500, 500, 2}});
    graph.outputs = {reduce(ReduceKind::mean, x, {1, 2}, false),
                     reduce(ReduceKind::sum, x, {1, 2, 3}, false)};
  };
  const auto tenths = [](const TensorType& type, Random& random) {
    return random.tensor(type, 0.1, 0.1);
  };
  EXPECT_TRUE(cpu_agrees(0, build, tenths));
}

TEST(CpuAxis, IntegerReductions) {
  check_seeds(100, [](Graph& graph, Random& random) {
    const Shape shape = any_shape(random);
    const Value x =
        graph.add_input({shape.count() > 32768 ? DataType::int8 : quantized_type(random), shape});
    const Dims axes = some_axes(random, x);
    const float multiplier =
        any_multiplier(random) / static_cast<float>(permute(shape, axes).count());
    graph.outputs = {apply(op::IntegerReduce{axes, any_zero(random, x.dtype()), multiplier,
                                             any_output(random, x.dtype())},
                           {x})};
  });
}

TEST(CpuAxis, Softmax) {
  check_seeds(100, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({float32, any_shape(random)}) * random.pick({1, 20, 300});
    graph.outputs = {softmax(x, any_axis(random, x)), softmax(x, -1, true), softmax(x, 0, true)};
  });
  check_seeds_with({NAN, -HUGE_VAL, -HUGE_VAL, HUGE_VAL}, 20, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({float32, any_shape(random)});
    graph.outputs = {softmax(x, any_axis(random, x))};
  });
}

TEST(CpuAxis, IntegerSoftmax) {
  check_seeds(50, [](Graph& graph, Random& random) {
    const Value x =
        graph.add_input({random.pick({DataType::int8, DataType::uint8}), any_shape(random)});
    const Value table = constant(graph, random.tensor({DataType::int32, {256}}, 1, INT32_MAX));
    graph.outputs = {apply(op::IntegerSoftmax{1000, any_output(random, x.dtype())}, {x, table})};
  });
}

TEST(CpuAxis, Normalize) {
  check_seeds(150, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({float32, any_shape(random)}) + 2;
    const auto per_channel = [&] {
      return x.dim(-1) > 1 && random.chance() ? graph.add_input({float32, {x.dim(-1)}}) : Value();
    };
    const op::Normalize normalize{any_axis(random, x), 0.01F, random.chance(0.7)};
    graph.outputs = {-apply(normalize, {x, per_channel(), per_channel()})};
  });
}

/// An image, and a pool that fits it.
std::pair<Shape, op::Pool> any_pool(Random& random, PoolKind kind) {
  const auto rank = static_cast<int>(random.pick({1, 2, 2, 2, 3}));
  const bool is_global = random.chance(0.15);
  op::Window window = op::Window::of_size(filled(rank, 1));
  Shape shape{random.integer(1, 2)};
  for (int axis = 0; axis < rank; ++axis) {
    window.size[axis] = random.integer(1, is_global ? 20 : 3);
    if (!is_global) {
      window.strides[axis] = random.integer(1, 3);
      window.dilations[axis] = random.pick({1, 1, 2});
      window.pad_before[axis] = random.integer(0, 2);
      window.pad_after[axis] = random.integer(0, 2);
    }
    shape.push_back(window.extent(axis) + (is_global ? 0 : random.integer(0, 24 / rank)));
  }
  shape.push_back(random.integer(1, random.pick({8, 70, rank < 3 ? 400 : 20})));
  return {shape, {kind, window, random.chance()}};
}

TEST(CpuImage, Pools) {
  check_seeds_with({NAN, 0.5, 1.5, -HUGE_VAL}, 200, [](Graph& graph, Random& random) {
    const auto [shape, pool] =
        any_pool(random, random.pick({PoolKind::max, PoolKind::max, PoolKind::average,
                                      PoolKind::average_with_padding}));
    const bool is_integer = pool.kind == PoolKind::max && random.chance(0.6);
    graph.outputs = {
        apply(pool, {graph.add_input({is_integer ? quantized_type(random) : float32, shape})})};
  });
}

TEST(CpuImage, IntegerPools) {
  check_seeds(100, [](Graph& graph, Random& random) {
    const auto [shape, pool] =
        any_pool(random, random.pick({PoolKind::average, PoolKind::average_with_padding}));
    const Value x = graph.add_input({quantized_type(random), shape});
    const op::IntegerPool average{pool, any_zero(random, x.dtype()), any_multiplier(random),
                                  any_output(random, x.dtype())};
    graph.outputs = {apply(average, {x})};
  });
}

Value any_resize(Random& random, Value x, int axis) {
  std::vector<double> positions(random.integer(1, 40));
  for (double& position : positions) {
    position = random.real(-1, static_cast<double>(x.dim(axis)));
  }
  return resize(x, axis, positions, {random.pick({Interpolation::linear, Interpolation::cubic})});
}

TEST(CpuImage, ResizesTheLastAxis) {
  check_seeds(60, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({float32, {random.integer(1, 70), random.integer(1, 50)}});
    // Enlarging has a path of its own.
    std::vector<double> positions(random.integer(1, 150));
    const double step = static_cast<double>(x.dim(1)) / static_cast<double>(positions.size());
    for (double position = step / 2 - 0.5; double& entry : positions) {
      entry = std::exchange(position, position + step);
    }
    graph.outputs = {resize(x, 1, positions, {Interpolation::linear}), any_resize(random, x, 1)};
  });
}

TEST(CpuImage, Resizes) {
  check_seeds(100, [](Graph& graph, Random& random) {
    const Shape shape{random.integer(1, 2), random.integer(1, 9), random.integer(1, 9),
                      random.integer(1, random.pick({2, 50}))};
    const Value columns = any_resize(random, graph.add_input({float32, shape}), 2);
    const Value rows = any_resize(random, columns, 1);
    const Value q = graph.add_input({quantized_type(random), shape});
    const op::IntegerResize both{any_zero(random, q.dtype()), any_multiplier(random),
                                 any_output(random, q.dtype())};
    graph.outputs = {rows,
                     apply(both, {q, rows.producer()->input(1), rows.producer()->input(2),
                                  columns.producer()->input(1), columns.producer()->input(2)})};
  });
}

}  // namespace
}  // namespace ulna::test
