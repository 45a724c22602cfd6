#include <cmath>

#include "builder/builder.hpp"
#include "opencl/harness.hpp"
#include "ops/gather.hpp"
#include "ops/integer.hpp"
#include "ops/normalize.hpp"
#include "ops/quantize.hpp"
#include "ops/resize.hpp"

// The kernels other than products.

namespace ulna::test {
namespace {

using enum DataType;
using op::BinaryKind;
using op::UnaryKind;

const std::vector<double> specials{NAN, HUGE_VAL, -HUGE_VAL, 0};

Shape any_shape(Random& random, int least_rank = 1) {
  Shape shape;
  for (int64_t axes = random.integer(least_rank, 4); axes > 0; --axes) {
    shape.push_back(random.pick({1, 2, 3, 4, 8}));
  }
  shape[static_cast<int>(random.integer(0, shape.rank() - 1))] = random.pick({5, 12, 67, 140});
  return shape;
}

int any_axis(Random& random, Value x) { return static_cast<int>(random.integer(0, x.rank() - 1)); }

Dims some_axes(Random& random, Value x) {
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (random.chance() || (axis == x.rank() - 1 && axes.rank() == 0)) {
      axes.push_back(axis);
    }
  }
  return axes;
}

Shape thinned(Shape shape, Random& random) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = random.chance(0.4) ? 1 : shape[axis];
  }
  return shape;
}

DataType any_type(Random& random) {
  return random.pick({float32, float32, float16, uint8, int16, int64});
}

constexpr op::Requantize to_bytes{int8, -3, -120, 127};

/// Each kind in turn, one for each seed.
template <class Kind>
void check_kinds(const std::vector<Kind>& kinds, KernelCheck how,
                 FunctionRef<Value(Kind, Graph&, Random&)> build) {
  size_t next = 0;
  how.all = kinds.size();
  check_kernels(how,
                [&](Graph& graph, Random& random) { return build(kinds[next++], graph, random); });
}

TEST(OpenclKernels, FloatUnaries) {
  std::vector<UnaryKind> kinds;
  for (auto kind = UnaryKind::gelu_tanh; kinds.empty() || kinds.back() != UnaryKind::abs;
       kind = static_cast<UnaryKind>(static_cast<int>(kind) - 1)) {
    if (kind != UnaryKind::logical_not && kind != UnaryKind::bitwise_not) {
      kinds.push_back(kind);
    }
  }
  check_kinds<UnaryKind>(kinds, {.quick = 2, .rare = specials},
                         [](UnaryKind kind, Graph& graph, Random&) {
                           return unary(kind, graph.add_input({float32, {200}}) * 4.0, 0.2F, 0.7F);
                         });
}

TEST(OpenclKernels, FloatBinariesBroadcast) {
  using enum BinaryKind;
  check_kinds<BinaryKind>(
      {prelu, divide, add, subtract, multiply, floor_divide, modulo, remainder, power, minimum,
       maximum, atan2, equal, not_equal, less, less_equal},
      {.quick = 2, .rare = {NAN, 1}}, [](BinaryKind kind, Graph& graph, Random& random) {
        const Shape shape = any_shape(random);
        const Value a = graph.add_input({float32, thinned(shape, random)});
        return binary(kind, a, graph.add_input({float32, thinned(shape, random)}));
      });
}

TEST(OpenclKernels, IntegerArithmeticWrapsRound) {
  check_kernels({.quick = 1, .all = 10}, [](Graph& graph, Random& random) {
    using enum BinaryKind;
    const TensorType type{random.pick({int8, uint8, int16, uint16, int32, uint32, int64, uint64}),
                          any_shape(random)};
    Value x = graph.add_input(type);
    for (int step = 0; step < 6; ++step) {
      const auto kind = random.pick(
          {add, subtract, multiply, multiply, prelu, minimum, maximum, bitwise_xor, bitwise_or});
      x = binary(kind, x, graph.add_input({type.dtype, thinned(type.shape, random)}));
      x = unary(random.pick({UnaryKind::abs, UnaryKind::negate, UnaryKind::bitwise_not}), x);
    }
    return x;
  });
}

