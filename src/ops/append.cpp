#include "ops/append.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "ops/checks.hpp"

namespace ulna::op {

void Append::check_start(int64_t start, int64_t held, int64_t added, int64_t end) {
  require(start >= 0 && start <= held && added <= end - start,
          "{} new rows cannot follow {} of a cache that has {}, and {} in all afterwards", added,
          start, held, end);
}

OutputTypes Append::infer(InputTypes in) const {
  TensorType y = in[cache_slot];
  require_axis(axis, y.shape);
  require_rank(in[rows_slot], y.shape.rank(), "the new rows");
  y.shape[axis] = in[rows_slot].shape[axis];
  require_type(in[rows_slot], y, "the new rows");
  const bool is_by_batch = in[starts_slot].shape.rank() > 0 && axis > 0;
  require_type(in[starts_slot], {DataType::int64, is_by_batch ? Shape{y.shape[0]} : Shape()},
               "the starts");
  for (const size_t slot : {held_slot, end_slot}) {
    if (in.has(slot)) {
      require_type(in[slot], {DataType::int64, {}}, "a count of rows");
    }
  }
  require(size >= y.shape[axis], "{} rows have no room for {}", size, in[rows_slot]);
  y.shape[axis] = size;
  return {y};
}

void Append::evaluate(Inputs in, Outputs out) const {
  const TensorView& x = in[cache_slot];
  const int64_t added = in[rows_slot].shape[axis];
  const auto count_in = [&](size_t slot, int64_t most) {
    return in.has(slot) ? std::min(integer_at(in[slot], 0), most) : most;
  };
  const int64_t lines = count_between(x.shape, 0, axis);
  const int64_t row_bytes =
      count_between(x.shape, axis + 1, x.shape.rank()) * static_cast<int64_t>(size_of(x.dtype));
  for (int64_t line = 0; line < lines; ++line) {
    const int64_t start =
        integer_at(in[starts_slot], line / (lines / in[starts_slot].shape.count()));
    check_start(start, count_in(held_slot, x.shape[axis]), added, count_in(end_slot, size));
    auto* y = static_cast<std::byte*>(out[0].data) + line * size * row_bytes;
    const auto take = [&](const TensorView& from, int64_t rows) {
      const auto* data = static_cast<const std::byte*>(from.data);
      y = std::copy_n(data + line * from.shape[axis] * row_bytes, rows * row_bytes, y);
    };
    take(x, start);
    take(in[rows_slot], added);
    std::fill_n(y, (size - start - added) * row_bytes, std::byte{});
  }
}

}  // namespace ulna::op
