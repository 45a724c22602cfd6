// Random graphs must give the same results with each pass on and off.

#include <cmath>

#include "builder/resize.hpp"
#include "ops/conv.hpp"
#include "ops/normalize.hpp"
#include "passes/net.hpp"

namespace ulna::test {
namespace {

using op::ReduceKind;
using op::UnaryKind;

class RandomGraph {
 public:
  explicit RandomGraph(Net& net) : net_(net), random_(net.random) {}

  /// Any value may be read again later, or be an output.
  Values grow(int steps, Value (RandomGraph::*step)(Value)) {
    Shape shape;
    for (int64_t rank = random_.integer(3, 5); rank > 0; --rank) {
      shape.push_back(random_.pick({1, 2, 3, 4, 4}));
    }
    values_ = {net_.input(shape)};
    Values outputs;
    for (int i = 0; i < steps; ++i) {
      const Value y = (this->*step)(random_.chance(0.85) ? values_.back() : any_value());
      if (y.count() <= 1500) {
        values_.push_back(y);
      }
      if (random_.chance(0.1)) {
        outputs.push_back(y);
      }
    }
    outputs.push_back(values_.back());
    return outputs;
  }

  Value move(Value x) {
    const int axis = any_axis(x);
    const int64_t size = x.dim(axis);
    switch (random_.integer(0, 8)) {
      case 0:
      case 1:
      case 2:
        return move_axis(x, axis, any_axis(x));
      case 3: {
        const int64_t step = random_.pick({1, 1, 2});
        const int64_t start = random_.chance() ? 0 : size / 2;
        return slice(x, axis, start, random_.integer(1, (size - 1 - start) / step + 1), step);
      }
      case 4:
        return size == 1 ? tile(x, filled(x.rank(), 2)) : reverse(x, axis);
      default:
        return reshape(x, any_shape(x.count()));
    }
  }

  Value any_layer(Value x) {
    switch (random_.integer(0, 7)) {
      case 0:
        return move(x);
      case 1:
        return net_.onnx_conv(x, random_.integer(1, 4));
      case 2:
        return random_.chance() ? net_.onnx_conv(padded(x), x.dim(1))
                                : net_.onnx_pool(padded(x), any_pool());
      case 3:
        return along_an_axis(x);
      case 4:
        return activation(x);
      default:
        return arithmetic(x);
    }
  }

  /// Also the layers whose rewrites could spread a NaN.
  Value any_layer_or_fusion(Value x) {
    switch (random_.integer(0, 5)) {
      case 0:
        return attention(x);
      case 1:
        return conv_transpose(x);
      default:
        return any_layer(x);
    }
  }

  /// Scales, biases and selecting masks in any order, with rows that are masked whole.
  Value attention(Value x) {
    const Value q = x.rank() > 4 ? reshape(x, {-1, x.dim(-2), x.dim(-1)}) : x;
    Shape shape = q.shape();
    shape[q.rank() - 2] = random_.integer(1, 5);
    Value scores = matmul(q, move_axis(net_.input(shape), -1, -2));
    for (int64_t left = random_.integer(0, 4); left > 0; --left) {
      const Shape mask{random_.chance() ? scores.dim(-2) : 1,
                       random_.chance(0.8) ? scores.dim(-1) : 1};
      const Value fill = scalar_like(x, random_.pick({-HUGE_VAL, -HUGE_VAL, -1e30, -3.0}));
      const Value kept = less(net_.input(mask), scalar_like(x, 0.2));
      scores = random_.pick({scores * 0.5, scores + net_.input(mask), select(kept, scores, fill),
                             select(kept, fill, scores)});
    }
    Value weights = softmax(scores, -1);
    if (random_.chance()) {
      weights = select(unary(UnaryKind::is_nan, weights), scalar_like(x, 0), weights);
    }
    return matmul(weights, net_.input(shape));
  }