TEST(OpenclKernels, CastsSaturateAndSelectChooses) {
  check_kinds<DataType>(
      {int8, float16, boolean, uint8, int16, int32, uint32, int64, uint64},
      {.quick = 2, .rare = specials}, [](DataType dtype, Graph& graph, Random& random) {
        const Value x = graph.add_input({float32, any_shape(random)});
        const Value chosen = select(graph.add_input({boolean, {x.dim(-1)}}), x * 300.0, x);
        return cast(cast(chosen, dtype), float32);
      });
}

TEST(OpenclKernels, QuantisingDividesExactly) {
  check_kernels({.quick = 1, .all = 4, .rare = specials}, [](Graph& graph, Random& random) {
    // Each quotient is within an ulp of a tie.
    const Value scales = drawn(graph, random, {float32, {64}}, 0.001, 3);
    const Value steps = unary(UnaryKind::floor, graph.add_input({float32, {100, 64}}) * 140.0);
    const Value zeros = drawn(graph, random, {random.pick({int8, uint8, int16}), {64}}, 0, 9);
    return quantize((steps + 0.5) * scales, scales, zeros, 1);
  });
}

TEST(OpenclKernels, QuantisedElementwiseOps) {
  check_kernels({.quick = 1, .all = 6, .tolerance = 0}, [](Graph& graph, Random& random) {
    const Shape shape = any_shape(random);
    const auto input = [&] {
      return graph.add_input({random.pick({int8, uint8}), thinned(shape, random)});
    };
    Value x = ulna::apply(op::IntegerAdd{3, 0.5F, 7, -0.7F, to_bytes}, {input(), input()});
    x = ulna::apply(op::IntegerMultiply{5, -2, 0.0131F, to_bytes}, {input(), x});
    x = ulna::apply(op::Table{},
                    {clamp(x, -100, 90), drawn(graph, random, {uint8, {256}}, 0, 255)});
    return dequantize(x, scalar(graph, float32, 0.37), scalar(graph, uint8, 9));
  });
}

TEST(OpenclKernels, TransposesSlicesAndBroadcasts) {
  check_kernels({.quick = 2, .all = 14}, [](Graph& graph, Random& random) {
    const DataType dtype = any_type(random);
    Value x = graph.add_input({dtype, any_shape(random)});
    x = move_axis(x, any_axis(random, x), 0);
    const int axis = any_axis(random, x);
    x = slice_between(x, axis, random.integer(0, x.dim(axis) - 1), 999, random.integer(1, 2));
    x = random.chance() ? reverse(x, any_axis(random, x)) : x;
    return broadcast_to(x, concatenate({2}, x.shape()));
  });
}

TEST(OpenclKernels, PadsAndJoins) {
  check_kernels({.quick = 2, .all = 16}, [](Graph& graph, Random& random) {
    using enum op::PadMode;
    const DataType dtype = any_type(random);
    const Value x = graph.add_input({dtype, any_shape(random)});
    Dims before = filled(x.rank(), 0);
    Dims after = before;
    for (const int64_t axis : some_axes(random, x)) {
      before[static_cast<int>(axis)] = random.pick({0, 1, 4, 9});
      after[static_cast<int>(axis)] = random.pick({3, 4});
    }
    const op::PadMode mode = random.pick({constant, constant, edge, reflect, symmetric, wrap});
    const Value padded =
        pad(x, before, after, mode, random.chance() ? graph.add_input({dtype, {}}) : Value());
    const int axis = any_axis(random, x);
    Shape other = padded.shape();
    other[axis] = random.pick({1, 4});
    return concat({graph.add_input({dtype, other}), padded, padded}, axis);
  });
}

