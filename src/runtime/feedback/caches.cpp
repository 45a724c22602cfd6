#include "runtime/feedback/caches.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "builder/builder.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"
#include "passes/passes.hpp"

namespace ulna {
namespace {

using SourceKind = SegmentLinks::Source::Kind;

/// Each doubling costs a copy and a plan, so a cache starts with room for this many rows, or for
/// this many bytes if that is less. Pages that nothing has been written to take no memory.
constexpr int64_t first_rows = 256;
constexpr int64_t first_bytes = 16 << 20;

/// What a cast between float32 and a 16-bit float reads, or else x. A simplified graph computes in
/// float32, so it has such casts round a cache of halves.
Value before_conversion(Value x) {
  const Node* node = x.producer();
  if (node == nullptr || node->op.id() != OpId::cast) {
    return x;
  }
  const auto widens = [](Value from, Value to) {
    return is_16_bit_float(from.dtype()) && to.dtype() == DataType::float32;
  };
  return widens(node->input(0), x) || widens(x, node->input(0)) ? node->input(0) : x;
}

/// Whether `present` is made by adding rows to `past`.
bool extends(Value present, Value past, int axis) {
  const Node* node = present.producer();
  if (node == nullptr) {
    return false;
  }
  const auto* append = node->op.as<op::Append>();
  return (append != nullptr ? append->axis == axis : node->op.id() == OpId::concat) &&
         before_conversion(node->input(0)) == past;
}

class CacheRewriter {
 public:
  CacheRewriter(Segment& segment, int64_t spare)
      : graph_(*segment.graph), links_(segment.links), spare_(spare) {}

  void run() {
    find_caches();
    if (caches_.empty()) {
      return;
    }
    const std::vector<Node*> nodes = std::exchange(graph_.nodes, {});
    stand_ins_.resize(graph_.value_count());
    cache_making_.resize(graph_.value_count());
    for (Cache& cache : caches_) {
      add_inputs(cache);
    }
    for (Node* node : nodes) {
      rewrite(*node);
    }
    substitute(graph_.outputs);
    for (const Cache& cache : caches_) {
      graph_.outputs[cache.output] = cache.buffer;
    }
    remove_dead_code(graph_);
  }

 private:
  struct Cache {
    int state;
    int axis;
    /// Among the graph's.
    size_t input;
    size_t output;
    Value past;
    /// It may be wider than the cache.
    Value present;
    /// If not, the cache was empty, and all of `present` is new.
    bool is_extended;
    /// First as it comes, and then with the new rows.
    Value buffer{};
    Value held{};
    Value after{};
  };

  void find_caches() {
    const std::vector<int>& written = links_.written_states;
    const size_t first_state = graph_.outputs.size() - links_.probes.size() - written.size();
    std::vector<bool> is_taken(written.empty() ? 0 : graph_.value_count());
    for (size_t input = 0; input < links_.sources.size(); ++input) {
      const auto [kind, state] = links_.sources[input];
      const auto place = std::ranges::lower_bound(written, state);
      if (kind != SourceKind::state || place == written.end() || *place != state) {
        continue;
      }
      const size_t output = first_state + (place - written.begin());
      const Value past = graph_.inputs[input];
      const Value next = graph_.outputs[output];
      const std::optional<int> axis = growing_axis(past.type(), next.type());
      const bool is_extended = axis && extends(before_conversion(next), past, *axis);
      const Value present = is_extended ? before_conversion(next) : next;
      if (axis && present.producer() != nullptr && !is_taken[present.id()] &&
          (is_extended || past.count() == 0)) {
        is_taken[present.id()] = true;
        caches_.push_back({state, *axis, input, output, past, present, is_extended});
      }
    }
  }

  void add_inputs(Cache& cache) {
    const int index = static_cast<int>(links_.caches.size());
    TensorType type{cache.past.dtype(), cache.present.shape()};
    type.shape[cache.axis] += spare_;
    type.shape[cache.axis] = capacity_for(type, cache.axis);
    const int64_t held = cache.past.dim(cache.axis);
    links_.caches.push_back(
        {cache.state, cache.axis, type.shape[cache.axis], cache.present.dim(cache.axis) - held});

    cache.buffer = graph_.inputs[cache.input] = graph_.add_input(type);
    graph_.inputs.pop_back();
    links_.sources[cache.input] = {SourceKind::cache, index};
    add_counts(cache, index);

    graph_.layer = cache.present.producer()->layer;
    stand_ins_[cache.past.id()] = slice(cache.buffer, cache.axis, 0, held);
    cache_making_[cache.present.id()] = &cache;
  }

