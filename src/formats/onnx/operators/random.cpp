#include <bit>

#include "builder/builder.hpp"
#include "formats/onnx/table.hpp"
#include "lowering/generator.hpp"

namespace ulna::onnx {
namespace {

using op::Distribution;

void add_generator(BoundNode& node, Program& program) {
  std::optional<uint32_t> seed;
  if (node.has("seed")) {
    seed = std::bit_cast<uint32_t>(node.real("seed"));
  }
  node.generator = Generator::add_to(program, seed);
}

Value draw(const Call& call, Distribution distribution, const Shape& shape) {
  return Generator(call.lowering, call.node.generator).draw(distribution, shape);
}

Value noise(const Call& call, Distribution distribution, const TensorType& like) {
  const BoundNode& node = call.node;
  const bool is_normal = distribution == Distribution::normal;
  const float offset = node.real(is_normal ? "mean" : "low", 0);
  const float spread = is_normal ? node.real("scale", 1) : node.real("high", 1) - offset;
  return cast(draw(call, distribution, like.shape) * spread + offset,
              node.dtype("dtype", like.dtype));
}

template <Distribution distribution>
Value lower_random(const Call& call) {
  return noise(call, distribution, {DataType::float32, call.node.dims("shape", {})});
}

template <Distribution distribution>
Value lower_random_like(const Call& call) {
  return noise(call, distribution, call.input(0).type());
}

Value lower_bernoulli(const Call& call) {
  const Value chances = call.input(0);
  const Value draws = draw(call, Distribution::uniform, chances.shape());
  return cast(less(draws, cast(chances, DataType::float32)),
              call.node.dtype("dtype", chances.dtype()));
}

Value lower_multinomial(const Call& call) {
  return Generator(call.lowering, call.node.generator)
      .draw_classes(call.input(0), call.node.integer("sample_size", 1),
                    call.node.dtype("dtype", DataType::int32));
}

constexpr std::string_view random_limits = "With a seed, runs that come one at a time repeat.";

constexpr Operator random_table[] = {
    {"Bernoulli", lower_bernoulli, "dtype seed", random_limits, 1, add_generator},
    {"Multinomial", lower_multinomial, "dtype=6|7 sample_size seed", random_limits, 1,
     add_generator},
    {"RandomNormal", lower_random<Distribution::normal>, "dtype mean scale seed shape",
     random_limits, 1, add_generator},
    {"RandomNormalLike", lower_random_like<Distribution::normal>, "dtype mean scale seed",
     random_limits, 1, add_generator},
    {"RandomUniform", lower_random<Distribution::uniform>, "dtype high low seed shape",
     random_limits, 1, add_generator},
    {"RandomUniformLike", lower_random_like<Distribution::uniform>, "dtype high low seed",
     random_limits, 1, add_generator},
};

}  // namespace

Operators random_operators() { return random_table; }

}  // namespace ulna::onnx
