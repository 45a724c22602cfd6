#include <algorithm>
#include <cstring>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/kernels/ranking.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/ranks.hpp"
#include "backends/cpu/workloads.hpp"
#include "base/walk.hpp"
#include "ops/reduce.hpp"

// Elements become integer keys, and one walk along a line keeps those that beat the worst of the
// best so far. Few do, so the walk is nearly all of the cost.

namespace ulna::cpu {
namespace {

/// The keys of one line, of which the lowest is the best.
template <class Key>
struct KeyLine {
  Key operator[](int64_t i) const { return keys[i * stride] ^ flip; }

  /// The first index from `i` on whose key is below the bar, or else `size`.
  int64_t next_below(Key bar, int64_t i) const {
    while (i < size && (*this)[i] >= bar) {
      ++i;
    }
    return i;
  }

  const Key* keys;
  int64_t size;
  int64_t stride;
  /// All ones reverses the order.
  Key flip;
};

/// Up to this k, moving each newcomer to its place is quicker than selecting now and then.
constexpr int64_t most_inserted = 16;

/// How many ranks `find_best` needs room for.
int64_t room_for_best(int64_t k, int64_t size) { return std::min(2 * k, size); }

/// Leaves the ranks of the best k at the start of `ranks`, in order.
template <class Key>
void find_best(KeyLine<Key> line, int64_t k, Rank<Key>* ranks) {
  const auto bar = [&] { return static_cast<Key>(ranks[k - 1] >> rank_index_bits); };
  if (k <= most_inserted) {
    for (int64_t i = 0; i < line.size; i = i + 1 < k ? i + 1 : line.next_below(bar(), i + 1)) {
      const Rank<Key> rank = rank_from(line[i], i);
      int64_t place = std::min(i, k - 1);
      for (; place > 0 && ranks[place - 1] > rank; --place) {
        ranks[place] = ranks[place - 1];
      }
      ranks[place] = rank;
    }
    return;
  }
  const int64_t room = room_for_best(k, line.size);
  int64_t next = 0;
  for (; next < room; ++next) {
    ranks[next] = rank_from(line[next], next);
  }
  for (int64_t held = room; held > k;) {
    std::nth_element(ranks, ranks + k - 1, ranks + held);
    const Key worst = bar();
    for (held = k; held < room && (next = line.next_below(worst, next)) < line.size; ++next) {
      ranks[held++] = rank_from(line[next], next);
    }
  }
  std::sort(ranks, ranks + k);
}

/// A TopK, or an ArgReduce, which is one with k = 1 and no values.
template <class Key>
class BestElements final : public Workload {
 public:
  BestElements(const Node& node, const op::TopK& op, const Target& target)
      : op_(op),
        dtype_(node.input(0).dtype()),
        from_(node.input(0).shape(), op.axis),
        float_keys_(target.kernels<RankingKernels>().keys),
        integer_keys_(target.kernels<ScalarKernels>().cast(dtype_, DataType::int32)),
        gives_values_(node.outputs.size() == 2),
        thread_bytes_(
            round_up(room_for_best(op.k, from_.size) * sizeof(Rank<Key>), default_alignment)),
        keys_offset_(thread_bytes_ * target.threads) {}

  std::vector<MemoryInfo> memory() const override {
    return {scratch_of(keys_offset_ + (is_own_key() ? 0 : element_count() * sizeof(Key)))};
  }

  void run(const Invocation& call) const override {
    const Key* keys = is_own_key() ? call.input<Key>(0) : make_keys(call);
    const auto cycles = static_cast<double>(from_.size + cycles_per_result * op_.k);
    parallel_for(call.threads, from_.count(), cycles, [&](Range lines, int thread) {
      auto* ranks = reinterpret_cast<Rank<Key>*>(call.scratch + thread * thread_bytes_);
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        const int64_t start = from_.at(line, 0);
        find_best<Key>({keys + start, from_.size, from_.inner, op_.largest ? -1 : 0}, op_.k, ranks);
        write_line(call, line, start, ranks);
      }
    });
  }

 private:
  /// Roughly, and mostly for mispredicted branches.
  static constexpr int64_t cycles_per_result = 100;

  bool is_own_key() const { return dtype_ == DataType::int32 || dtype_ == DataType::int64; }
  int64_t element_count() const { return from_.count() * from_.size; }

  const Key* make_keys(const Invocation& call) const {
    auto* keys = reinterpret_cast<int32_t*>(call.scratch + keys_offset_);
    if (dtype_ == DataType::float32) {
      float_keys_(call.input<float>(0), keys, element_count());
    } else {
      integer_keys_({{call.input(0)}, keys, element_count()});
    }
    return reinterpret_cast<const Key*>(keys);
  }

  void write_line(const Invocation& call, int64_t line, int64_t start,
                  const Rank<Key>* ranks) const {
    const size_t element_size = size_of(dtype_);
    int64_t place = line / from_.inner * op_.k * from_.inner + line % from_.inner;
    for (int64_t i = 0; i < op_.k; ++i, place += from_.inner) {
      const int64_t index = index_in_rank(ranks[i]);
      call.output<int64_t>(gives_values_ ? 1 : 0)[place] = index;
      if (gives_values_) {
        std::memcpy(call.output() + place * element_size,
                    call.input(0) + (start + index * from_.inner) * element_size, element_size);
      }
    }
  }

  op::TopK op_;
  DataType dtype_;
  Lanes from_;
  decltype(RankingKernels::keys) float_keys_;
  DenseKernel integer_keys_;
  bool gives_values_;
  size_t thread_bytes_;
  size_t keys_offset_;
};

WorkloadPtr make_best_elements(const Node& node, const op::TopK& op, const Target& target) {
  if (node.input(0).dim(op.axis) > INT32_MAX) {
    return nullptr;
  }
  switch (node.input(0).dtype()) {
    case DataType::float32:
    case DataType::int8:
    case DataType::uint8:
    case DataType::int32:
      return std::make_shared<BestElements<int32_t>>(node, op, target);
    case DataType::int64:
      return std::make_shared<BestElements<int64_t>>(node, op, target);
    default:
      return nullptr;
  }
}

}  // namespace

WorkloadPtr make_top_k(const Node& node, const Target& target) {
  return make_best_elements(node, *node.op.as<op::TopK>(), target);
}

WorkloadPtr make_integer_arg_reduce(const Node& node, const Target& target) {
  const auto& op = *node.op.as<op::ArgReduce>();
  if (op.last_wins || is_float(node.input(0).dtype())) {
    return nullptr;
  }
  return make_best_elements(node, {op.axis, 1, op.largest}, target);
}

}  // namespace ulna::cpu
