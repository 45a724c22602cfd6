#include "lowering/generator.hpp"

#include <random>

#include "base/error.hpp"
#include "builder/builder.hpp"

namespace ulna {

int Generator::add_to(Program& program, std::optional<uint32_t> seed) {
  const uint64_t high = seed ? *seed : std::random_device()();
  // The low half counts the draws.
  program.generators.push_back(static_cast<int64_t>(high << 32));
  return static_cast<int>(program.generators.size()) - 1;
}

Value Generator::draw(op::Distribution distribution, const Shape& shape) const {
  return apply(op::Random{distribution, shape}, {lowering_.next_key(index_)});
}

// A sample is the first class whose cumulative probability is above a uniform draw.
Value Generator::draw_classes(Value logits, int64_t count, DataType dtype) const {
  require(logits.rank() == 2, "the input {} must be a matrix", logits.type());
  const Value chances = softmax(cast(logits, DataType::float32), 1);
  const Value bounds = apply(op::Scan{op::ReduceKind::sum, 2}, {unsqueeze(chances, {1})});
  const Value draws = draw(op::Distribution::uniform, {logits.dim(0), count, 1}) *
                      slice(bounds, 2, logits.dim(1) - 1, 1);
  const Value passed = cast(binary(op::BinaryKind::less_equal, bounds, draws), dtype);
  return reduce(op::ReduceKind::sum, passed, {2}, false);
}

}  // namespace ulna
