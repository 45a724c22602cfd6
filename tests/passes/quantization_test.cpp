#include "builder/composites.hpp"
#include "builder/resize.hpp"
#include "ops/integer.hpp"
#include "passes/net.hpp"

namespace ulna::test {
namespace {

using op::PoolKind;
using op::ReduceKind;
using op::UnaryKind;

constexpr DataType int8 = DataType::int8;
constexpr DataType uint8 = DataType::uint8;
constexpr DataType int16 = DataType::int16;

/// A step and zero point with which a type spans about -2 to 2.
double step_of(DataType dtype) { return dtype == int16 ? 6e-5 : 0.016; }
int zero_of(Net& net, DataType dtype) {
  if (dtype == int16) {
    return 0;
  }
  return static_cast<int>(net.random.integer(-20, 20)) + (dtype == uint8 ? 128 : 0);
}

Value real_input(Net& net, const Shape& shape, DataType dtype = int8) {
  const double scale = step_of(dtype) * net.random.real(0.5, 1);
  return net.dequantized(net.input(shape, dtype), scale, zero_of(net, dtype));
}

Value stored(Net& net, Value x, DataType dtype = int8) {
  return net.quantized(x, step_of(dtype) * net.random.real(1, 2), zero_of(net, dtype), dtype);
}

/// With scales up to 100 times apart along an axis.
Value real_weights(Net& net, const Shape& shape, int axis, DataType dtype = int8) {
  const Value weights = net.graph.add_constant(Constant(net.random.tensor({dtype, shape})));
  const double middle = dtype == uint8 ? 128 : 0;
  return dequantize(weights, net.constant({shape[axis]}, 4e-5, 4e-3),
                    net.constant({shape[axis]}, middle - 5, middle + 5, dtype), axis);
}

using Layer = std::function<Value(Net&, Value)>;

/// Expects a layer between a Dequantize and a Quantize to become these ops, for many encodings.
void expect_ops(const std::string& ops, const Layer& layer,
                std::initializer_list<DataType> dtypes = {int8, uint8, int16}) {
  for (const DataType dtype : dtypes) {
    for (unsigned seed = 0; seed < 5; ++seed) {
      const auto recipe = [&](Net& net) {
        return Values{stored(net, layer(net, real_input(net, {2, 4, 5, 6}, dtype)), dtype)};
      };
      EXPECT_EQ(simplified(recipe, seed), ops) << to_string(dtype);
    }
  }
}

Value conv(Value x, Value weights, Value bias = {}, int64_t groups = 1) {
  const op::Conv op{op::Window::of_size(op::spatial_dims(weights.shape())), groups};
  return apply(op, {x, weights, bias});
}

TEST(Quantization, FoldsConvolutions) {
  expect_ops("IntegerConv", [](Net& net, Value x) {
    const Value bias = net.dequantized(net.constant({7}, -900, 900, DataType::int32), 1e-3, 0);
    return clamp(conv(x, real_weights(net, {7, 2, 2, 6}, 0, uint8), bias), 0, 0.7);
  });
  expect_ops("IntegerConv", [](Net& net, Value x) {
    const Value weights = transpose(real_weights(net, {1, 2, 2, 6}, 3), {3, 1, 2, 0});
    return conv(pad(x, {0, 1, 1, 0}, {0, 0, 1, 0}), weights, net.constant({6}), 6);
  });
}

TEST(Quantization, FoldsAChannelsFirstConvolutionWithBatchNormalization) {
  expect_ops("StridedCopy IntegerConv StridedCopy", [](Net& net, Value x) {
    const Value weights =
        net.dequantized(net.quantized(net.constant({3, 4, 2, 2}), 0.01, 0), 0.002, 0);
    x = channels_first(conv(channels_last(x), channels_last(weights)));
    return relu(x * net.constant({3, 1, 1}) + net.constant({3, 1, 1}));
  });
}

TEST(Quantization, KeepsABiasWhoseScaleIsTheProductOfTheOthers) {
  Net net(0);
  const std::vector<int64_t> sums{2'000'000'001, -1'234'567'891};
  const Value x = net.dequantized(net.input({1, 3}, int8), 0.013, 0);
  const Value weights = net.dequantized(net.constant({2, 3}, -9, 9, int8), 0.007, 0);
  const Value bias = integer_constant(net.graph, {DataType::int32, {2}}, sums);
  const Value y = linear(x, weights, net.dequantized(bias, 0.013F * 0.007F, 0));
  net.graph.outputs = {net.quantized(y, 1, 0)};
  simplify(net.graph);
  EXPECT_EQ(net.graph.nodes.at(0)->input(op::integer_operand::bias).constant().integers(), sums);
}

TEST(Quantization, LeavesABiasThatWholeStepsCannotHold) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value x = net.dequantized(net.input({9, 1}, int8), 1, 0);
              const Value weights = net.dequantized(full(net.graph, {int8, {1, 1}}, 0), 1, 0);
              return Values{net.quantized(matmul(x, weights) + 0.4, 0.01, 0)};
            }),
            "IntegerMatMul Cast multiply add Quantize");
}

