#include "builder/attention.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "builder/composites.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"
#include "ops/matmul.hpp"

namespace ulna {
namespace {

/// [B or 1, 1, L or 1, keys] of bool.
Value keys_in_reach(const op::BoundedAttention& op, Value lengths, int64_t queries, int64_t keys) {
  Graph& graph = lengths.graph();
  const Value key = iota(graph, DataType::int64, keys);
  if (!op.is_causal) {
    return less(key, lengths);
  }
  const Value first = maximum(lengths - static_cast<double>(queries), scalar_like(lengths, 0));
  const Value after = first + along_axis(iota(graph, DataType::int64, queries), 2, 4) + 1;
  const Value seen = less(key, minimum(after, lengths));
  return op.window < 0 ? seen : both(seen, less(after - static_cast<double>(op.window) - 1, key));
}

/// For a soft cap and sinks, which op::Attention lacks. `in` has that op's operands.
Value attend_by_steps(const op::BoundedAttention& op, const Values& in, Value sinks) {
  const Value q = in[0];
  Value scores = apply(op::MatMul{.transpose_b = true}, {q, repeat_heads(in[1], q.dim(1))}) *
                 op.attention.scale;
  scores = op.cap > 0 ? unary(op::UnaryKind::tanh, scores / op.cap) * op.cap : scores;
  scores = in[4] ? select_or(in[4], scores, op.attention.fill) : scores;
  scores = in[3] ? scores + in[3] : scores;
  const int64_t keys = scores.dim(3);
  if (sinks) {
    const Shape column = concatenate(subrange(scores.shape(), 0, 3), {1});
    scores = concat({scores, broadcast_to(along_axis(sinks, 1, 4), column)}, 3);
  }
  return matmul(slice(attention_weights(scores), 3, 0, keys), repeat_heads(in[2], q.dim(1)));
}

}  // namespace

Value repeat_heads(Value x, int64_t heads) {
  require(x.rank() == 4 && x.dim(1) > 0 && heads % x.dim(1) == 0,
          "{} query heads are no multiple of the heads of {}", heads, x.type());
  const Shape repeated{x.dim(0), x.dim(1), heads / x.dim(1), x.dim(2), x.dim(3)};
  return reshape(broadcast_to(unsqueeze(x, {2}), repeated), {x.dim(0), heads, x.dim(2), x.dim(3)});
}

Value attention_weights(Value scores) {
  const Value sees_nothing =
      equal(reduce(op::ReduceKind::max, scores, {-1}, true), scalar_like(scores, -INFINITY));
  return select(sees_nothing, scalar_like(scores, 0), softmax(scores, -1));
}

Value spelt_out_attention(const Node& node) {
  using Op = op::BoundedAttention;
  const Op& op = *node.op.as<Op>();
  // The queries, keys, values, bias and mask.
  Values in{node.input(0), node.input(1), node.input(2), node.input(3), node.input(4)};
  const auto has_columns = [](Value mask) { return mask && mask.rank() > 0 && mask.dim(-1) != 1; };
  int64_t keys = std::min(in[1].dim(2), in[2].dim(2));
  for (const Value mask : {in[3], in[4]}) {
    keys = has_columns(mask) ? std::min(keys, mask.dim(-1)) : keys;
  }
  for (const size_t slot : {1, 2, 3, 4}) {
    if (slot < 3 || has_columns(in[slot])) {
      in[slot] = slice(in[slot], slot < 3 ? 2 : -1, 0, keys);
    }
  }

  const Value given = node.input(Op::lengths_slot);
  const Value lengths =
      reshape(given ? given : scalar(in[0].graph(), DataType::int64, static_cast<double>(keys)),
              {-1, 1, 1, 1});
  const Value reach = keys_in_reach(op, lengths, in[0].dim(2), keys);
  if (given) {
    const Value exists =
        less(along_axis(iota(given.graph(), DataType::int64, keys), 2, 4), lengths);
    in[2] = select_or(exists, in[2], 0);
  }
  // Neither a bias nor a finite fill may bring back a key that is out of reach.
  if (in[3] || op.attention.fill != -INFINITY) {
    in[3] = select(reach, in[3] ? in[3] : scalar_like(in[0], 0), scalar_like(in[0], -INFINITY));
  }
  in[4] = in[4] ? both(in[4], reach) : reach;
  const Value sinks = node.input(Op::sinks_slot);
  return op.cap > 0 || sinks ? attend_by_steps(op, in, sinks) : ulna::apply(op.attention, in);
}

Value spelt_out_append(const Node& node) {
  const auto [axis, size] = *node.op.as<op::Append>();
  const Value x = node.input(op::Append::cache_slot);
  const Value rows = node.input(op::Append::rows_slot);
  const std::optional<double> start = constant_scalar(node.input(op::Append::starts_slot));
  if (!start || node.input(op::Append::held_slot) || node.input(op::Append::end_slot)) {
    return {};
  }
  const auto kept = static_cast<int64_t>(*start);
  op::Append::check_start(kept, x.dim(axis), rows.dim(axis), size);
  return with_length(concat({slice(x, axis, 0, kept), rows}, axis), axis, size);
}

}  // namespace ulna
