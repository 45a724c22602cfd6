#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/table.hpp"
#include "ops/gather.hpp"

namespace ulna::onnx {
namespace {

/// How often each n-gram [G, n] occurs in each row of x, with up to `skips` between its tokens, as
/// [G, rows].
Value count_grams(Value x, Value grams, int64_t skips) {
  Graph& graph = x.graph();
  const int64_t length = grams.dim(1);
  Value counts = full(graph, {DataType::float32, {grams.dim(0), x.dim(0)}}, 0);
  for (int64_t step = 1; step <= (length == 1 ? 1 : skips + 1); ++step) {
    const int64_t windows = std::max<int64_t>(x.dim(1) - (length - 1) * step, 0);
    const Value places = unsqueeze(iota(graph, DataType::int64, windows), {1}) +
                         iota(graph, DataType::int64, length) * step;
    const Value same = equal(unsqueeze(grams, {1, 2}), gather(x, places, 1));
    const Value matches = cast(reduce(op::ReduceKind::min, same, {3}, false), DataType::float32);
    counts = counts + reduce(op::ReduceKind::sum, matches, {2}, false);
  }
  return counts;
}

Value integer_list(const Call& call, std::string_view name) {
  const std::span<const int64_t> values = call.node.integers(name);
  return integer_constant(call.graph(), {DataType::int64, {std::ssize(values)}}, values);
}

/// Scales the counts of the pool's n-grams from `first` on, as the mode asks.
Value weigh(const BoundNode& node, Value counts, int64_t first) {
  const std::string_view mode = node.text("mode");
  counts = mode == "IDF" ? clamp(counts, 0, 1) : counts;
  const std::span<const double> weights = node.reals("weights");
  if (mode == "TF" || weights.empty()) {
    return counts;
  }
  const Value all =
      real_constant(counts.graph(), {DataType::float32, {std::ssize(weights), 1}}, weights);
  return counts * slice(all, 0, first, counts.dim(0));
}

/// [outputs, rows]. The pool holds all 1-grams, then all 2-grams and so on.
Value term_frequencies(const Call& call, Value x) {
  constexpr int64_t most_skips = 64;
  const BoundNode& node = call.node;
  const int64_t skips = node.integer("max_skip_count");
  if (skips < 0 || skips > most_skips) {
    unsupported("max_skip_count is {}; 0 to {} is supported", skips, most_skips);
  }
  const Value pool = integer_list(call, "pool_int64s");
  const Value indexes = integer_list(call, "ngram_indexes");
  const int64_t last = call.known_integer(reduce(op::ReduceKind::max, indexes, {0}, false));
  Value totals = full(call.graph(), {DataType::float32, {checked_add(last, 1), x.dim(0)}}, 0);

  const std::span<const int64_t> starts = node.integers("ngram_counts");
  for (int64_t length = 1, seen = 0; length <= std::ssize(starts); ++length) {
    const int64_t end = length < std::ssize(starts) ? starts[length] : pool.count();
    const Value grams = reshape(slice_between(pool, 0, starts[length - 1], end), {-1, length});
    const int64_t count = grams.dim(0);
    if (count > 0 && length >= node.integer("min_gram_length") &&
        length <= node.integer("max_gram_length")) {
      const Value places = unsqueeze(slice(indexes, 0, seen, count), {1});
      const Value terms = weigh(node, count_grams(x, grams, skips), seen);
      totals = apply(op::Scatter{op::ScatterKind::add}, {totals, places, terms});
    }
    seen += count;
  }
  return totals;
}

Value lower_tf_idf(const Call& call) {
  const Value x = cast(call.input(0), DataType::int64);
  const Value y = transpose(term_frequencies(call, x.rank() == 1 ? unsqueeze(x, {0}) : x), {1, 0});
  return x.rank() == 1 ? squeeze(y, {0}) : y;
}

constexpr Operator text_table[] = {
    {"TfIdfVectorizer", lower_tf_idf,
     "max_gram_length max_skip_count min_gram_length mode=TF|IDF|TFIDF ngram_counts ngram_indexes "
     "pool_int64s weights",
     "Integer tokens only, and at most 64 skips."},
};

}  // namespace

Operators text_operators() { return text_table; }

}  // namespace ulna::onnx
