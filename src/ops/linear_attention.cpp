#include "ops/linear_attention.hpp"

#include <vector>

#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

/// A line of `x` times one column of the memory.
double recall(const TensorView& x, int64_t line, const std::vector<double>& column) {
  double sum = 0;
  for (int64_t d = 0; d < std::ssize(column); ++d) {
    sum += real_at(x, line * std::ssize(column) + d) * column[d];
  }
  return sum;
}

/// Takes one column of a head's memory through a step. `line` counts over [B, T, H].
void memorize(Inputs in, int64_t line, double value, std::vector<double>& column) {
  namespace slot = linear_attention_operand;
  const int64_t depth = std::ssize(column);
  for (int64_t d = 0; d < depth && in.has(slot::decays); ++d) {
    column[d] *= real_at(in[slot::decays], line * depth + d);
  }
  if (in.has(slot::rates)) {
    value = real_at(in[slot::rates], line) * (value - recall(in[slot::keys], line, column));
  }
  for (int64_t d = 0; d < depth; ++d) {
    column[d] += real_at(in[slot::keys], line * depth + d) * value;
  }
}

}  // namespace

OutputTypes LinearAttention::infer(InputTypes in) const {
  namespace slot = linear_attention_operand;
  require_float(in[slot::queries], "the query");
  require_rank(in[slot::queries], 4, "the query");
  require_rank(in[slot::values], 4, "the value");
  const DataType dtype = in[slot::queries].dtype;
  const Shape& q = in[slot::queries].shape;
  const int64_t heads = in[slot::values].shape[2];
  const int64_t width = in[slot::values].shape[3];
  require(heads > 0 && q[2] % heads == 0, "{} key heads do not divide {} query heads", heads, q[2]);
  require_type(in[slot::keys], {dtype, {q[0], q[1], heads, q[3]}}, "the key");
  require_type(in[slot::values], {dtype, {q[0], q[1], heads, width}}, "the value");
  require_type(in[slot::memory], {dtype, {q[0], heads, q[3], width}}, "the past state");
  if (in.has(slot::decays)) {
    require_type(in[slot::decays], in[slot::keys], "the decay");
  }
  if (in.has(slot::rates)) {
    require_type(in[slot::rates], {dtype, {q[0], q[1], heads}}, "the rate of updates");
  }
  return {{dtype, {q[0], q[1], q[2], width}}, in[slot::memory]};
}

void LinearAttention::evaluate(Inputs in, Outputs out) const {
  namespace slot = linear_attention_operand;
  const Shape& v = in[slot::values].shape;
  const int64_t steps = v[1];
  const int64_t heads = v[2];
  const int64_t width = v[3];
  const int64_t depth = in[slot::keys].shape[3];
  const int64_t group = in[slot::queries].shape[2] / heads;
  std::vector<double> column(depth);
  for (int64_t index = 0; index < v[0] * heads * width; ++index) {
    const int64_t head = index / width;
    const int64_t e = index % width;
    for (int64_t d = 0; d < depth; ++d) {
      column[d] = real_at(in[slot::memory], (head * depth + d) * width + e);
    }
    for (int64_t time = 0; time < steps; ++time) {
      const int64_t line = (head / heads * steps + time) * heads + head % heads;
      memorize(in, line, real_at(in[slot::values], line * width + e), column);
      for (int64_t query = line * group; query < (line + 1) * group; ++query) {
        set_real(out[0], query * width + e, recall(in[slot::queries], query, column));
      }
    }
    for (int64_t d = 0; d < depth; ++d) {
      set_real(out[1], (head * depth + d) * width + e, column[d]);
    }
  }
}

}  // namespace ulna::op
