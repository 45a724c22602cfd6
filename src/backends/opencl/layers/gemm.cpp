#include <algorithm>
#include <cmath>

#include "backends/opencl/layers/product.hpp"
#include "base/arithmetic.hpp"

// The tiles that a GEMM can have, and the choice among them. kernels/gemm.cl has the overview.

namespace ulna::opencl {
namespace {

enum class Family { direct, tiled, tensor };

constexpr int warp_size = 32;

/// The names are those of the kernels' macros. For the tensor cores, an item is a warp.
struct Tiling {
  Family family;
  int tile_m, tile_n, tile_k;
  int item_m, item_n;
  int slices, stages;
  /// Only these are used untuned. They are few, because each costs programs to compile.
  bool is_default = false;

  int group_size() const {
    return tile_m / item_m * (tile_n / item_n) * slices *
           (family == Family::tensor ? warp_size : 1);
  }

  /// The larger of the stages and a band of sums, as the family's layout file has them.
  size_t local_bytes(size_t sum_size) const {
    if (family == Family::tensor) {
      return std::max(stages * (tile_m + tile_n) * tile_k * 2,
                      slices * (tile_m / item_m * 16) * (tile_n + 8) * 4);
    }
    const int staged = stages * (tile_m * (tile_k + 4) + tile_k * tile_n);
    return family == Family::direct ? 0
                                    : sum_size * std::max(staged, slices * tile_m / item_m *
                                                                      std::min(item_m, 4) * tile_n);
  }
};

using enum Family;

// clang-format off
constexpr Tiling tilings[] = {
    // family  m    n    k   item    slices, stages
    {direct,  32,  64,   4,  4,  8,  1, 0, true},
    {direct,  64,  16,   4,  4,  4,  1, 0, true},
    {direct,   1, 256,   4,  1,  4,  1, 0, true},
    {direct,  16,  16,   4,  4,  4,  1, 0, true},
    {direct,   4,   4,   4,  4,  4,  1, 0, true},
    {direct,  32,  32,   4,  4,  4,  1, 0},
    {direct,  64,  32,   4,  8,  4,  1, 0},
    {direct,  32,  32,   4,  2,  4,  1, 0},

    {tiled,  128,  64,  16,  8,  8,  1, 3},
    {tiled,   64, 128,  16,  8,  8,  1, 3},
    {tiled,   64,  64,  16,  8,  8,  1, 2},
    {tiled,   64,  64,  32,  8,  8,  2, 2, true},
    {tiled,   64,  64,  16,  4,  4,  1, 4},
    {tiled,  128,  32,  16,  8,  4,  1, 2},
    {tiled,   64,  32,  16,  4,  4,  1, 3, true},
    {tiled,  128,  16,  16,  4,  4,  1, 2},
    {tiled,   64,  32,  32,  8,  4,  4, 3},
    {tiled,   32,  64,  32,  8,  4,  4, 3},
    {tiled,   32,  32,  32,  4,  4,  2, 4},
    {tiled,   32,  32,  32,  4,  4,  4, 4},
    {tiled,   16,  32,  64,  4,  4,  8, 3, true},
    {tiled,   32,  16,  64,  4,  4,  8, 3},
    {tiled,   16,  16,  64,  4,  4, 16, 4},
    {tiled,    4,  16, 128,  2,  4, 32, 4},

    {tensor, 128, 128,  32, 64, 64,  1, 3, true},
    {tensor, 128, 128,  32, 64, 64,  1, 2},
    {tensor, 128, 128,  32, 64, 32,  1, 3},
    {tensor, 256,  64,  32, 64, 64,  1, 2},
    {tensor, 128,  64,  32, 64, 32,  1, 3},
    {tensor, 128,  64,  64, 64, 32,  1, 2},
    {tensor,  64, 128,  32, 32, 64,  1, 3},
    {tensor,  64,  64,  32, 32, 32,  1, 4, true},
    {tensor,  64,  64,  64, 32, 32,  2, 3},
    {tensor, 128,  32,  32, 32, 32,  1, 2, true},
    {tensor, 128,  16,  32, 32, 16,  1, 2},
    {tensor,  64,  32,  32, 16, 32,  1, 3},
    {tensor,  64,  32,  64, 32, 16,  2, 3},
    {tensor,  32,  64,  64, 32, 16,  2, 3},
    {tensor,  32,  32,  64, 16, 16,  2, 5},
    {tensor,  16,  32, 128, 16, 16,  4, 3, true},
    {tensor,  16,  16, 128, 16, 16,  8, 5},
};
// clang-format on

constexpr int split_counts[] = {1, 2, 3, 4, 6, 8, 16};
/// A shallower split would spend longer on writing its sums than on making them.
constexpr int64_t least_split_depth = 128;
/// With more groups than this for each compute unit, the device is full without splits.
constexpr int64_t most_split_groups_per_unit = 12;

/// Computing more elements of x than this takes a compute unit far longer than a launch does.
constexpr int64_t most_fed_per_unit = 32768;
/// What every device takes.
constexpr size_t most_argument_bytes = 1024;

struct GemmProblem : Gemm {
  DataType sum;
  Parameters product;
  JobBuilder* builder;