 private:
  Value conv_transpose(Value x) {
    const Value rows = reshape(x, {-1, x.dim(-2), x.dim(-1)});
    op::Window window = op::Window::of_size({random_.integer(1, 4)});
    window.strides = {random_.integer(1, 3)};
    window.dilations = {random_.integer(1, 2)};
    return apply(op::ConvTranspose{window}, {rows, net_.constant({2, window.size[0], x.dim(-1)})});
  }

  int any_axis(Value x) { return static_cast<int>(random_.integer(0, x.rank() - 1)); }

  Value any_value() { return values_[random_.integer(0, std::ssize(values_) - 1)]; }

  op::PoolKind any_pool() { return static_cast<op::PoolKind>(random_.integer(0, 2)); }

  Shape any_shape(int64_t count) {
    Shape shape = filled(static_cast<int>(random_.integer(3, 5)), 1);
    for (int64_t factor = 2; count > 1; ++factor) {
      for (; count % factor == 0; count /= factor) {
        shape[static_cast<int>(random_.integer(0, shape.rank() - 1))] *= factor;
      }
    }
    return shape;
  }

  /// An earlier value of the same shape, or a new one that broadcasts.
  Value partner(Value x) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      const Value other = any_value();
      if (other != x && other.shape() == x.shape()) {
        return other;
      }
    }
    Shape shape = filled(x.rank(), 1);
    const int axis = random_.chance() ? 1 : any_axis(x);
    shape[axis] = x.dim(axis);
    shape = subrange(shape, any_axis(x), x.rank());
    return random_.chance(0.8) ? net_.constant(shape) : net_.input(shape);
  }

  Value padded(Value x) {
    Dims amounts = filled(x.rank(), 0);
    amounts[any_axis(x)] = 1;
    return pad(x, amounts, amounts, random_.pick({op::PadMode::constant, op::PadMode::edge}));
  }

  Value arithmetic(Value x) {
    const Value other = partner(x);
    switch (random_.integer(0, 5)) {
      case 0:
        return x + other;
      case 1:
        return other * x;
      case 2:
        return random_.chance() ? x - other : other - x;
      case 3:
        return maximum(x, other);
      case 4:
        return select(less(net_.constant({x.dim(-1)}), scalar_like(x, 0)), x, other);
      default:
        return random_.chance() ? matmul(x, net_.constant({x.dim(-1), 3})) : classified(x);
    }
  }

  Value classified(Value x) {
    const Value flat = reshape(x, {x.dim(0), -1});
    return reshape(linear(flat, net_.constant({4, flat.dim(1)}, -0.3, 0.3)), {-1, 1, 4});
  }

  Value activation(Value x) {
    switch (random_.integer(0, 3)) {
      case 0:
        return relu(x);
      case 1:
        return clamp(x, -0.3F, 0.6F);
      case 2:
        return x * remembered(unary(UnaryKind::sigmoid, x));
      default:
        return remembered(x * remembered(clamp(remembered(x + 3), 0, 6))) / 6;
    }
  }

  Value along_an_axis(Value x) {
    const int axis = any_axis(x);
    switch (random_.integer(0, 5)) {
      case 0:
        return concat({x, -x}, axis);
      case 1:
        return softmax(x, axis);
      case 2:
        return reduce(random_.pick({ReduceKind::mean, ReduceKind::max}), x, {axis}, true);
      case 3:
        return resize(x, axis, {0, 0.4, 1.2},
                      {random_.pick({Interpolation::nearest, Interpolation::linear})});
      case 4:
        return apply(op::Scan{ReduceKind::sum, axis}, {x});
      default: {
        const Value terms = remembered(x - reduce(ReduceKind::mean, x, {axis}, true));
        const Value variance = remembered(reduce(ReduceKind::mean, terms * terms, {axis}, true));
        return terms / unary(UnaryKind::sqrt, variance + 0.1);
      }
    }
  }

  Value remembered(Value x) {
    values_.push_back(x);
    return x;
  }

  Net& net_;
  Random& random_;
  Values values_;
};

Values any_graph(Net& net) { return RandomGraph(net).grow(14, &RandomGraph::any_layer); }

/// Short, or a NaN would reach everything.
Values any_graph_with_odd_inputs(Net& net) {
  net.odd_elements = 2;
  return RandomGraph(net).grow(4, &RandomGraph::any_layer_or_fusion);
}