  /// Caches of one length share them, so that a backend can tell that they grow alike.
  void add_counts(Cache& cache, int index) {
    const auto rows_of = [](const Cache& some) {
      return std::pair(some.past.dim(some.axis), some.present.dim(some.axis));
    };
    const Cache& first = *std::ranges::find(caches_, rows_of(cache), rows_of);
    if (&first != &cache) {
      cache.held = first.held;
      cache.after = first.after;
      return;
    }
    cache.held = graph_.add_input({DataType::int64, {}});
    links_.sources.push_back({SourceKind::rows_held, index});
    cache.after = graph_.add_input({DataType::int64, {}});
    links_.sources.push_back({SourceKind::rows_after, index});
  }

  void substitute(Values& values) const {
    for (Value& value : values) {
      value = value && stand_ins_[value.id()] ? stand_ins_[value.id()] : value;
    }
  }

  void rewrite(Node& node) {
    graph_.layer = node.layer;
    const Values as_written = node.inputs;
    substitute(node.inputs);
    graph_.nodes.push_back(&node);
    if (const std::optional<op::BoundedAttention> attention = op::as_bounded_attention(node.op)) {
      attend_in_place(node, *attention, as_written);
    }
    for (const Value result : node.outputs) {
      if (Cache* cache = cache_making_[result.id()]) {
        append(*cache, node);
      }
    }
  }

  void append(Cache& cache, const Node& node) {
    Value rows = stand_ins_[cache.present.id()] ? stand_ins_[cache.present.id()] : cache.present;
    Value starts = cache.held;
    if (cache.is_extended && node.op.id() == OpId::append) {
      rows = node.input(op::Append::rows_slot);
      starts = node.input(op::Append::starts_slot);
    } else if (cache.is_extended) {
      rows = concat({node.inputs.begin() + 1, node.inputs.end()}, cache.axis);
    }
    rows = cast(rows, cache.buffer.dtype());
    cache.buffer = apply(op::Append{cache.axis, cache.buffer.dim(cache.axis)},
                         {cache.buffer, rows, starts, cache.held, cache.after});
    const Value used = slice(cache.buffer, cache.axis, 0, cache.present.dim(cache.axis));
    stand_ins_[cache.present.id()] = cast(used, cache.present.dtype());
  }

  /// Lengths of the model's own could reach into the spare capacity, unless the Append that they
  /// come with has refused those: it starts from them, and not from a constant as for a prompt.
  static bool may_read_in_place(const Node& attention, const Cache& cache) {
    const Node& maker = *cache.present.producer();
    return !attention.input(op::BoundedAttention::lengths_slot) ||
           (maker.op.id() == OpId::append && maker.input(op::Append::starts_slot).rank() > 0);
  }

  void attend_in_place(const Node& node, const op::BoundedAttention& attention,
                       const Values& as_written) {
    constexpr int keys_axis = 2;
    Values operands = node.inputs;
    operands.resize(std::max(operands.size(), op::BoundedAttention::lengths_slot + 1));
    bool reads_cache = false;
    for (const size_t slot : {1, 2}) {
      const Cache* cache = cache_making_[as_written[slot].id()];
      if (cache != nullptr && cache->axis == keys_axis && may_read_in_place(node, *cache)) {
        operands[slot] = cast(cache->buffer, cache->present.dtype());
        Value& lengths = operands[op::BoundedAttention::lengths_slot];
        lengths = lengths ? lengths : cache->after;
        reads_cache = true;
      }
    }
    if (reads_cache) {
      stand_ins_[node.output().id()] = ulna::apply(attention, std::move(operands));
    }
  }

  Graph& graph_;
  SegmentLinks& links_;
  int64_t spare_;
  std::vector<Cache> caches_;
  // By the ids of the values as they were written.
  std::vector<Value> stand_ins_;
  std::vector<Cache*> cache_making_;
};

}  // namespace

std::optional<int> growing_axis(const TensorType& before, TensorType after) {
  for (int axis = 0; axis < before.shape.rank() && axis < after.shape.rank(); ++axis) {
    if (after.shape[axis] > before.shape[axis]) {
      after.shape[axis] = before.shape[axis];
      return after == before ? std::optional(axis) : std::nullopt;
    }
  }
  return std::nullopt;
}

int64_t capacity_for(const TensorType& type, int axis) {
  const int64_t rows = type.shape[axis];
  const auto row_bytes = std::max<int64_t>(static_cast<int64_t>(type.byte_size()) / rows, 1);
  const int64_t least = std::min(first_rows, first_bytes / row_bytes);
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(rows, least))));
}

void grow_caches_in_place(Segment& segment, int64_t spare) { CacheRewriter(segment, spare).run(); }

}  // namespace ulna
