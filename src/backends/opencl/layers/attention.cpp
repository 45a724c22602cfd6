// Attention (ops/attention.hpp) as one kernel that never stores a score, after Dao et al.,
// "FlashAttention" (2022). Scores would be the largest tensor of a transformer, and writing and
// reading them would take longer than the arithmetic.
//
//   for each head and tile of queries:                 a work-group
//     for each block of keys:
//       stage the keys and values in local memory      all the group's queries share them
//       score them against the queries                 which stay in registers
//       if the highest score has risen, scale down the sums so far
//       total += exp(score - highest);  sums += exp(score - highest) * value
//     result = sums / total, through the epilogue
//
// In attention.cl a query can be shared by several work-items, its parts, so that few queries still
// fill the device. attention_tiled.cl tiles both products as a GEMM does, and attention_tensor.cl
// and attention_warpgroup.cl do them on NVIDIA's tensor cores. This file lists the variants of each
// for the tuner. kernels/attention_common.cl states what they are given.

#include "ops/attention.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/opencl/hopper.hpp"
#include "backends/opencl/layers/layers.hpp"
#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

/// A float32 sum of this many like terms is within 6e-5 at worst. A work-item that has more keys
/// moves its sums into a second set now and then, which takes as many registers again.
constexpr int64_t most_keys_in_a_sum = 2048;

/// The tensor cores' kernel has no registers for that. Up to here, its sums lose less than its
/// weights do by becoming halves.
constexpr int64_t most_keys_on_tensor_cores = int64_t{1} << 16;

struct AttentionProblem {
  Shape queries;
  int64_t key_count;
  int64_t value_depth;
  Parameters parameters{};
  /// Whether the queries, keys and values are all stored as float32.
  bool reads_floats = true;

  int64_t groups(int queries_per_group) const {
    return queries[0] * queries[1] * ceil_div(queries[2], queries_per_group);
  }
};

void add_view(Parameters& parameters, std::string_view name, const View& view) {
  parameters.size(format("{}_start", name), view.start)
      .sizes(format("{}_strides", name), view.strides);
}

/// For a tensor that broadcasts to the scores.
void add_score_operand(Parameters& parameters, std::string_view name, Value value,
                       JobBuilder& builder) {
  View view = builder.view(value);
  for (int axis = 0; axis < value.rank(); ++axis) {
    view.strides[axis] *= value.dim(axis) > 1 ? 1 : 0;
  }
  view.strides = concatenate(filled(4 - value.rank(), 0), view.strides);
  parameters.define(format("{}_BY_QUERY", name), view.strides[2] != 0);
  add_view(parameters.reads(name, view.operand), name, view);
}

bool has_vectors(const View& view, int64_t depth, int width = 4) {
  const Dims& strides = view.strides;
  return strides[3] == 1 &&
         (view.start | strides[0] | strides[1] | strides[2] | depth) % width == 0;
}

/// Of attention.cl. Nothing, if it needs more local memory than there is.
std::optional<Variant> variant_for(const AttentionProblem& problem, int queries, int group_size,
                                   const Traits& traits) {
  constexpr int64_t vector_bytes = 16;
  constexpr int64_t keys_per_step = 4;
  // More would leave room for too few groups on a compute unit.
  constexpr int64_t staging_bytes = 16 << 10;
  constexpr uint64_t most_keys = 64;
  const int64_t value_vectors = ceil_div(problem.value_depth, 4);
  const int64_t key_bytes = (ceil_div(problem.queries[3], 4) + value_vectors) * vector_bytes;
  const auto room = std::min<uint64_t>(staging_bytes, traits.local_bytes / 2);
  const int64_t keys =
      std::max<int64_t>(group_size / queries * keys_per_step,
                        std::bit_floor(std::min<uint64_t>(most_keys, room / key_bytes)));
  const int64_t bytes = std::max(keys * key_bytes, group_size * (value_vectors + 1) * vector_bytes);
  if (group_size > traits.group_size || bytes >= static_cast<int64_t>(traits.local_bytes)) {
    return std::nullopt;
  }
  const auto launches = [=](const Epilogue& epilogue) {
    Launch launch("attention", {"attention_common", "attention"}, problem.groups(queries),
                  group_size);
    launch.append(problem.parameters)
        .define("QUERIES", queries)
        .define("KEYS", keys)
        .divisor("query_tiles", ceil_div(problem.queries[2], queries));
    if (problem.key_count > group_size / queries * most_keys_in_a_sum) {
      launch.define("CARRY_KEYS", most_keys_in_a_sum / 2);
    }
    epilogue.attach_to(launch);
    return Launches{launch};
  };
  return Variant{format("{} queries in {}", queries, group_size), launches};
}