TEST(Quantization, LeavesSumsThatMightOutgrowInt32) {
  const auto ops = [](DataType dtype, int zero, int64_t depth, double bias) {
    return simplified([=](Net& net) {
      const Value x = net.dequantized(net.input({2, depth}, dtype), 1e-3, zero);
      const Value weights = net.dequantized(full(net.graph, {int8, {1, depth}}, 100), 1e-3, 0);
      const Value offset = net.dequantized(full(net.graph, {DataType::int32, {1}}, bias), 1e-6, 0);
      return Values{net.quantized(linear(x, weights, offset), 20, 0)};
    });
  };
  EXPECT_EQ(ops(int16, 0, 655, 0), "IntegerMatMul");
  EXPECT_EQ(ops(int16, 0, 656, 0), "Dequantize MatMul Quantize");
  EXPECT_EQ(ops(int16, 7, 4, 0), "Dequantize MatMul Quantize");
  EXPECT_EQ(ops(int8, 0, 4, INT32_MAX - 1000), "IntegerMatMul Cast multiply add Quantize");
}

TEST(Quantization, LeavesWordsThatTheirZeroPointWouldWiden) {
  const auto ops = [](int zero) {
    return simplified([=](Net& net) {
      const Value weights = net.dequantized(net.constant({2, 3}, 31000, 32000, int16), 1e-5, zero);
      return Values{stored(net, linear(real_input(net, {2, 3}), weights, {}))};
    });
  };
  EXPECT_EQ(ops(0), "IntegerMatMul");
  EXPECT_EQ(ops(-2000), "Dequantize MatMul Quantize");
}

TEST(Quantization, FoldsMatrixProducts) {
  expect_ops("Reshape IntegerMatMul", [](Net& net, Value x) {
    const Value y = matmul(reshape(x, {-1, 6}), real_weights(net, {6, 3}, 1));
    return reshape(y, {8, 5, 3}) + net.constant({3});
  });
  const Layer by_input = [](Net& net, Value x) {
    return matmul(x, real_input(net, {4, 6, 3})) * 0.3;
  };
  expect_ops("IntegerMatMul", by_input, {int8, uint8});
  expect_ops("Dequantize Dequantize MatMul multiply Quantize", by_input, {int16});
}

TEST(Quantization, FoldsAProductAfterATransposeThatIsLeft) {
  expect_ops("StridedCopy IntegerConv StridedCopy IntegerMatMul", [](Net& net, Value x) {
    x = channels_first(conv(channels_last(x), real_weights(net, {3, 2, 2, 4}, 0)));
    x = net.dequantized(net.quantized(x, 0.02, 0), 0.02, 0);
    return matmul(x, real_weights(net, {5, 7}, 1));
  });
}

TEST(Quantization, SumsInIntegersWhereTheResultStaysInFloat) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value x = real_input(net, {2, 4, 5, 6}, uint8);
              return Values{relu(conv(x, real_weights(net, {7, 2, 2, 6}, 0), net.constant({7})))};
            }),
            "IntegerConv Cast multiply add clamp");
}

TEST(Quantization, FoldsTransposedConvolutions) {
  for (const int64_t groups : {1, 2}) {
    expect_ops("IntegerConv Reshape StridedCopy Reshape StridedCopy", [&](Net& net, Value x) {
      op::ConvTranspose op{op::Window::of_size({3, 3}), groups};
      op.window.strides = {2, 2};
      const Value weights = real_weights(net, {4, 3, 3, 6 / groups}, 0, uint8);
      const Value bias = net.dequantized(net.constant({4}, -900, 900, DataType::int32), 1e-3, 0);
      return relu(apply(op, {x, weights, bias}));
    });
  }
}

TEST(Quantization, LeavesWeightsWhoseScaleVariesAlongTheSum) {
  expect_ops("Dequantize MatMul Quantize", [](Net& net, Value x) {
    return matmul(x, real_weights(net, {6, 6}, 0));
  });
}

