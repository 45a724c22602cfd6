#include <algorithm>

#include "backends/opencl/layers/layers.hpp"
#include "base/arithmetic.hpp"
#include "base/walk.hpp"
#include "ops/gather.hpp"

// TopK, and Scatter, which sorts its updates; see kernels/merge.cl and scatter.cl.

namespace ulna::opencl {
namespace {

/// The lists that a pass merges. More save launches, but each is a search for every element. In the
/// first pass a search is one comparison.
constexpr int64_t first_fan_in = 64;
constexpr int64_t later_fan_in = 16;

/// Elements in order, and where along their lines they were.
struct Sorted {
  Operand values;
  Operand places;
};

void add_sort(const Operand& x, const Lanes& lanes, int64_t k, bool largest, const Sorted& result,
              JobBuilder& builder) {
  const int group_size = builder.traits().usual_group_size();
  Sorted from{x, {}};
  int64_t span = 1;
  do {
    const int64_t fan_in = span == 1 ? first_fan_in : later_fan_in;
    const int64_t lists = ceil_div(lanes.size, span);
    const int64_t kept = std::min(k, span);
    const int64_t new_lists = ceil_div(lists, fan_in);
    const int64_t new_kept = std::min(k, span * fan_in);
    const int64_t new_count = lanes.count() * new_lists * new_kept;
    const Sorted to = new_lists == 1 ? result
                                     : Sorted{builder.scratch(x.storage, new_count),
                                              builder.scratch(DataType::int32, new_count)};
    const int64_t count = lanes.count() * lists * kept;
    Launch launch("merge", {"merge"}, ceil_div(count, group_size), group_size);
    launch.define("LARGEST", largest)
        .reads("x", from.values)
        .writes("y", to.values)
        .writes("new_places", to.places)
        .size("count", count)
        .size("size", lanes.size)
        .size("span", span)
        .size("new_lists", new_lists)
        .size("new_kept", new_kept)
        .divisor("inner", lanes.inner)
        .divisor("lists", lists)
        .divisor("kept", kept)
        .divisor("fan_in", fan_in);
    if (from.places) {
      launch.reads("places", from.places);
    }
    builder.add(std::move(launch));
    from = to;
    span *= fan_in;
  } while (span < lanes.size);
}

std::string_view combination_of(op::ScatterKind kind) {
  switch (kind) {
    case op::ScatterKind::add:
      return "PLUS";
    case op::ScatterKind::multiply:
      return "TIMES";
    case op::ScatterKind::min:
      return "SMALLER";
    case op::ScatterKind::max:
      return "LARGER";
    case op::ScatterKind::replace:
      break;
  }
  return "REPLACE";
}

}  // namespace

void add_top_k(const Node& node, JobBuilder& builder) {
  const op::TopK& top = *node.op.as<op::TopK>();
  const Value x = node.input(0);
  add_sort(builder.operand(x), Lanes(x.shape(), top.axis), top.k, top.largest,
           {builder.result(node.outputs[0]), builder.result(node.outputs[1])}, builder);
}

void add_scatter(const Node& node, JobBuilder& builder) {
  const op::ScatterKind kind = node.op.as<op::Scatter>()->kind;
  const Value x = node.input(0);
  const Value indices = node.input(1);
  const int depth = static_cast<int>(indices.dim(-1));
  const int64_t tuples = indices.count() / depth;
  const int64_t inner = count_between(x.shape(), depth, x.rank());
  builder.require_loop(tuples);

  const auto per_tuple = [&] { return builder.scratch(DataType::int32, tuples); };
  Epilogue rows(DataType::int32, 1);
  rows.store_in(per_tuple());
  Launch locating =
      launch_over(tuples, "scatter_rows", {"status", "indices", "scatter"}, rows, builder.traits());
  locating.define("DEPTH", depth)
      .reads("indices", builder.operand(indices))
      .sizes("sizes", subrange(x.shape(), 0, depth));
  builder.add_index_check(locating);
  builder.add(std::move(locating));
  const Sorted sorted{per_tuple(), per_tuple()};
  add_sort(rows.output(), Lanes({tuples}, 0), tuples, /*largest=*/false, sorted, builder);

  // Integer sums and products wrap round in 64 bits.
  const bool wraps =
      !is_float(x.dtype()) && (kind == op::ScatterKind::add || kind == op::ScatterKind::multiply);
  Epilogue epilogue(wraps ? DataType::uint64 : x.dtype(), width_for(inner));
  if (wraps) {
    const bool is_bool = x.dtype() == DataType::boolean;
    epilogue.append(x.dtype(), epilogue.value() + (is_bool ? " != 0" : ""));
  }
  builder.complete(epilogue);
  Launch launch = launch_over(x.count(), "scatter", {"scatter"}, epilogue, builder.traits());
  launch.define("COMBINE", combination_of(kind))
      .define("LONG_SUMS", !wraps && kind == op::ScatterKind::add && tuples > longest_plain_sum)
      .reads("x", builder.operand(x))
      .reads("updates", builder.operand(node.input(2)))
      .reads("rows", sorted.values)
      .reads("order", sorted.places)
      .size("tuples", tuples)
      .divisor("inner", inner);
  builder.add(std::move(launch));
}

}  // namespace ulna::opencl