TEST(OpenclKernels, Gathers) {
  check_kernels({.quick = 2, .all = 10}, [](Graph& graph, Random& random) {
    const DataType dtype = any_type(random);
    const Value x = graph.add_input({dtype, {2, 5, 6, random.pick({1, 3, 8})}});
    const int batch_dims = static_cast<int>(random.integer(0, 1));
    const Value indices = drawn(graph, random, {random.pick({int32, int64}), {2, 3, 2}}, -2, 1);
    return random.chance() ? gather(x, indices, random.integer(1, 2), batch_dims)
                           : ulna::apply(op::GatherNd{batch_dims}, {x, indices});
  });
}

TEST(OpenclKernels, Pools) {
  check_kernels({.quick = 3, .all = 20, .rare = {NAN}}, [](Graph& graph, Random& random) {
    using enum op::PoolKind;
    const Dims size = random.pick<Dims>({{19}, {7, 9}, {7, 9}, {5, 6, 5}});
    op::Pool pool{random.pick({max, average, average_with_padding}), op::Window::of_size(size),
                  random.chance()};
    for (int axis = random.chance(0.2) ? size.rank() : 0; axis < size.rank(); ++axis) {
      pool.window.size[axis] = random.integer(1, 3);
      pool.window.strides[axis] = random.integer(1, 3);
      pool.window.dilations[axis] = random.integer(1, 2);
      pool.window.pad_before[axis] = random.integer(0, 2);
      pool.window.pad_after[axis] = random.integer(0, 2);
    }
    const DataType dtype = random.pick({float32, int8});
    const Value x =
        graph.add_input({dtype, concatenate(concatenate({2}, size), {random.pick({3, 8})})});
    return dtype == float32 || pool.kind == max
               ? ulna::apply(pool, {x})
               : ulna::apply(op::IntegerPool{pool, 5, 1.5F, to_bytes}, {x});
  });
}

TEST(OpenclKernels, Resizes) {
  bool is_quantized = true;
  check_kernels({.quick = 2, .all = 8}, [&](Graph& graph, Random& random) {
    is_quantized = !is_quantized;
    const DataType dtype = is_quantized ? uint8 : float32;
    Values in{graph.add_input({dtype, {2, 5, 5, random.pick({5, 8})}})};
    for (int tables = dtype == float32 ? 1 : 2; tables > 0; --tables) {
      const Shape shape{random.integer(1, 11), random.pick({1, 2, 4})};
      in.push_back(drawn(graph, random, {int32, shape}, 0, 4));
      in.push_back(drawn(graph, random, {float32, shape}, -0.1, 0.7));
    }
    return dtype == float32 ? ulna::apply(op::Resize{static_cast<int>(random.integer(1, 3))}, in)
                            : ulna::apply(op::IntegerResize{128, 0.9F, to_bytes}, in);
  });
}

TEST(OpenclKernels, Reductions) {
  check_kernels({.quick = 3, .all = 24}, [](Graph& graph, Random& random) {
    using enum op::ReduceKind;
    const DataType dtype = random.pick({float32, float32, int8, int32});
    const Value x = graph.add_input({dtype, any_shape(random)});
    const Dims axes = some_axes(random, x);
    if (dtype == int8 && random.chance()) {
      return ulna::apply(op::IntegerReduce{axes, -4, 0.07F, to_bytes}, {x});
    }
    const op::ReduceKind kind = random.pick({sum, mean, product, min, max});
    return ulna::apply(op::Reduce{kind, axes},
                       {kind == product && dtype == float32 ? x * 0.1 + 1.0 : x});
  });
}

TEST(OpenclKernels, TheSumOfManyTensDoesNotOverflowInFp16) {
  check_kernels({.quick = 2, .all = 4}, [](Graph& graph, Random&) {
    const Value ones = clamp(graph.add_input({float32, {1, 12544, 4}}), 1, 1);
    const op::Conv depthwise{op::Window::of_size({1}), 4};
    const Value tens = ulna::apply(depthwise, {ones, full(graph, {float32, {4, 1, 1}}, 10)});
    const Value total = reduce(op::ReduceKind::sum, tens, {1}, true);
    return concat({total, reduce(op::ReduceKind::mean, tens, {1}, true)}, 0);
  });
}

