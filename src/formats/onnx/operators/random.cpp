#include <bit>
#include <random>

#include "core/error.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"
#include "ops/random.hpp"

namespace ulna::onnx {
namespace {

using op::Distribution;

/// Gives the node a key as state. With a `seed`, each session makes the same series of draws.
void add_key(BoundNode& node, Program& program) {
  const uint64_t seed =
      node.has("seed") ? std::bit_cast<uint32_t>(node.real("seed")) : std::random_device()();
  Tensor key(DataType::int64, {});
  // The low half counts the draws.
  key.values<int64_t>()[0] = static_cast<int64_t>(seed << 32);
  node.state = static_cast<int>(program.states.size());
  program.states.emplace_back(key);
}

Value draw(const Call& call, Distribution distribution, const Shape& shape) {
  const Value key = call.lowering.read_state(call.node.state);
  call.lowering.write_state(call.node.state, key + 1);
  return apply(op::Random{distribution, shape}, {key});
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

/// A sample is the first class whose cumulative probability is above a uniform draw.
Value lower_multinomial(const Call& call) {
  const Value logits = cast(call.input(0), DataType::float32);
  require(logits.rank() == 2, "the input {} must be a matrix", logits.type());
  const Value bounds =
      apply(op::Scan{op::ReduceKind::sum, 2}, {unsqueeze(softmax(logits, 1), {1})});
  const Shape shape{logits.dim(0), call.node.integer("sample_size", 1), 1};
  const Value draws =
      draw(call, Distribution::uniform, shape) * slice(bounds, 2, logits.dim(1) - 1, 1);
  const Value passed = cast(at_most(bounds, draws), call.node.dtype("dtype", DataType::int32));
  return reduce(op::ReduceKind::sum, passed, {2}, false);
}

constexpr std::string_view random_limits = "The generator is session state, so runs take turns.";

constexpr Operator random_table[] = {
    {"Bernoulli", lower_bernoulli, "dtype seed", random_limits, 1, add_key},
    {"Multinomial", lower_multinomial, "dtype=6|7 sample_size seed", random_limits, 1, add_key},
    {"RandomNormal", lower_random<Distribution::normal>, "dtype mean scale seed shape",
     random_limits, 1, add_key},
    {"RandomNormalLike", lower_random_like<Distribution::normal>, "dtype mean scale seed",
     random_limits, 1, add_key},
    {"RandomUniform", lower_random<Distribution::uniform>, "dtype high low seed shape",
     random_limits, 1, add_key},
    {"RandomUniformLike", lower_random_like<Distribution::uniform>, "dtype high low seed",
     random_limits, 1, add_key},
};

}  // namespace

Operators random_operators() { return random_table; }

}  // namespace ulna::onnx