TEST(Quantization, FoldsArithmetic) {
  expect_ops("IntegerAdd", [](Net& net, Value x) { return relu(x + real_input(net, {6})); });
  expect_ops("IntegerAdd", [](Net& net, Value x) {
    return net.dequantized(net.constant({5, 1}, -99, 99, int8), 0.01, 3) - x;
  });
  expect_ops("IntegerMultiply", [](Net& net, Value x) { return x * real_input(net, {5, 6}); });
}

TEST(Quantization, FoldsPoolsAndReductions) {
  const auto pool = [](PoolKind kind) {
    return [kind](Net&, Value x) {
      const Value padded = pad(x, {0, kind == PoolKind::max ? 0 : 1, 0, 0}, {0, 0, 0, 0});
      return relu(apply(op::Pool{kind, op::Window::of_size({2, 3})}, {padded}));
    };
  };
  const auto reduction = [](ReduceKind kind) {
    return [kind](Net&, Value x) { return reduce(kind, x, {1, 2}, false); };
  };
  expect_ops("IntegerPool", pool(PoolKind::average));
  expect_ops("Pool Table", pool(PoolKind::max), {int8, uint8});
  expect_ops("IntegerReduce Reshape", reduction(ReduceKind::mean));
  expect_ops("IntegerReduce Reshape", reduction(ReduceKind::sum));
  expect_ops("Reduce Reshape Table", reduction(ReduceKind::min), {int8, uint8});
}

TEST(Quantization, FoldsResizes) {
  const std::vector<double> positions{0, 0.3, 1.5, 2.9, 3, 3};
  expect_ops("IntegerResize",
             [&](Net&, Value x) { return resize(resize(x, 2, positions, {}), 1, positions, {}); });
  expect_ops("Reshape IntegerResize Reshape",
             [&](Net&, Value x) { return resize(x, 2, positions, {}); });
}

TEST(Quantization, FoldsSoftmax) {
  expect_ops("IntegerSoftmax", [](Net&, Value x) { return softmax(x * 2.5, -1); }, {int8, uint8});
  expect_ops("StridedCopy IntegerSoftmax StridedCopy", [](Net&, Value x) { return softmax(x, 1); },
             {int8});
}

TEST(Quantization, MovesDataAsIntegers) {
  EXPECT_EQ(simplified([](Net& net) {
              Value x = net.dequantized(net.input({3, 4}, int8), 0.1, 5);
              const Value largest = arg_reduce(x, 0, true, true);
              x = pad(concat({x, x}, 0), {1, 0}, {0, 2});
              x = gather(reverse(x, 1), net.constant({3}, 0, 5, DataType::int32), 0);
              return Values{largest, net.quantized(x, 0.1, 5)};
            }),
            "ArgReduce Concat Pad StridedCopy Gather");
  expect_ops("Table Table Concat Pad",
             [](Net& net, Value x) {
               x = concat({x, real_input(net, x.shape()), net.constant(x.shape())}, 1);
               return relu(pad(x, {0, 0, 0, 1}, {0, 0, 0, 0}, {}, scalar_like(x, -0.5)));
             },
             {int8, uint8});
}

TEST(Quantization, KeepsAnEmbeddingInIntegers) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value indices = cast(net.input({7}, DataType::boolean), DataType::int32);
              return Values{gather(real_weights(net, {9, 4}, 0), indices, 0)};
            }),
            "Cast Gather Gather Gather Dequantize");
}

TEST(Quantization, MakesOneTableOfAnElementwiseChain) {
  expect_ops("Table",
             [](Net& net, Value x) {
               const Value gate = net.quantized(unary(UnaryKind::sigmoid, x), 1.0 / 256, -128);
               return x * net.dequantized(gate, 1.0 / 256, -128) + 0.1;
             },
             {int8, uint8});
}

TEST(Quantization, MakesATableForOneChannelOfSeveralWithTheirOwnScales) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value x = dequantize(net.input({3, 8}, int8), net.constant({3}, 0.01, 0.02),
                                         net.constant({3}, -5, 5, int8));
              return Values{stored(net, unary(UnaryKind::sigmoid, slice(x, 0, 1, 1)))};
            }),
            "StridedCopy Table");
}

TEST(Quantization, DropsATableThatChangesNothing) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value x = net.dequantized(net.input({64}, int8), 0.02, -128);
              return Values{net.quantized(clamp(x, 0, 6), 0.02, -128)};
            }),
            "");
}

TEST(Quantization, DoesNotRepeatAProductThatIsAlsoReadAsFloats) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value y = matmul(real_input(net, {3, 6}), real_weights(net, {6, 3}, 1));
              return Values{y, stored(net, y)};
            }),
            "IntegerMatMul Cast multiply Quantize");
}

}  // namespace
}  // namespace ulna::test