TEST(OpenclKernels, ArgReductions) {
  check_kernels({.quick = 1, .all = 8, .rare = {NAN, 1, 1, -1, -1}}, [](Graph& graph,
                                                                        Random& random) {
    const DataType dtype = random.pick({float32, uint8});
    const Value x = graph.add_input({dtype, any_shape(random)});
    return ulna::apply(op::ArgReduce{any_axis(random, x), random.chance(), random.chance()}, {x});
  });
}

TEST(OpenclKernels, Scans) {
  check_kernels({.quick = 1, .all = 20}, [](Graph& graph, Random& random) {
    const DataType dtype = random.pick({float32, float32, int8, int64});
    const Value x = graph.add_input({dtype, any_shape(random)});
    const bool multiplies = random.chance(0.3);
    const op::Scan scan{multiplies ? op::ReduceKind::product : op::ReduceKind::sum,
                        any_axis(random, x), random.chance(), random.chance()};
    return ulna::apply(scan, {multiplies && dtype == float32 ? x * 0.1 + 1.0 : x});
  });
}

TEST(OpenclKernels, TopKKeepsEqualsInOrder) {
  check_kernels({.quick = 1, .all = 24, .rare = specials}, [](Graph& graph, Random& random) {
    const Shape shape{random.pick({1, 2}), random.pick({70, 1, 9, 1025, 17000}),
                      random.pick({1, 3})};
    const Value x =
        graph.add_input({random.pick({float32, float32, float16, uint8, int64}), shape});
    const int64_t k = std::min<int64_t>(shape[1], random.pick({1, 5, 100, 17000}));
    const auto both = graph.add(op::TopK{1, k, random.chance()}, {x});
    return random.chance(0.7) ? both[1] : both[0];
  });
}

TEST(OpenclKernels, ScattersApplyUpdatesInOrder) {
  using enum op::ScatterKind;
  check_kinds<op::ScatterKind>(
      {replace, add, multiply, min, max, add, replace, multiply, min, max, add, add},
      {.quick = 1, .rare = {NAN}}, [](op::ScatterKind kind, Graph& graph, Random& random) {
        const DataType dtype = random.pick({float32, float32, int8, int64, boolean});
        const Shape shape{5, 6, random.pick({1, 3, 8})};
        const int64_t tuples = random.pick({1, 7, 90});
        const int depth = static_cast<int>(random.integer(1, 3));
        const int reach = depth == 3 ? 1 : 5;
        const Value indices =
            drawn(graph, random, {random.pick({int32, int64}), {tuples, depth}}, -reach, reach - 1);
        const Shape updates = concatenate({tuples}, subrange(shape, depth, 3));
        return ulna::apply(op::Scatter{kind}, {graph.add_input({dtype, shape}), indices,
                                               graph.add_input({dtype, updates})});
      });
}

TEST(OpenclKernels, Softmaxes) {
  check_kernels({.quick = 1, .all = 10, .rare = {-HUGE_VAL, 90}}, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({float32, any_shape(random)});
    return ulna::apply(op::Softmax{any_axis(random, x), random.chance()}, {x});
  });
}

TEST(OpenclKernels, IntegerSoftmaxes) {
  check_kernels({.quick = 1, .all = 6}, [](Graph& graph, Random& random) {
    const DataType dtype = random.pick({int8, uint8});
    const Value x = graph.add_input({dtype, any_shape(random)});
    return ulna::apply(op::IntegerSoftmax{256, {uint8, 0, 0, 255}},
                       {x, drawn(graph, random, {int32, {256}}, 1, 1e9)});
  });
}

TEST(OpenclKernels, Normalizations) {
  check_kernels({.quick = 2, .all = 10}, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({float32, any_shape(random, 2)});
    const auto factor = [&] {
      return random.chance(0.7) ? graph.add_input({float32, {x.dim(-1)}}) : Value();
    };
    const op::Normalize normalize{random.chance() ? x.rank() - 1 : any_axis(random, x), 1e-2F,
                                  random.chance()};
    return ulna::apply(normalize, {x, factor(), factor()});
  });
}

}  // namespace
}  // namespace ulna::test
