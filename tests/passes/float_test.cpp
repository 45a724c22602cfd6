#include <cmath>

#include "builder/resize.hpp"
#include "ops/bitcast.hpp"
#include "ops/conv.hpp"
#include "passes/net.hpp"

namespace ulna::test {
namespace {

using op::PoolKind;
using op::UnaryKind;
using testing::HasSubstr;

TEST(Cleaning, DropsDeadAndRepeatedNodes) {
  EXPECT_EQ(ops_for([](Value x) {
              unary(UnaryKind::exp, x);
              return unary(UnaryKind::sin, x + 2) * unary(UnaryKind::sin, x + 2);
            }),
            "add sin multiply");
  EXPECT_EQ(ops_for([](Value x) { return (x + 2) * (x + 3); }), "add add multiply");
}

TEST(Cleaning, FoldsDequantizedWeights) {
  EXPECT_EQ(ops_for({4, 8},
                    [](Net& net, Value x) {
                      const Value stored = net.constant({8, 8}, -9, 9, DataType::int8);
                      return matmul(x, net.dequantized(stored, 0.1, 1) * 3);
                    }),
            "MatMul");
}

TEST(Cleaning, TakesAVeryDeepGraph) {
  Net net(0);
  Value x = net.input({1, 2, 3, 4});
  for (int i = 0; i < 20'000; ++i) {
    x = channels_first(unary(UnaryKind::sin, channels_last(x)));
    x = x * scalar_like(x, 1) + x;
  }
  net.graph.outputs = {x};
  simplify(net.graph);
  EXPECT_LE(net.graph.nodes.size(), 40'002);
}

TEST(Identities, SimplifyScalarOperations) {
  EXPECT_EQ(ops_for([](Value x) { return scalar_like(x, 1) * x + scalar_like(x, 0); }), "");
  EXPECT_EQ(ops_for([](Value x) { return power(x, 2); }), "multiply");
  EXPECT_EQ(ops_for([](Value x) { return power(x, 3); }), "multiply multiply");
  EXPECT_EQ(ops_for([](Value x) { return x / 8; }), "multiply");
  EXPECT_EQ(ops_for([](Value x) { return scalar_like(x, 0) - x; }), "subtract");
  EXPECT_EQ(ops_for([](Value x) { return minimum(relu(x), scalar_like(x, 0.5)); }), "clamp");
  EXPECT_EQ(ops_for([](Value x) { return clamp(clamp(x, -0.5, -0.2), 0.1, 0.3); }), "clamp");
}

TEST(Identities, KeepABroadcast) {
  EXPECT_EQ(ops_for([](Value x) {
              return x * full(x.graph(), {DataType::float32, {1, 1, 1, 1}}, 1);
            }),
            "multiply");
}

TEST(Identities, KeepAQuotientExact) {
  EXPECT_EQ(
      ops_for([](Value x) { return unary(UnaryKind::floor, unary(UnaryKind::sign, x) * 41 / 41); }),
      "sign multiply divide floor");
}

TEST(Movement, MergesCopiesAcrossReshapes) {
  EXPECT_EQ(ops_for({1, 1, 6, 5}, [](Net&, Value x) { return channels_last(x); }), "Reshape");
  EXPECT_EQ(ops_for({2, 4, 4, 6},
                    [](Net&, Value x) {
                      return transpose(reshape(channels_first(x), {2, 6, 16}), {0, 2, 1});
                    }),
            "Reshape");
  EXPECT_EQ(ops_for({2, 5, 3, 4},
                    [](Net&, Value x) {
                      const Value heads = reshape(transpose(x, {0, 2, 1, 3}), {6, 5, 4});
                      return reshape(transpose(heads, {0, 2, 1}), {2, 3, 4, 5});
                    }),
            "StridedCopy");
}

TEST(Movement, KeepsCopiesThatNoOneCopyCanDo) {
  EXPECT_EQ(ops_for({2, 3},
                    [](Net&, Value x) {
                      return transpose(reshape(transpose(x, {1, 0}), {2, 3}), {1, 0});
                    }),
            "StridedCopy Reshape StridedCopy");
}

TEST(Transposes, CancelThroughAResidualBlockWithSqueezeAndExcite) {
  for (const Shape& shape : {Shape{2, 3, 5}, Shape{2, 3, 5, 4}, Shape{1, 3, 2, 3, 2}}) {
    const Recipe block = [&](Net& net) {
      const Value x = net.input(shape);
      const Value y = relu(net.onnx_conv(x, 3));
      const Value squeezed = mean(y, subrange(all_axes(x.rank()), 2, x.rank()));
      return Values{
          net.onnx_conv(y * unary(UnaryKind::sigmoid, net.onnx_conv(squeezed, 3)) + x, 2)};
    };
    EXPECT_EQ(rewritten(block, cancel_transposes, 0),
              "StridedCopy Conv clamp Reduce Conv sigmoid multiply add Conv StridedCopy");
  }
}

TEST(Transposes, CancelThroughOpsWithAxes) {
  const std::string ops = ops_for({1, 3, 4, 5}, [](Net& net, Value x) {
    x = net.onnx_conv(x, 4);
    x = concat({relu(x), softmax(x, 1)}, 1);
    x = pad(slice(x, 1, 1, 3, 2), {0, 1, 0, 0}, {0, 0, 1, 0});
    x = resize(x, 3, {0, 0.5, 1.5}, {});
    x = resize(x, 2, {0, 0, 1, 3}, {.interpolation = Interpolation::nearest});
    return net.onnx_pool(x * net.constant({4, 1, 1}), PoolKind::max);
  });
  EXPECT_EQ(ops,
            "StridedCopy Conv clamp Softmax Concat StridedCopy Pad Resize Gather multiply Pool "
            "StridedCopy");
}

TEST(Transposes, MergeIntoAChannelShuffle) {
  const std::string ops = ops_for({2, 3, 4, 5}, [](Net& net, Value x) {
    x = reshape(relu(net.onnx_conv(x, 6)), {2, 2, 3, 4, 5});
    x = reshape(transpose(x, {0, 2, 1, 3, 4}), {2, 6, 4, 5});
    return net.onnx_conv(relu(x), 2);
  });
  EXPECT_EQ(ops, "StridedCopy Conv clamp Reshape StridedCopy Reshape clamp Conv StridedCopy");
}

TEST(Transposes, CancelThroughAShuffleThatTakesEveryOtherChannel) {
  const std::string ops = ops_for({2, 3, 4, 5}, [](Net& net, Value x) {
    x = transpose(reshape(relu(net.onnx_conv(x, 6)), {6, 2, 20}), {1, 0, 2});
    x = reshape(x, {2, 2, 3, 4, 5});
    const Value even = gather(x, scalar(net.graph, DataType::int64, 0), 0);
    const Value odd = gather(x, scalar(net.graph, DataType::int64, 1), 0);
    return net.onnx_conv(concat({even, net.onnx_conv(odd, 3)}, 1), 2);
  });
  EXPECT_EQ(ops, "StridedCopy Conv clamp StridedCopy Conv StridedCopy Concat Conv StridedCopy");
}

TEST(Transposes, LeaveNoReshapesRoundAnImageOfOnePixel) {
  const std::string ops = ops_for({2, 3, 1, 1}, [](Net& net, Value x) {
    return net.onnx_conv(relu(net.onnx_conv(x, 4) * net.constant({4, 1, 1})), 2);
  });
  EXPECT_EQ(ops, "Reshape Conv clamp Conv Reshape");
}

TEST(Transposes, StayWhereSinkingWouldMoveMore) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value x = transpose(net.input({3, 4, 5}), {1, 0, 2});
              return Values{relu(x), -x};
            }),
            "StridedCopy clamp negate");
}