/// In order of preference: few items for a query, unless the device would be left half idle.
std::vector<Variant> variants_for(const AttentionProblem& problem, const Traits& traits) {
  std::vector<Variant> variants;
  std::vector<Variant> wasteful;
  for (const int group_size : {128, 256, 64, 16, 4}) {
    for (const int parts : {1, 2, 4, 8, 16}) {
      const int queries = group_size / parts;
      const auto variant =
          queries > 0 ? variant_for(problem, queries, group_size, traits) : std::nullopt;
      // Tiny groups are only for devices on which few others fit.
      if (!variant || (group_size < 64 && variants.size() + wasteful.size() >= 5)) {
        continue;
      }
      const bool fills = problem.groups(queries) >= 2 * traits.compute_units;
      const bool suits = parts == 16 || (fills && queries < 2 * problem.queries[2]);
      (suits ? variants : wasteful).push_back(*variant);
    }
  }
  variants.insert(variants.end(), wasteful.begin(), wasteful.end());
  return variants;
}

/// The shape of attention_tiled.cl's work, in the words of its macros.
struct AttentionTile {
  int queries, keys;
  int item_queries, parts;
  /// With fewer than this it is left to the tuner.
  double least_groups_per_unit = HUGE_VAL;

  int group_size() const { return queries / item_queries * parts; }
};

/// Larger ones do more for each load, but leave a device idle sooner. The least numbers of groups
/// are fitted to timings on an H100.
constexpr AttentionTile attention_tiles[] = {
    {64, 32, 4, 8, 4}, {24, 64, 4, 16, 2}, {16, 64, 2, 16, 0.5}, {16, 32, 2, 8, 0.5},
    {32, 32, 4, 8},    {64, 32, 8, 8},     {64, 64, 4, 8}};

/// Nothing, if the device or the registers are too small for it.
std::optional<Variant> tiled_variant(const AttentionProblem& problem, const AttentionTile& tile,
                                     const Traits& traits) {
  constexpr int64_t most_sums_per_item = 64;
  const bool has_long_sums = problem.key_count > most_keys_in_a_sum;
  const int64_t depth = problem.queries[3];
  const int64_t floats = tile.queries * (depth + tile.keys + 4 + tile.parts) +
                         tile.keys * (depth + 1 + problem.value_depth);
  const int64_t sums = tile.item_queries * problem.value_depth / tile.parts;
  if (tile.group_size() > traits.group_size || floats * sizeof(float) >= traits.local_bytes ||
      sums * (has_long_sums ? 2 : 1) > most_sums_per_item) {
    return std::nullopt;
  }
  const bool is_async = traits.has_inline_ptx && problem.reads_floats;
  const auto launches = [=](const Epilogue& epilogue) {
    Launch launch("attention_tiled", {"attention_common", "async_copy", "attention_tiled"},
                  problem.groups(tile.queries), tile.group_size());
    launch.append(problem.parameters)
        .define("KEYS", tile.keys)
        .define("PARTS", tile.parts)
        .define("ITEM_QUERIES", tile.item_queries)
        .define("ASYNC", is_async)
        .define("LONG_SUMS", has_long_sums)
        .divisor("query_tiles", ceil_div(problem.queries[2], tile.queries));
    epilogue.attach_to(launch);
    return Launches{launch};
  };
  return Variant{
      format("{}x{} items {} parts {}", tile.queries, tile.keys, tile.item_queries, tile.parts),
      launches};
}

/// The default is the first tile that the queries fill, and that fills the device, if there is one.
std::vector<Variant> with_tiled_variants(const AttentionProblem& problem, const Traits& traits) {
  std::vector<Variant> variants = variants_for(problem, traits);
  bool has_default = false;
  for (const AttentionTile& tile : attention_tiles) {
    if (const std::optional<Variant> variant = tiled_variant(problem, tile, traits)) {
      const auto groups = static_cast<double>(problem.groups(tile.queries));
      const bool is_default = !has_default && 2 * problem.queries[2] > tile.queries &&
                              groups >= tile.least_groups_per_unit * traits.compute_units;
      has_default |= is_default;
      variants.insert(is_default ? variants.begin() : variants.end(), *variant);
    }
  }
  return variants;
}

bool suits_tensor_cores(const View& view, int64_t depth) {
  // Deeper heads would not fit in the registers.
  return view.operand.storage == DataType::float16 && has_vectors(view, depth, 8) &&
         depth % 16 == 0 && depth <= 128;
}