  int64_t tiles(const Tiling& tiling) const {
    return batches * ceil_div(rows, tiling.tile_m) * ceil_div(columns, tiling.tile_n);
  }
  int64_t split_depth(const Tiling& tiling, int splits) const {
    return round_up(ceil_div(depth, splits), tiling.tile_k);
  }
  bool has_long_sums(const Tiling& tiling, int splits) const {
    // Tensor cores round once in 16 terms, but towards zero, which is twice as bad.
    const int terms_per_rounding = tiling.family == tensor ? 8 : 1;
    return is_float(sum) &&
           split_depth(tiling, splits) > longest_plain_product * tiling.slices * terms_per_rounding;
  }
};

/// What both the product and the joining of its splits take.
Parameters result_parameters(const GemmProblem& gemm) {
  return Parameters()
      .append(gemm.product)
      .size("rows", gemm.rows)
      .size("columns", gemm.columns)
      .size("y_stride", gemm.columns * (gemm.is_grouped ? gemm.batches : 1))
      .size("y_batch", gemm.columns * (gemm.is_grouped ? 1 : gemm.rows))
      .size("channel_batch", gemm.channel_batch);
}

/// All but x and the result.
Launch product_launch(const GemmProblem& gemm, const Tiling& tiling, int splits) {
  Launch launch("gemm_direct", {"sums", "window", "gemm"}, gemm.tiles(tiling) * splits,
                tiling.group_size());
  if (tiling.family == direct) {
    launch.files.emplace_back("gemm_direct");
  } else if (tiling.family == tiled) {
    launch.kernel = "gemm_tiled";
    launch.files.insert(launch.files.end(), {"gemm_tiled_layout", "gemm_feed", "gemm_stages",
                                             "gemm_exit", "gemm_tiled"});
    launch.define("X_VECTOR", 4)
        .define("ASYNC", gemm.builder->traits().has_inline_ptx &&
                             gemm.x.storage == DataType::float32 &&
                             gemm.w.storage == DataType::float32);
  } else {
    launch.kernel = "gemm_tensor";
    launch.files.insert(launch.files.end(), {"tensor_cores", "gemm_tensor_layout", "gemm_feed",
                                             "gemm_stages", "gemm_exit", "gemm_tensor"});
    launch.define("ASYNC").define("X_VECTOR", gemm.run % 8 == 0 ? 8 : 4);
  }
  launch.append(result_parameters(gemm))
      .append(gemm.window)
      .define("TILE_M", tiling.tile_m)
      .define("TILE_N", tiling.tile_n)
      .define("TILE_K", tiling.tile_k)
      .define("ITEM_M", tiling.item_m)
      .define("ITEM_N", tiling.item_n)
      .define("SLICES", tiling.slices)
      .define("STAGES", tiling.stages)
      .define("LONG_SUMS", gemm.has_long_sums(tiling, splits))
      .reads("w", gemm.w)
      .size("depth", gemm.depth)
      .size("w_stride", gemm.w_stride())
      .size("x_batch", gemm.x_batch)
      .size("w_batch", gemm.w_batch)
      .size("split_depth", gemm.split_depth(tiling, splits))
      .divisor("splits", splits)
      .divisor("row_tiles", ceil_div(gemm.rows, tiling.tile_m))
      .divisor("column_tiles", ceil_div(gemm.columns, tiling.tile_n));
  return launch;
}

Launches launches_for(const GemmProblem& gemm, const Tiling& tiling, int splits,
                      const Epilogue& epilogue) {
  Launch product = product_launch(gemm, tiling, splits);
  product.reads("x", gemm.x);
  if (splits == 1) {
    epilogue.attach_to(product);
    return {product};
  }
  const int64_t count = gemm.batches * gemm.rows * gemm.w_stride();
  const Operand partial = gemm.builder->scratch(gemm.sum, splits * count);
  product.writes("partial", partial).size("batches", gemm.batches);

  const int group_size = gemm.builder->traits().usual_group_size();
  Launch join("gemm_join", {"sums", "gemm", "gemm_join"}, ceil_div(count / 4, group_size),
              group_size);
  join.append(result_parameters(gemm))
      .reads("partial", partial)
      .size("count", count)
      .size("split_count", splits)
      .divisor("partial_rows", gemm.rows)
      .divisor("partial_columns", gemm.w_stride());
  epilogue.attach_to(join);
  return {product, join};
}

/// The job before, if it computes x and nothing else that the product and its epilogue need.
const Job* feeder_of(const GemmProblem& gemm, const Epilogue& epilogue) {
  const std::vector<Job>& jobs = gemm.builder->jobs;
  if (jobs.empty() || !jobs.back().feeder) {
    return nullptr;
  }
  const Job& job = jobs.back();
  const bool is_x = job.epilogue.output().tensor == gemm.x.tensor && !gemm.has_window() &&
                    job.feeder->row_length == gemm.depth &&
                    job.result.count() == gemm.rows * gemm.depth;
  return is_x && gemm.w.tensor != gemm.x.tensor && !epilogue.reads(gemm.x) ? &job : nullptr;
}

/// `is_shared` says whether other kernels read x too.
Launch fed_launch(GemmProblem gemm, const Tiling& tiling, const Feeder& feeder, bool is_shared,
                  const Epilogue& epilogue) {
  const int64_t copies = gemm.batches * ceil_div(gemm.columns, tiling.tile_n);
  gemm.x_batch = gemm.rows * gemm.depth;
  Launch launch = product_launch(gemm, tiling, 1);
  launch.writes("x", gemm.builder->scratch(gemm.x.storage, copies * gemm.x_batch));
  if (is_shared) {
    launch.writes("shared_x", gemm.x).size("copies", copies);
  }
  Launch feeding = feeder.launch(tiling.tile_m, tiling.group_size());
  feeding.define("FED_ROWS", tiling.tile_m);
  launch.embed(std::move(feeding));
  epilogue.attach_to(launch);
  return launch;
}

/// What a compute unit does in a cycle.
struct Rates {
  double multiplications;
  /// Of elements, from the second-level cache.
  double loads;
  /// The multiplications that it could have done instead of bringing an element to an item.
  double operand_cost;
};

constexpr Rates plain_rates{.multiplications = 128, .loads = 8, .operand_cost = 2};
constexpr Rates tensor_rates{.multiplications = 1024, .loads = 16, .operand_cost = 8};

/// A rough count of cycles, good only for ranking the default tilings. The constants, like the
/// choice of those, are fitted to tuning results on an H100.
double estimate(const GemmProblem& gemm, const Tiling& tiling, int splits, const Traits& traits) {
  // A group smaller than this leaves lanes idle.
  constexpr double least_busy_group = 64;
  constexpr double sums_emitted_per_cycle = 16;
  // However little a stage has to do, its loads take this long.
  constexpr double stage_cycles = 250;
  constexpr double join_launch_cycles = 10000;
  constexpr double join_cycles_per_split = 50;

  const Rates& rates = tiling.family == tensor ? tensor_rates : plain_rates;
  const double area = tiling.tile_m * tiling.tile_n;
  const double waste = (1 + rates.operand_cost * (1.0 / tiling.item_m + 1.0 / tiling.item_n)) *
                       std::max(1.0, least_busy_group / tiling.group_size());
  const double multiplying = waste * area / rates.multiplications;
  const double loading = (tiling.tile_m + tiling.tile_n) / rates.loads;
  const auto depth = static_cast<double>(gemm.split_depth(tiling, splits));
  const double tile =
      depth * std::max(multiplying, loading) + area * tiling.slices / sums_emitted_per_cycle;
  const auto rounds =
      static_cast<double>(ceil_div(gemm.tiles(tiling) * splits, traits.compute_units));
  return std::max(rounds * tile, stage_cycles * depth / tiling.tile_k) +
         (splits > 1 ? join_launch_cycles + join_cycles_per_split * splits : 0);
}

bool suits(const GemmProblem& gemm, const Tiling& tiling, int splits, const Traits& traits) {
  if (splits > 1) {
    const bool has_empty_split = gemm.split_depth(tiling, splits) * (splits - 1) >= gemm.depth;
    if (has_empty_split || gemm.depth < least_split_depth * splits ||
        gemm.tiles(tiling) * splits > most_split_groups_per_unit * traits.compute_units) {
      return false;
    }
  }
  return tiling.group_size() <= traits.group_size &&
         tiling.local_bytes(size_of(gemm.sum)) <= traits.local_bytes &&
         gemm.tiles(tiling) * tiling.group_size() <= largest_tensor;
}

std::string name_of(const Tiling& tiling) {
  return format("{}x{}x{} items {}x{} slices {} stages {}", tiling.tile_m, tiling.tile_n,
                tiling.tile_k, tiling.item_m, tiling.item_n, tiling.slices, tiling.stages);
}

/// Whether the launch saved is worth the work repeated depends on the driver, so only the tuner
/// chooses these.
std::vector<Variant> fed_variants(const std::shared_ptr<const GemmProblem>& gemm, Family family,
                                  const Epilogue& epilogue) {
  const Job* feeder = feeder_of(*gemm, epilogue);
  if (feeder == nullptr || family == direct) {
    return {};
  }
  const Traits& traits = gemm->builder->traits();
  const bool is_shared = gemm->builder->has_other_readers(feeder->result);
  std::vector<Variant> variants;
  for (const Tiling& tiling : tilings) {
    const int64_t fed = gemm->tiles(tiling) * tiling.tile_m * gemm->depth;
    if (tiling.family == family && suits(*gemm, tiling, 1, traits) &&
        tiling.tile_m <= tiling.group_size() && fed <= most_fed_per_unit * traits.compute_units) {
      const auto launches = [=, form = *feeder->feeder](const Epilogue& end) {
        return Launches{fed_launch(*gemm, tiling, form, is_shared, end)};
      };
      variants.push_back({name_of(tiling) + " fed", launches, true});
    }
  }
  if (!variants.empty() &&
      variants[0].launches(epilogue)[0].argument_bytes() > most_argument_bytes) {
    return {};
  }
  return variants;
}

}  // namespace

void add_gemm(const Gemm& gemm, const Product& product, JobBuilder& builder) {
  struct Candidate {
    const Tiling* tiling;
    int splits;
    double cycles;
  };
  const Traits& traits = builder.traits();
  const auto problem = std::make_shared<const GemmProblem>(
      GemmProblem{gemm, product.sum(), product.parameters(), &builder});
  const Family best =
      product.uses_tensor_cores() ? tensor : (traits.has_fast_local ? tiled : direct);

  std::vector<Candidate> candidates;
  const auto add_family = [&](Family family) {
    for (const Tiling& tiling : tilings) {
      for (const int splits : split_counts) {
        if (tiling.family == family && suits(*problem, tiling, splits, traits)) {
          candidates.push_back({&tiling, splits, estimate(*problem, tiling, splits, traits)});
        }
      }
    }
  };
  add_family(best);
  if (candidates.empty()) {
    add_family(direct);
  }
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) {
                     return std::pair(!a.tiling->is_default, a.cycles) <
                            std::pair(!b.tiling->is_default, b.cycles);
                   });

  std::vector<Variant> variants;
  for (const Candidate& candidate : candidates) {
    const Tiling& tiling = *candidate.tiling;
    const int splits = candidate.splits;
    variants.push_back(
        {format("{} splits {}", name_of(tiling), splits), [=](const Epilogue& epilogue) {
           return launches_for(*problem, tiling, splits, epilogue);
         }});
  }
  const Epilogue epilogue = product.complete_epilogue(width_for(gemm.columns));
  std::string description = format("gemm {} {}x[{}x{}x{}]{}", gemm.x.storage, gemm.batches,
                                   gemm.rows, gemm.columns, gemm.depth, gemm.window_description);
  if (const std::vector<Variant> fed = fed_variants(problem, best, epilogue); !fed.empty()) {
    variants.insert(variants.end(), fed.begin(), fed.end());
    description += format(" after {}", builder.jobs.back().description);
  }
  builder.add(std::move(description), epilogue, std::move(variants));
}

}  // namespace ulna::opencl