TEST(Affine, FoldsBatchNormalizationAndBiases) {
  EXPECT_EQ(ops_for({1, 3, 4, 5},
                    [](Net& net, Value x) {
                      x = net.onnx_conv(x, 4) - net.constant({4, 1, 1});
                      return x / net.constant({4, 1, 1}, 1, 2) * net.constant({4, 1, 1}) + 2;
                    }),
            "StridedCopy Conv StridedCopy");
  EXPECT_EQ(ops_for({1, 3, 3, 4},
                    [](Net& net, Value x) {
                      const op::ConvTranspose op{op::Window::of_size({2, 2}), 2};
                      return apply(op, {x, net.constant({6, 2, 2, 2})}) * net.constant({6});
                    }),
            "Conv Reshape StridedCopy Reshape");
  EXPECT_EQ(ops_for({3, 4},
                    [](Net& net, Value x) {
                      x = net.constant({4}) + matmul(x, net.constant({4, 4}));
                      return linear(x * 3, net.constant({4, 4})) * net.constant({4});
                    }),
            "MatMul MatMul");
}

TEST(Affine, LeavesWhatIsNotPerChannelOrIsReadTwice) {
  EXPECT_EQ(ops_for({4, 4},
                    [](Net& net, Value x) {
                      return matmul(x, net.constant({4, 4})) * net.constant({4, 1});
                    }),
            "MatMul multiply");
  EXPECT_EQ(simplified([](Net& net) {
              const Value y = net.conv(net.input({1, 2, 2, 3}), 4);
              return Values{y, y * 2};
            }),
            "Conv multiply");
}

TEST(Affine, IsLeftWhereItWouldMakeWeightsInfinite) {
  for (const double factor : {0.0, HUGE_VAL}) {
    const auto scaled = [&](Net& net) {
      const Value y = net.conv(net.input({1, 3, 3, 4}), 2);
      const Value vector = real_constant(net.graph, {y.dtype(), {2}}, std::vector{0.5, factor});
      return Values{factor == 0 ? y / vector : y * vector};
    };
    EXPECT_EQ(simplified(scaled), factor == 0 ? "Conv divide" : "Conv multiply");
  }
}

