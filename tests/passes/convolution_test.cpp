#include "ops/fft.hpp"
#include "ops/integer.hpp"
#include "passes/net.hpp"
#include "passes/rewriting/matching.hpp"

namespace ulna::test {
namespace {

Values any_conv_transpose(Net& net) {
  Random& random = net.random;
  net.odd_elements = 2;
  const int rank = static_cast<int>(random.pick({1, 1, 2, 2, 2, 2, 3}));
  op::ConvTranspose op{op::Window::of_size(filled(rank, 1)), random.integer(1, 3)};
  Shape input{random.integer(1, 2)};
  for (int axis = 0; axis < rank; ++axis) {
    input.push_back(random.integer(5, 7));
    op.window.size[axis] = random.integer(1, 5);
    op.window.strides[axis] = random.integer(1, 4);
    op.window.dilations[axis] = random.pick({1, 1, 2, 3});
    op.window.pad_before[axis] = random.integer(0, 2);
    op.window.pad_after[axis] = random.integer(-2, 2);
  }
  const int64_t depth = random.integer(1, 3);
  const int64_t channels = op.groups * random.integer(1, 3);
  input.push_back(op.groups * depth);
  const Shape weights = concatenate(concatenate({channels}, op.window.size), {depth});
  return {apply(op, {net.input(input), net.constant(weights),
                     random.chance() ? net.constant({channels}) : Value()})};
}

TEST(ConvTransposes, BecomeConvolutionsWithTheSameResult) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    EXPECT_THAT(rewritten(any_conv_transpose, split_conv_transposes, seed),
                testing::Not(testing::HasSubstr("ConvTranspose")));
  }
}

Value any_convolution(Net& net, int rank, bool has_constant_weights, DataType dtype) {
  Random& random = net.random;
  net.odd_elements = has_constant_weights ? 2 : 0;
  const bool is_float = dtype == DataType::float32;
  op::Conv conv{op::Window::of_size(filled(rank, 1)),
                is_float || has_constant_weights ? random.integer(1, 3) : 1};
  Shape input{random.integer(1, 2)};
  for (int axis = 0; axis < rank; ++axis) {
    input.push_back(random.integer(5, 7));
    conv.window.size[axis] = random.integer(1, 3);
    conv.window.strides[axis] = random.integer(1, 3);
    conv.window.dilations[axis] = random.integer(1, 2);
    conv.window.pad_before[axis] = random.integer(0, 2);
    conv.window.pad_after[axis] = random.integer(0, 2);
  }
  const int64_t depth = random.integer(1, 3);
  const int64_t channels = conv.groups * random.integer(1, 3);
  const Value x = net.input(concatenate(input, {conv.groups * depth}), dtype);
  const Shape shape = concatenate(concatenate({channels}, conv.window.size), {depth});
  const Value weights = has_constant_weights
                            ? net.graph.add_constant(Constant(random.tensor({dtype, shape})))
                            : net.input(shape, dtype);
  if (is_float) {
    return apply(conv,
                 {x, weights, random.chance() ? net.constant({channels}) : net.input({channels})});
  }
  const auto integers = [&](const Shape& of) { return net.constant(of, 0, 99, DataType::int32); };
  return apply(op::IntegerConv{conv},
               {x, weights, integers({}), integers({channels}), integers({channels})});
}

/// Two spatial axes at most, constants after the input, and no depth multiplier.
void expect_common_convolutions(const Graph& graph) {
  for (const Node* node : graph.nodes) {
    if (const op::Conv* conv = as_conv(*node)) {
      EXPECT_LE(conv->window.rank(), 2);
      EXPECT_TRUE(node->input(1).constant() && (!node->input(2) || node->input(2).constant()));
      const bool is_depthwise = conv->groups > 1 && conv->groups == node->input(0).dim(-1);
      EXPECT_TRUE(!is_depthwise || conv->groups == node->output().dim(-1));
    }
  }
}

TEST(RareConvolutions, BecomeCommonOpsWithTheSameResult) {
  const auto any = [](Net& net) {
    const DataType dtype = net.random.pick({DataType::float32, DataType::int8, DataType::uint8});
    const int rank = net.random.pick({1, 2, 3});
    return Values{any_convolution(net, rank, net.random.chance(), dtype)};
  };
  const auto rewrite = [](Graph& graph) {
    rewrite_rare_convolutions(graph);
    expect_common_convolutions(graph);
  };
  for (unsigned seed = 0; seed < 300; ++seed) {
    rewritten(any, rewrite, seed);
  }
}

TEST(RareConvolutions, DropTapsThatNeverMeetTheImage) {
  for (const int64_t dilation : {5, 6, 7, 20}) {
    const auto atrous = [&](Net& net) {
      op::Conv conv{op::Window::of_size({3, 3})};
      conv.window.dilations = {dilation, dilation};
      conv.window.pad_to_same({6, 8});
      return Values{apply(conv, {net.input({1, 6, 8, 2}), net.constant({3, 3, 3, 2})})};
    };
    const auto rewrite = [&](Graph& graph) {
      rewrite_rare_convolutions(graph);
      EXPECT_EQ(as_conv(*graph.nodes.at(0))->window.size,
                Dims({dilation < 6 ? 3 : 1, dilation < 8 ? 3 : 1}));
    };
    rewritten(atrous, rewrite, 0);
  }
}

TEST(RareConvolutions, KeepTapsThatAStrideHoldsInsideTheImage) {
  for (int64_t length = 1; length <= 6; ++length) {
    const auto strided = [&](Net& net) {
      const op::Window window{
          .size = {3}, .strides = {2}, .dilations = {3}, .pad_before = {3}, .pad_after = {3}};
      return Values{apply(op::Conv{window}, {net.input({1, length, 2}), net.constant({3, 3, 2})})};
    };
    EXPECT_EQ(rewritten(strided, rewrite_rare_convolutions, 0), "Conv");
  }
}

TEST(FourierTransforms, BecomeProductsWithTheSameResult) {
  unsigned seed = 0;
  for (const int64_t length : {1, 20, 97, 400, 512}) {
    for (int form = 0; form < 8; ++form) {
      const auto transform = [&](Net& net) {
        Shape shape{length, length, 1 + form % 2};
        const op::Fft fft{form / 2 % 2, form >= 4};
        shape[1 - fft.axis] = 1024 / length + 1;
        return Values{apply(fft, {net.input(shape)})};
      };
      EXPECT_THAT(simplified(transform, ++seed), testing::Not(testing::HasSubstr("Fft")));
    }
  }
}

}  // namespace
}  // namespace ulna::test
