// Appending to a cache, and attention over one. Their lengths are operands, so a launch serves for
// all lengths up to the capacity.

#include <algorithm>
#include <bit>

#include "backends/opencl/layers/layers.hpp"
#include "backends/opencl/prologue.hpp"
#include "backends/opencl/relay.hpp"
#include "base/arithmetic.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"

namespace ulna::opencl {
namespace {

using Bounded = op::BoundedAttention;

/// What both kernels that append take to find the rows, and to check them.
void add_row_counts(const Node& append, Parameters& parameters, JobBuilder& builder) {
  const int64_t added = append.input(op::Append::rows_slot).dim(append.op.as<op::Append>()->axis);
  const auto fail = [added](const Status& status) {
    op::Append::check_start(status.value, status.limit, added, status.other_limit);
  };
  parameters.size("check", builder.add_check({append.layer, fail}));
  for (const auto& [slot, name] : {std::pair(op::Append::starts_slot, "starts"),
                                   {op::Append::held_slot, "held"},
                                   {op::Append::end_slot, "end"}}) {
    if (append.input(slot)) {
      parameters.reads(name, builder.operand(append.input(slot)));
    }
  }
}

/// The keys that every operand has room for.
int64_t key_count_of(const Node& attention) {
  int64_t keys = std::min(attention.input(1).dim(2), attention.input(2).dim(2));
  for (const size_t slot : {op::Attention::bias_slot, op::Attention::visible_slot}) {
    const Value mask = attention.input(slot);
    keys = mask && mask.rank() > 0 && mask.dim(-1) != 1 ? std::min(keys, mask.dim(-1)) : keys;
  }
  return keys;
}

/// The caches, and any rows that the kernel is to append to them.
void add_caches(const Node& attention, Prologue& prologue, Parameters& parameters,
                JobBuilder& builder) {
  const Chain& chain = builder.chain();
  for (const size_t slot : {1, 2}) {
    Value cache = attention.input(slot);
    if (chain.has_absorbed(cache.producer()) && cache.producer()->op.id() == OpId::cast) {
      cache = cache.producer()->input(0);
    }
    const std::string_view name = slot == 1 ? "k" : "v";
    parameters.size(slot == 1 ? "key_room" : "value_room", cache.dim(2));
    if (!chain.has_absorbed(cache.producer())) {
      parameters.reads(name, builder.operand(cache));
      continue;
    }
    const Node& append = *cache.producer();
    parameters.writes(name, builder.update(append))
        .define(slot == 1 ? "NEW_KEY" : "NEW_VALUE",
                prologue.statements_for(append.input(op::Append::rows_slot)));
    if (slot == 1) {
      add_row_counts(append, parameters, builder);
      parameters.size("starts_step", append.input(op::Append::starts_slot).rank());
    }
  }
}

void add_masks(const Node& attention, Parameters& parameters, JobBuilder& builder) {
  for (const auto& [slot, name] :
       {std::pair(op::Attention::bias_slot, "bias"), {op::Attention::visible_slot, "visible"}}) {
    if (const Value mask = attention.input(slot)) {
      Shape scores = attention.output().shape();
      scores[3] = mask.rank() > 0 ? mask.dim(-1) : 1;
      Dims strides = broadcast_strides(mask.shape(), scores);
      strides[3] = scores[3] > 1 ? 1 : 0;
      parameters.reads(name, builder.operand(mask)).sizes(format("{}_strides", name), strides);
    }
  }
  if (const Value lengths = attention.input(Bounded::lengths_slot)) {
    const auto fail = [](const Status& status) { op::checked_length(status.value, status.limit); };
    parameters.reads("lengths", builder.operand(lengths))
        .size("lengths_step", lengths.rank())
        .size("length_check", builder.add_check({attention.layer, fail}));
  }
}

/// Into how many shares a query's keys are cut, each for a group with so many slots.
int64_t splits_for(int64_t queries, int64_t keys, int64_t slots, const Traits& traits) {
  // Joining takes about as long as a group does for twice as many keys as this.
  constexpr int64_t keys_worth_a_group = 128;
  const int64_t wanted = std::min(keys / keys_worth_a_group, 2 * traits.compute_units / queries);
  return std::max(wanted > 2 ? wanted : 1, ceil_div(keys, slots * longest_plain_sum));
}

}  // namespace

void add_append(const Node& node, JobBuilder& builder) {
  const auto [axis, size] = *node.op.as<op::Append>();
  const Value x = node.input(op::Append::cache_slot);
  const Value rows = node.input(op::Append::rows_slot);
  const int64_t count = node.output().count();
  const int64_t inner = count_between(x.shape(), axis + 1, x.rank());
  const int width = width_for(inner);
  const int group_size = builder.traits().usual_group_size();
  const bool is_in_place = builder.can_update(node);

  Launch launch("append", {"status", "append"}, ceil_div(count / width, group_size), group_size);
  if (!is_in_place) {
    launch.reads("x", builder.operand(x));
  }
  add_row_counts(node, launch, builder);
  launch.define("WIDTH", width)
      .define("IN_PLACE", is_in_place)
      .reads("rows", builder.operand(rows))
      .writes("y", is_in_place ? builder.update(node) : builder.result(node.output()))
      .writes("status", builder.status_words())
      .size("count", count)
      .size("capacity", x.dim(axis))
      .size("added", rows.dim(axis))
      .divisor("size", size)
      .divisor("inner", inner)
      .divisor("lines_per_start",
               count / (size * inner) / node.input(op::Append::starts_slot).count());
  builder.add(std::move(launch));
}

bool suits_bounded_attention(const Node& node) {
  // Each query reads the keys by itself. Past these, the kernels that share them are faster, even
  // with masks to build. But those have no cap and no sinks, which would mean storing the scores.
  constexpr int64_t few_queries = 8;
  constexpr double few_scores = 1 << 19;
  const Value q = node.input(0);
  const double scores =
      static_cast<double>(count_between(q.shape(), 0, 3)) * static_cast<double>(key_count_of(node));
  return (q.dim(3) | node.output().dim(3)) % 4 == 0 && q.dtype() == DataType::float32 &&
         (q.dim(2) <= few_queries || scores <= few_scores || node.op.as<Bounded>()->cap != 0 ||
          node.input(Bounded::sinks_slot));
}

void add_bounded_attention(const Node& node, JobBuilder& builder) {
  const Bounded& op = *node.op.as<Bounded>();
  const Traits& traits = builder.traits();
  const Shape& y = node.output().shape();
  const int64_t depth = node.input(0).dim(3);
  const int64_t keys = key_count_of(node);
  const int64_t queries = y.count() / y[3];
  const int64_t group_size = leg_group_size(traits);
  const int64_t row_vectors = std::max(depth, y[3]) / 4;
  const int64_t lanes = std::min<int64_t>(
      {static_cast<int64_t>(std::bit_ceil<uint64_t>(row_vectors)), 16, group_size});
  const int64_t vectors = ceil_div(row_vectors, lanes);
  // An item holds this many vectors of keys at once, and as many of values.
  constexpr int64_t held_vectors = 8;
  const int64_t step = std::max<int64_t>(held_vectors / vectors, 1);
  const int64_t slots = group_size / lanes;
  const int64_t splits = splits_for(queries, keys, slots, traits);
  builder.require_loop(keys * std::max(lanes, vectors) / slots);

  Parameters common;
  common.define("VALUE_DEPTH", y[3])
      .define("ZEROED", to_string(op.attention.zeroed))
      .divisor("splits", splits)
      .divisor("queries", y[2])
      .divisor("heads", y[1]);
  if (const Value sinks = node.input(Bounded::sinks_slot)) {
    common.reads("sinks", builder.operand(sinks));
  }
  if (splits > 1) {
    common.writes("partial", builder.scratch(DataType::float32, queries * splits * (y[3] + 2)));
  }

  const int64_t board = 2 * depth + y[3] + std::max(group_size * step, slots * (y[3] + 2));
  Launch launch = leg_launch({"status", "partial_softmax", "bounded_attention"}, queries * splits,
                             board, y[2], traits);
  Epilogue epilogue(DataType::float32, 1);
  Prologue prologue(builder, epilogue);
  add_caches(node, prologue, launch, builder);
  add_masks(node, launch, builder);
  launch.define("QUERY", prologue.statements_for(node.input(0)))
      .append(prologue.parameters())
      .append(common)
      .writes("status", builder.status_words())
      .define("DEPTH", depth)
      .define("LANES", lanes)
      .define("VECTORS", vectors)
      .define("STEP", step)
      .define("IS_CAUSAL", op.is_causal)
      .define("HAS_CAP", op.cap != 0)
      .size("key_count", keys)
      .size("window", std::clamp<int64_t>(op.window, -1, keys + y[2]))
      .divisor("heads_per_key", y[1] / node.input(1).dim(1))
      .real("scale", op.attention.scale)
      .real("fill", op.attention.fill)
      .real("cap", op.cap);
  builder.complete(epilogue);
  epilogue.attach_to(launch);
  builder.add(std::move(launch));
  if (splits > 1) {
    Launch join = leg_launch({"partial_softmax", "bounded_join"}, ceil_div(y.count(), group_size),
                             0, y[2], traits);
    join.append(common).size("count", y.count());
    epilogue.attach_to(join);
    builder.add(std::move(join));
  }
}

}  // namespace ulna::opencl
