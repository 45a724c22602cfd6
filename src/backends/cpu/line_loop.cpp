#include "backends/cpu/line_loop.hpp"

#include "backends/cpu/parallel.hpp"

namespace ulna::cpu {
namespace {

Walk walk_over_lines(const Lanes& lanes, int64_t channels) {
  const Shape shape{lanes.outer, lanes.inner / channels, channels};
  return {shape, {{lanes.size * lanes.inner, channels, 1}, strides_of(shape), {0, 0, 1}}};
}

}  // namespace

LineLoop::LineLoop(const Shape& shape, int axis, bool keeps_to_channels)
    : lanes_(shape, axis),
      walk_(walk_over_lines(lanes_, keeps_to_channels && lanes_.inner > 1 ? last(shape) : 1)) {}

void LineLoop::run(ThreadPool& threads, double cycles_per_element,
                   FunctionRef<void(const Part&)> body) const {
  // Lines that lie side by side go to tasks in whole cache lines of floats.
  const int64_t grain = lanes_.inner == 1 ? 1 : 16;
  constexpr double cycles_per_row = 20;
  const double cycles = cycles_per_element * static_cast<double>(lanes_.size) +
                        cycles_per_row / static_cast<double>(grain);
  parallel_for_grains(threads, walk_.count(), grain, cycles, [&](Range range) {
    walk_.for_each_run(range.begin, range.end, [&](const Walk::Offsets& at, int64_t count) {
      body({{count, lanes_.size, lanes_.inner}, at[0], at[1], at[2]});
    });
  });
}

}  // namespace ulna::cpu
