#include "ops/conv.hpp"
#include "passes/net.hpp"

namespace ulna::test {
namespace {

Values any_conv_transpose(Net& net) {
  Random& random = net.random;
  const int rank = static_cast<int>(random.integer(1, 2));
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

}  // namespace
}  // namespace ulna::test
