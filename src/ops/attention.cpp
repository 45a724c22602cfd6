#include "ops/attention.hpp"

#include "base/walk.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

/// The softmax of the scores, times the rows of `values`.
std::vector<double> weighted_mean(const std::vector<double>& scores, const double* values,
                                  int64_t width) {
  double highest = -HUGE_VAL;
  for (const double score : scores) {
    highest = larger(highest, score);
  }
  std::vector<double> mean(width);
  if (highest == -HUGE_VAL) {
    return mean;
  }
  double total = 0;
  for (int64_t s = 0; s < std::ssize(scores); ++s) {
    const double weight = std::exp(scores[s] - highest);
    total += weight;
    for (int64_t e = 0; e < width; ++e) {
      mean[e] += weight * values[s * width + e];
    }
  }
  for (double& sum : mean) {
    sum /= total;
  }
  return mean;
}

}  // namespace

OutputTypes Attention::infer(InputTypes in) const {
  const DataType dtype = in[0].dtype;
  require_float(in[0], "the query");
  require_rank(in[0], 4, "the query");
  require_rank(in[1], 4, "the key");
  require_rank(in[2], 4, "the value");
  const Shape& q = in[0].shape;
  const int64_t key_heads = in[1].shape[1];
  const int64_t keys = in[1].shape[2];
  const int64_t width = in[2].shape[3];
  require(key_heads > 0 && q[1] % key_heads == 0, "{} key heads do not divide {} query heads",
          key_heads, q[1]);
  require_type(in[1], {dtype, {q[0], key_heads, keys, q[3]}}, "the key");
  require_type(in[2], {dtype, {q[0], key_heads, keys, width}}, "the value");
  if (in.has(3)) {
    require_dtype(in[3], dtype, "the mask");
    require_broadcasts_to(in[3].shape, {q[0], q[1], q[2], keys}, "the mask");
  }
  return {{dtype, {q[0], q[1], q[2], width}}};
}

void Attention::evaluate(Inputs in, Outputs out) const {
  const std::vector<double> q = reals_of(in[0]);
  const std::vector<double> k = reals_of(in[1]);
  const std::vector<double> v = reals_of(in[2]);
  const std::vector<double> mask = in.has(3) ? reals_of(in[3]) : std::vector<double>{0};
  const Shape rows = subrange(in[0].shape, 0, 3);
  const int64_t depth = in[0].shape[3];
  const int64_t keys = in[1].shape[2];
  const int64_t width = in[2].shape[3];
  const int64_t rows_per_key_head = rows[1] / in[1].shape[1] * rows[2];
  const Dims mask_strides =
      broadcast_strides(in.has(3) ? in[3].shape : Shape(), concatenate(rows, {keys}));

  std::vector<double> scores(keys);
  Walk(rows, {strides_of(rows), mask_strides}).for_each([&](const Walk::Offsets& at) {
    const int64_t row = at[0];
    const int64_t first_key = row / rows_per_key_head * keys;
    for (int64_t s = 0; s < keys; ++s) {
      const double product = dot(q.data() + row * depth, k.data() + (first_key + s) * depth, depth);
      scores[s] = scale * product + mask[at[1] + s * last(mask_strides)];
    }
    const std::vector<double> mean = weighted_mean(scores, v.data() + first_key * width, width);
    for (int64_t e = 0; e < width; ++e) {
      set_real(out[0], row * width + e, mean[e]);
    }
  });
}

}  // namespace ulna::op