void expect_agreement_with_each_pass_alone_and_left_out(const Recipe& recipe) {
  for (const Pass& chosen : passes()) {
    SCOPED_TRACE(chosen.name);
    const auto all_others = [&](Graph& graph) {
      for (const Pass& pass : passes()) {
        if (&pass != &chosen) {
          pass.run(graph);
        }
      }
    };
    for (unsigned seed = 0; seed < 100 && !testing::Test::HasFailure(); ++seed) {
      rewritten(recipe, chosen.run, seed);
      rewritten(recipe, all_others, seed);
    }
  }
}

TEST(RandomGraphs, AgreeWithAllPasses) {
  for (unsigned seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    simplified(any_graph, seed);
  }
}

TEST(RandomGraphs, AgreeWithEachPassAloneAndLeftOut) {
  expect_agreement_with_each_pass_alone_and_left_out(any_graph);
}

TEST(RandomGraphs, WithNanAndInfinitiesAgreeWithAllPasses) {
  for (unsigned seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    simplified(any_graph_with_odd_inputs, seed);
  }
}

TEST(RandomGraphs, WithNanAndInfinitiesAgreeWithEachPassAloneAndLeftOut) {
  expect_agreement_with_each_pass_alone_and_left_out(any_graph_with_odd_inputs);
}

TEST(RandomGraphs, OfAttentionAreFusedAndAgree) {
  const auto recipe = [](Net& net) {
    net.odd_elements = 1;
    return Values{RandomGraph(net).attention(net.input({2, 2, 4, 3}))};
  };
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    EXPECT_THAT(simplified(recipe, seed), testing::HasSubstr("Attention"));
  }
}

TEST(RandomGraphs, OfCopiesAgree) {
  for (unsigned seed = 0; seed < 5000 && !HasFailure(); ++seed) {
    simplified([](Net& net) { return RandomGraph(net).grow(7, &RandomGraph::move); }, seed);
  }
}

/// Rules that look at the last axis or two must mind scalars, vectors and empty tensors.
TEST(RandomGraphs, OfLowRankAgree) {
  const auto recipe = [](Net& net) {
    Random& random = net.random;
    const int64_t count = random.pick({0, 1, 1, 1, 3});
    Value x = net.input({count});
    for (int step = 0; step < 8; ++step) {
      const Shape ones = filled(static_cast<int>(random.integer(0, 2)), 1);
      x = reshape(x, count == 1 ? ones : concatenate(ones, {count}));
      const Value other = net.constant(random.chance() ? Shape{} : x.shape());
      switch (random.integer(0, 5)) {
        case 0:
          x = x.rank() > 0 ? matmul(x, net.constant({count, count})) : -x;
          break;
        case 1:
          x = x.rank() > 0 ? softmax(x, -1) : relu(x);
          break;
        case 2:
          x = concat({reshape(x, {count}), net.input({0})}, 0);
          break;
        default:
          x = random.chance() ? x * other : other + x;
      }
    }
    return Values{x};
  };
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    simplified(recipe, seed);
  }
}

/// Each layer between a Dequantize and a Quantize, with copies and a clamp on either side.
TEST(RandomGraphs, OfOneQuantizedLayerAreWithinOneStep) {
  const auto recipe = [](Net& net) {
    RandomGraph layers(net);
    const Shape shape = layers.grow(0, nullptr)[0].shape();
    const DataType dtype = net.random.pick({DataType::int8, DataType::uint8, DataType::int16});
    const double step = dtype == DataType::int16 ? 1e-4 : 1e-2;
    Value x = net.dequantized(net.input(shape, dtype), step, 9);
    x = layers.move(layers.any_layer(layers.move(x)));
    x = net.random.chance() ? relu(x) : x;
    return Values{net.quantized(x, step * net.random.pick({1.0, 1.7}), 9, dtype)};
  };
  for (unsigned seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    simplified(recipe, seed);
  }
}

}  // namespace
}  // namespace ulna::test