/// Each warp has 16 queries. `keys` are staged at once.
Variant tensor_core_variant(const AttentionProblem& problem, int warps, int keys,
                            bool in_warpgroups) {
  const int queries = 16 * warps;
  const auto launches = [=](const Epilogue& epilogue) {
    const std::string_view kernel = in_warpgroups ? "attention_warpgroup" : "attention_tensor";
    Launch launch(kernel,
                  {"attention_common", "async_copy", "tensor_cores", "attention_rows", kernel},
                  problem.groups(queries), 32 * warps);
    launch.append(problem.parameters)
        .define("KEYS", keys)
        .divisor("query_tiles", ceil_div(problem.queries[2], queries));
    if (in_warpgroups) {
      launch.files.insert(launch.files.begin(), "warpgroups");
      launch.append(warpgroup_parameters({keys, problem.value_depth}));
    }
    epilogue.attach_to(launch);
    return Launches{launch};
  };
  return {format("{} warps on {} keys{}", warps, keys, in_warpgroups ? " in warp-groups" : ""),
          launches};
}

std::vector<Variant> tensor_core_variants(const AttentionProblem& problem, const Traits& traits) {
  std::vector<Variant> variants;
  // Over many keys, two warp-groups share what they stage. Over few, smaller groups overlap better.
  constexpr int64_t many_keys = 512;
  const bool shares =
      problem.key_count >= many_keys && problem.groups(16 * 8) >= traits.compute_units;
  // A group that has a compute unit nearly to itself has registers for more keys at once.
  const bool takes_more = problem.key_count >= many_keys && !shares && problem.queries[3] <= 64 &&
                          problem.value_depth <= 64;
  for (const int keys : {takes_more ? 128 : 64, takes_more ? 64 : 128}) {
    for (const int warps : {shares ? 8 : 4, shares ? 4 : 8}) {
      if (traits.has_warpgroups && 32 * warps <= traits.group_size) {
        variants.push_back(tensor_core_variant(problem, warps, keys, true));
      }
    }
  }
  // What leaves most of the device idle, and has few keys, is done sooner in smaller groups.
  const bool is_small =
      problem.key_count <= 128 && 4 * problem.groups(16 * 4) <= traits.compute_units;
  for (const int warps : {4, 8, 2, 1}) {
    if (32 * warps <= traits.group_size) {
      variants.insert(is_small && warps == 2 ? variants.begin() : variants.end(),
                      tensor_core_variant(problem, warps, 64, false));
    }
  }
  return variants;
}

}  // namespace

void add_attention(const Node& node, JobBuilder& builder) {
  const auto& attention = *node.op.as<op::Attention>();
  const Shape& y = node.output().shape();
  const Shape& keys = node.input(1).shape();
  AttentionProblem problem{node.input(0).shape(), keys[2], y[3]};
  Parameters& parameters = problem.parameters;
  // Each key is staged, scored and added in loops over its vectors.
  builder.require_loop(keys[2] * ceil_div(keys[3], 4));

  View result{Operand(), 0, strides_of(y)};
  if (const Node* transpose = builder.chain().transpose) {
    const op::StridedCopy& copy = *transpose->op.as<op::StridedCopy>();
    result.strides = permute(strides_of(copy.shape), inverse_permutation(copy.axes));
  }
  add_view(parameters, "y", result);
  bool is_wide = has_vectors(result, y[3]);
  bool on_tensor_cores =
      is_wide && builder.traits().has_inline_ptx && keys[2] <= most_keys_on_tensor_cores;
  for (const auto& [slot, name] : {std::pair(0, "q"), {1, "k"}, {2, "v"}}) {
    const View view = builder.view(node.input(slot));
    add_view(parameters.reads(name, view.operand), name, view);
    problem.reads_floats &= view.operand.storage == DataType::float32;
    is_wide = is_wide && has_vectors(view, node.input(slot).dim(3));
    on_tensor_cores = on_tensor_cores && suits_tensor_cores(view, node.input(slot).dim(3));
  }
  if (const Value bias = node.input(op::Attention::bias_slot)) {
    add_score_operand(parameters.define("HAS_BIAS"), "bias", bias, builder);
  }
  if (const Value visible = node.input(op::Attention::visible_slot)) {
    parameters.define("HAS_VISIBLE").real("fill", attention.fill);
    add_score_operand(parameters, "visible", visible, builder);
  }
  parameters.define("DEPTH", keys[3])
      .define("VALUE_DEPTH", y[3])
      .define(format("ZEROED_{}", to_string(attention.zeroed)))
      .size("query_count", y[2])
      .size("key_count", keys[2])
      .divisor("heads", y[1])
      .divisor("heads_per_key", y[1] / keys[1])
      .real("scale", attention.scale);

  Epilogue epilogue(DataType::float32, is_wide ? 4 : 1);
  builder.complete(epilogue);
  const auto in_floats =
      is_wide && builder.traits().has_fast_local ? with_tiled_variants : variants_for;
  builder.add(format("attention {} on {}", y, keys), epilogue,
              (on_tensor_cores ? tensor_core_variants : in_floats)(problem, builder.traits()));
}

}  // namespace ulna::opencl
