#include <cmath>

#include "ops/normalize.hpp"
#include "passes/net.hpp"

namespace ulna::test {
namespace {

using op::UnaryKind;

TEST(Activations, AreRecognizedInAnyOrder) {
  const auto erf_gate = [](Value x) { return unary(UnaryKind::erf, x / std::sqrt(2)) + 1; };
  const auto tanh_gate = [](Value inner) { return unary(UnaryKind::tanh, inner) + 1; };
  EXPECT_EQ(ops_for([&](Value x) { return x * erf_gate(x) * 0.5; }), "gelu");
  EXPECT_EQ(ops_for([&](Value x) { return x * 0.5 * erf_gate(x); }), "gelu");
  EXPECT_EQ(ops_for([&](Value x) { return erf_gate(x) * 0.5 * x; }), "gelu");
  EXPECT_EQ(ops_for([&](Value x) {
              return x * 0.5 * tanh_gate((x + power(x, 3) * 0.044715) * 0.7978845608);
            }),
            "gelu_tanh");
  EXPECT_EQ(ops_for([&](Value x) {
              return x * 0.5 * tanh_gate(x * 0.7978845608 * (x * 0.044715 * x + 1));
            }),
            "gelu_tanh");
  EXPECT_EQ(ops_for([](Value x) { return unary(UnaryKind::sigmoid, x) * x; }), "silu");
  EXPECT_EQ(ops_for([](Value x) { return x * clamp(x + 3, 0, 6) / 6; }), "hard_swish");
  EXPECT_EQ(ops_for([](Value x) { return x * (clamp(x + 3, 0, 6) * 0.166667); }), "hard_swish");
  EXPECT_EQ(ops_for([](Value x) { return clamp(x * 4 + 0.5, 0, 1); }), "hard_sigmoid");
}

TEST(Activations, AreNotConfusedWithLookalikes) {
  EXPECT_EQ(ops_for([](Value x) { return x * (unary(UnaryKind::erf, x) + 1); }),
            "erf add multiply");
  EXPECT_EQ(ops_for([](Value x) { return x * unary(UnaryKind::sigmoid, x * 1.702); }),
            "multiply sigmoid multiply");
  EXPECT_EQ(ops_for([](Value x) { return x * clamp(x + 2, 0, 6); }), "add clamp multiply");
}

TEST(Normalization, IsRecognizedInEachExportersForm) {
  EXPECT_EQ(ops_for({2, 3, 8},
                    [](Net& net, Value x) {
                      const Value variance = mean(power(x - mean(x), 2));
                      x = (x - mean(x)) / unary(UnaryKind::sqrt, variance + 1e-2);
                      return x * net.constant({8}) + net.constant({8});
                    }),
            "Normalize");
  EXPECT_EQ(ops_for({2, 3, 8},
                    [](Net& net, Value x) {
                      const Value variance = mean(power(x - mean(x), 2));
                      const Value m = unary(UnaryKind::rsqrt, variance + 1e-2) * net.constant({8});
                      return x * m + (net.constant({8}) - mean(x) * m);
                    }),
            "Normalize");
  EXPECT_EQ(ops_for([](Value x) {
              return x * (scalar_like(x, 1) / unary(UnaryKind::sqrt, mean(x * x) + 1e-2));
            }),
            "Normalize");
  EXPECT_EQ(ops_for([](Value x) {
              return x * power(mean(x * x, {0, 1}) + 1e-2, -0.5);
            }),
            "Reshape Normalize Reshape");
}

TEST(Normalization, OfInstancesStaysChannelsLast) {
  const std::string ops = ops_for({2, 3, 4, 5}, [](Net& net, Value x) {
    x = apply(op::Normalize{2, 1e-3F}, {reshape(net.onnx_conv(x, 4), {2, 4, 20})});
    return net.onnx_conv(reshape(x, {2, 4, 4, 5}) * net.constant({4, 1, 1}), 2);
  });
  EXPECT_EQ(ops, "StridedCopy Conv Reshape Normalize Reshape Conv StridedCopy");
}

TEST(Normalization, CentresOnlyAlongItsOwnAxis) {
  EXPECT_EQ(ops_for([](Value x) {
              const Value terms = x - mean(x, {1});
              return terms / unary(UnaryKind::sqrt, mean(terms * terms) + 1e-2);
            }),
            "Reduce subtract Normalize");
}

/// Attention over inputs of a shape, with the scores adjusted by a function.
std::string attention(const Shape& shape, const std::function<Value(Net&, Value)>& adjust,
                      bool guarded = false) {
  return simplified([&](Net& net) {
    const Value q = net.input(shape) * 0.7;
    const Value k = move_axis(net.input(shape), -1, -2) * 0.7;
    Value weights = softmax(adjust(net, matmul(q, k)), -1);
    if (guarded) {
      weights = select(unary(UnaryKind::is_nan, weights), scalar_like(weights, 0), weights);
    }
    return Values{matmul(weights, net.input(shape))};
  });
}

/// Masks random columns, and whole rows.
Value masked(Net& net, Value scores, double fill) {
  const Value kept = less(net.constant({6, 1}, -2, 2), net.input({6, 6}));
  return select(kept, scores, scalar_like(scores, fill));
}

TEST(Attention, IsRecognizedWithScalesAndMasks) {
  const auto additive = [](Net& net, Value scores) { return net.input({1, 6}) + scores / 3; };
  EXPECT_EQ(attention({2, 3, 6, 4}, additive), "Attention");
  EXPECT_EQ(attention({3, 6, 4}, additive), "Reshape Reshape Reshape Attention Reshape");
  EXPECT_EQ(attention({2, 3, 6, 4}, [](Net& net, Value s) { return masked(net, s, -3.4e38); }),
            "less Attention");
  EXPECT_EQ(attention(
                {2, 3, 6, 4}, [](Net& net, Value s) { return masked(net, s, -HUGE_VAL); }, true),
            "less Attention");
}

TEST(Attention, IsRecognizedWhereTheMaskIsAddedInAnotherShape) {
  const auto per_batch = [](Net& net, Value scores) {
    return reshape(reshape(scores, {2, 3, 6, 6}) + net.constant({2, 1, 1, 6}), scores.shape());
  };
  EXPECT_EQ(attention({6, 6, 4}, per_batch), "Reshape Reshape Reshape Attention Reshape");
}

TEST(Attention, ReadsGroupedHeadsWithoutRepeatingThem) {
  const std::string ops = simplified([](Net& net) {
    const auto repeated = [&] {
      const Value heads = unsqueeze(net.input({2, 2, 5, 4}), {2});
      return reshape(broadcast_to(heads, {2, 2, 3, 5, 4}), {2, 6, 5, 4});
    };
    const Value scores = matmul(net.input({2, 6, 3, 4}), move_axis(repeated(), -1, -2));
    return Values{matmul(softmax(scores, -1), repeated())};
  });
  EXPECT_EQ(ops, "Attention");
}

TEST(Attention, IsRecognizedWhateverTheFill) {
  EXPECT_EQ(attention({2, 3, 6, 4}, [](Net& net, Value s) { return masked(net, s, -2); }),
            "less Attention");
}

}  // namespace
}  // namespace ulna::test
