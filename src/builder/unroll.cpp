#include "builder/unroll.hpp"

#include <utility>

#include "base/error.hpp"
#include "builder/builder.hpp"

namespace ulna {
namespace {

/// Each step is a dozen nodes to plan, so a sequence cannot be of just any length.
constexpr int64_t longest_unrolling = int64_t{1} << 16;

/// The steps' outputs are joined this many at a time. Planning memory would slow down with the
/// square of the length, if they all stayed live to the end.
constexpr size_t steps_per_join = 32;

}  // namespace

Unrolled unroll(UnrolledStep next, int64_t steps, Values state) {
  if (steps > longest_unrolling) {
    fail(ErrorKind::limit, "the sequence has {} steps; the most is {}", steps, longest_unrolling);
  }
  if (steps == 0) {
    return {slice(unsqueeze(state[0], {0}), 0, 0, 0), state};
  }
  Values latest;
  Values blocks;
  for (int64_t step = 0; step < steps; ++step) {
    state = next(step, state);
    latest.push_back(unsqueeze(state[0], {0}));
    if (latest.size() == steps_per_join || step == steps - 1) {
      blocks.push_back(concat(std::exchange(latest, {}), 0));
    }
  }
  return {concat(blocks, 0), state};
}

Value at_step(Value x, int64_t step) { return squeeze(slice(x, 0, step, 1), {0}); }

}  // namespace ulna
