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

/// An optional operand that broadcasts over the rows of scores, and along them if it has one
/// column.
struct Mask {
  Mask(Inputs in, size_t slot, const Shape& rows, double if_absent)
      : elements(in.has(slot) ? reals_of(in[slot]) : std::vector{if_absent}) {
    const Shape shape = in.has(slot) ? in[slot].shape : Shape();
    const int64_t columns = shape.rank() == 0 ? 1 : last(shape);
    keys = columns == 1 ? INT64_MAX : columns;
    strides = broadcast_strides(shape, concatenate(rows, {columns}));
  }

  double at(int64_t row_offset, int64_t key) const {
    return elements[row_offset + (keys == INT64_MAX ? 0 : key)];
  }

  std::vector<double> elements;
  int64_t keys;
  Dims strides;
};

}  // namespace

std::string_view to_string(ZeroedRows value) {
  constexpr std::string_view names[] = {"none", "empty", "undefined"};
  return names[static_cast<size_t>(value)];
}

std::optional<BoundedAttention> as_bounded_attention(const Op& op) {
  if (const auto* plain = op.as<Attention>()) {
    return BoundedAttention{*plain};
  }
  const auto* bounded = op.as<BoundedAttention>();
  return bounded != nullptr ? std::optional(*bounded) : std::nullopt;
}

int64_t checked_length(int64_t length, int64_t keys) {
  require(length >= 0 && length <= keys, "a sequence has the length {}, but there are {} keys",
          length, keys);
  return length;
}

OutputTypes Attention::infer(InputTypes in) const {
  require(in.size() <= BoundedAttention::lengths_slot, "attention has too many operands");
  return BoundedAttention{*this}.infer(in);
}

void Attention::evaluate(Inputs in, Outputs out) const {
  BoundedAttention{*this}.evaluate(in, out);
}

OutputTypes BoundedAttention::infer(InputTypes in) const {
  const DataType dtype = in[0].dtype;
  require_float(in[0], "the query");
  require_rank(in[0], 4, "the query");
  require_rank(in[1], 4, "the key");
  require_rank(in[2], 4, "the value");
  const Shape& q = in[0].shape;
  const int64_t key_heads = in[1].shape[1];
  const int64_t width = in[2].shape[3];
  require(key_heads > 0 && q[1] % key_heads == 0, "{} key heads do not divide {} query heads",
          key_heads, q[1]);
  // With lengths, each operand may have its own room for keys.
  const auto keys_in = [&](size_t slot, int from_end) {
    const Shape& shape = in[slot].shape;
    return in.has(lengths_slot) && shape.rank() > 0 ? shape[shape.rank() - from_end]
                                                    : in[1].shape[2];
  };
  require_type(in[1], {dtype, {q[0], key_heads, keys_in(1, 2), q[3]}}, "the key");
  require_type(in[2], {dtype, {q[0], key_heads, keys_in(2, 2), width}}, "the value");
  const auto require_mask = [&](size_t slot, DataType wanted, std::string_view what) {
    if (in.has(slot)) {
      require_dtype(in[slot], wanted, what);
      require_broadcasts_to(in[slot].shape, {q[0], q[1], q[2], keys_in(slot, 1)}, what);
    }
  };
  require_mask(Attention::bias_slot, dtype, "the bias");
  require_mask(Attention::visible_slot, DataType::boolean, "the mask");
  if (in.has(lengths_slot)) {
    const Shape shape = in[lengths_slot].shape.rank() == 0 ? Shape() : Shape{q[0]};
    require_type(in[lengths_slot], {DataType::int64, shape}, "the lengths");
  }
  if (in.has(sinks_slot)) {
    require_type(in[sinks_slot], {dtype, {q[1]}}, "the sinks");
  }
  return {{dtype, {q[0], q[1], q[2], width}}};
}

void BoundedAttention::evaluate(Inputs in, Outputs out) const {
  const std::vector<double> q = reals_of(in[0]);
  const std::vector<double> k = reals_of(in[1]);
  const std::vector<double> v = reals_of(in[2]);
  const Shape rows = subrange(in[0].shape, 0, 3);
  const Mask bias(in, Attention::bias_slot, rows, 0);
  const Mask visible(in, Attention::visible_slot, rows, 1);
  const int64_t depth = in[0].shape[3];
  const int64_t width = in[2].shape[3];
  const int64_t keys = std::min({in[1].shape[2], in[2].shape[2], bias.keys, visible.keys});
  const int64_t rows_per_key_head = rows[1] / in[1].shape[1] * rows[2];
  const auto length_of = [&](int64_t row) {
    const int64_t item = in[lengths_slot].shape.rank() == 0 ? 0 : row / (rows[1] * rows[2]);
    return checked_length(integer_at(in[lengths_slot], item), keys);
  };

  std::vector<double> scores;
  const Walk walk(rows, {strides_of(rows), bias.strides, visible.strides});
  walk.for_each([&](const Walk::Offsets& at) {
    const int64_t row = at[0];
    const int64_t key_head = row / rows_per_key_head;
    const auto [begin, end] =
        keys_of(row % rows[2], rows[2], in.has(lengths_slot) ? length_of(row) : keys);
    scores.clear();
    for (int64_t s = begin; s < end; ++s) {
      const double* key = k.data() + (key_head * in[1].shape[2] + s) * depth;
      const double product = attention.scale * dot(q.data() + row * depth, key, depth);
      const double capped = cap == 0 ? product : cap * std::tanh(product / cap);
      const double score =
          (visible.at(at[2], s) != 0 ? capped : attention.fill) + bias.at(at[1], s);
      // A huge bias must swallow the product, as it does where a model adds the two itself.
      scores.push_back(in[0].dtype == DataType::float64 ? score : static_cast<float>(score));
    }
    if (in.has(sinks_slot)) {
      scores.push_back(real_at(in[sinks_slot], row / rows[2] % rows[1]));
    }
    take_softmax(scores, attention.zeroed);
    std::vector<double> sums(width);
    for (int64_t s = begin; s < end; ++s) {
      for (int64_t e = 0; e < width; ++e) {
        sums[e] += scores[s - begin] * v[(key_head * in[2].shape[2] + s) * width + e];
      }
    }
    for (int64_t e = 0; e < width; ++e) {
      set_real(out[0], row * width + e, sums[e]);
    }
  });
}

}  // namespace ulna::op
