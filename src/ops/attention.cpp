#include "ops/attention.hpp"

#include <cmath>
#include <vector>

#include "base/walk.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

/// Turns a row of scores into weights.
void take_softmax(std::vector<double>& scores, ZeroedRows zeroed) {
  double highest = -HUGE_VAL;
  for (const double score : scores) {
    highest = larger(highest, score);
  }
  double total = 0;
  for (double& score : scores) {
    score = std::exp(score - highest);
    total += score;
  }
  const bool is_zeroed = (zeroed == ZeroedRows::empty && highest == -HUGE_VAL) ||
                         (zeroed == ZeroedRows::undefined && std::isnan(total));
  for (double& score : scores) {
    score = is_zeroed ? 0 : score / total;
  }
}

}  // namespace

std::string_view to_string(ZeroedRows value) {
  constexpr std::string_view names[] = {"none", "empty", "undefined"};
  return names[static_cast<size_t>(value)];
}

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
  const Shape scores{q[0], q[1], q[2], keys};
  if (in.has(bias_slot)) {
    require_dtype(in[bias_slot], dtype, "the bias");
    require_broadcasts_to(in[bias_slot].shape, scores, "the bias");
  }
  if (in.has(visible_slot)) {
    require_dtype(in[visible_slot], DataType::boolean, "the mask");
    require_broadcasts_to(in[visible_slot].shape, scores, "the mask");
  }
  return {{dtype, {q[0], q[1], q[2], width}}};
}

void Attention::evaluate(Inputs in, Outputs out) const {
  const std::vector<double> q = reals_of(in[0]);
  const std::vector<double> k = reals_of(in[1]);
  const std::vector<double> v = reals_of(in[2]);
  const std::vector<double> bias = in.has(bias_slot) ? reals_of(in[bias_slot]) : std::vector{0.0};
  const std::vector<double> visible =
      in.has(visible_slot) ? reals_of(in[visible_slot]) : std::vector{1.0};
  const Shape rows = subrange(in[0].shape, 0, 3);
  const int64_t depth = in[0].shape[3];
  const int64_t keys = in[1].shape[2];
  const int64_t width = in[2].shape[3];
  const int64_t rows_per_key_head = rows[1] / in[1].shape[1] * rows[2];
  const auto strides_over_scores = [&](size_t slot) {
    return broadcast_strides(in.has(slot) ? in[slot].shape : Shape(), concatenate(rows, {keys}));
  };
  const Dims bias_strides = strides_over_scores(bias_slot);
  const Dims visible_strides = strides_over_scores(visible_slot);

  std::vector<double> scores(keys);
  const Walk walk(rows, {strides_of(rows), bias_strides, visible_strides});
  walk.for_each([&](const Walk::Offsets& at) {
    const int64_t row = at[0];
    const int64_t first_key = row / rows_per_key_head * keys;
    for (int64_t s = 0; s < keys; ++s) {
      const double product = dot(q.data() + row * depth, k.data() + (first_key + s) * depth, depth);
      const bool is_visible = visible[at[2] + s * last(visible_strides)] != 0;
      const double score =
          (is_visible ? scale * product : fill) + bias[at[1] + s * last(bias_strides)];
      // A huge bias must swallow the product, as it does where a model adds the two itself.
      scores[s] = in[0].dtype == DataType::float64 ? score : static_cast<float>(score);
    }
    take_softmax(scores, zeroed);
    std::vector<double> sums(width);
    for (int64_t s = 0; s < keys; ++s) {
      for (int64_t e = 0; e < width; ++e) {
        sums[e] += scores[s] * v[(first_key + s) * width + e];
      }
    }
    for (int64_t e = 0; e < width; ++e) {
      set_real(out[0], row * width + e, sums[e]);
    }
  });
}

}  // namespace ulna::op