TEST(Affine, KeepsTheLayerOfTheProduct) {
  Net net(0);
  net.graph.layer = {"conv", "Conv"};
  const Value y = net.conv(net.input({1, 2, 2, 3}), 4);
  net.graph.layer = {"norm", "BatchNormalization"};
  net.graph.outputs = {y * 2 + 1};
  simplify(net.graph);
  EXPECT_EQ(net.graph.nodes.at(0)->layer.name, "conv");
}

std::string padded_then(double fill, const std::function<Value(Net&, Value)>& reader,
                        bool after_relu = false) {
  return ops_for({1, 4, 4, 2}, [&](Net& net, Value x) {
    x = after_relu ? relu(x) : x;
    return reader(net, pad(x, {0, 1, 0, 0}, {0, 2, 1, 0}, {}, scalar_like(x, fill)));
  });
}

TEST(Padding, FoldsOnlyWhereItIsExact) {
  const auto conv = [](Net& net, Value x) { return net.conv(x, 2, 3); };
  const auto pool = [](PoolKind kind) {
    return [kind](Net&, Value x) {
      return apply(op::Pool{kind, op::Window::of_size({3, 3})}, {x});
    };
  };
  EXPECT_EQ(padded_then(0, conv), "Conv");
  EXPECT_EQ(padded_then(1, conv), "Pad Conv");
  EXPECT_EQ(padded_then(0, pool(PoolKind::average)), "Pool");
  EXPECT_EQ(padded_then(0, pool(PoolKind::max)), "Pad Pool");
  EXPECT_EQ(padded_then(0, pool(PoolKind::max), true), "clamp Pool");
  EXPECT_EQ(padded_then(-HUGE_VAL, pool(PoolKind::max)), "Pool");
}

TEST(Dilation, ReplacesSpaceToBatchAndBack) {
  const std::string ops = ops_for({2, 7, 5, 3}, [](Net& net, Value x) {
    x = reshape(pad(x, {0, 2, 3, 0}, {0, 3, 4, 0}), {2, 6, 2, 4, 3, 3});
    x = net.conv(reshape(transpose(x, {2, 4, 0, 1, 3, 5}), {12, 6, 4, 3}), 4, 3);
    x = reshape(transpose(reshape(x, {2, 3, 2, 4, 2, 4}), {2, 3, 0, 4, 1, 5}), {2, 8, 6, 4});
    return slice(slice(x, 1, 0, 7), 2, 0, 5) + net.constant({4});
  });
  EXPECT_EQ(ops, "Conv");
}

TEST(Dilation, LooksPastAnActivationAndNotAtOtherOrders) {
  const auto dealt_by = [](const Dims& order) {
    return ops_for({1, 8, 8, 3}, [&](Net& net, Value x) {
      x = reshape(transpose(reshape(x, {1, 4, 2, 4, 2, 3}), order), {4, 4, 4, 3});
      x = reshape(relu(net.conv(x, 5, 2)), {2, 2, 1, 3, 3, 5});
      return reshape(transpose(x, {2, 3, 0, 4, 1, 5}), {1, 6, 6, 5});
    });
  };
  EXPECT_EQ(dealt_by({2, 4, 0, 1, 3, 5}), "Conv clamp");
  EXPECT_THAT(dealt_by({4, 2, 0, 1, 3, 5}), HasSubstr("StridedCopy"));
}

TEST(Products, TakeUpTransposes) {
  EXPECT_EQ(ops_for([](Value x) { return matmul(x, transpose(x, {0, 2, 1})); }), "MatMul");
  EXPECT_EQ(ops_for({2, 3, 4, 5},
                    [](Net& net, Value x) {
                      const Value flat = reshape(relu(net.onnx_conv(x, 2)), {2, 40});
                      return matmul(flat, net.constant({40, 3}));
                    }),
            "StridedCopy Conv clamp Reshape MatMul");
}

TEST(Products, LoseTheReshapesRoundThem) {
  EXPECT_EQ(ops_for({2, 3, 4},
                    [](Net& net, Value x) {
                      const Value y = linear(reshape(x, {6, 4}), net.constant({5, 4}));
                      return relu(reshape(y, {2, 3, 5}));
                    }),
            "MatMul clamp");
}

TEST(Float16, IsComputedInFloat32) {
  EXPECT_EQ(
      simplified([](Net& net) {
        return Values{net.conv(relu(net.conv(net.input({1, 3, 3, 4}, DataType::float16), 4)), 2)};
      }),
      "Cast Conv clamp Conv Cast");
}

TEST(Float16, KeepsItsBitsForABitcast) {
  EXPECT_EQ(simplified([](Net& net) {
              const Value x = net.input({3, 4}, DataType::float16);
              return Values{apply(op::Bitcast{DataType::int16}, {-x})};
            }),
            "Cast negate Cast Bitcast");
}

TEST(Float16, StillRoundsWhereTheModelCasts) {
  EXPECT_EQ(
      ops_for([](Value x) { return cast(cast(x, DataType::float16), DataType::float32) - x; }),
      "Cast Cast subtract");
}

}  // namespace
}  // namespace ulna::test
