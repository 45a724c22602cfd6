#include "backends/opencl/layers/schemes.hpp"

#include <algorithm>

#include "backends/opencl/hopper.hpp"
#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

constexpr int warp_size = 32;

using enum Family;

// clang-format off
constexpr Tiling tilings[] = {
    // family  m    n    k   item    slices, stages, is default, turns x
    {direct,  32,  64,   4,  4,  8,  1, 0, true},
    {direct,  64,  16,   4,  4,  4,  1, 0, true},
    {direct,   1, 256,   4,  1,  4,  1, 0, true},
    {direct,  16,  16,   4,  4,  4,  1, 0, true},
    {direct,   4,   4,   4,  4,  4,  1, 0, true},
    {direct,  32,  32,   4,  4,  4,  1, 0},
    {direct,  64,  32,   4,  8,  4,  1, 0},
    {direct,  32,  32,   4,  2,  4,  1, 0},

    {tiled,   64, 128,  16,  8,  8,  1, 2, true, true},
    {tiled,   32, 128,  32,  8,  8,  2, 2, true, true},
    {tiled,   32,  64,  32,  8,  8,  4, 3, true, true},
    {tiled,   16,  64,  64,  8,  8,  8, 2, true, true},
    {tiled,   64,  64,  32,  8,  8,  2, 2, false, true},

    {tiled,  128,  64,  16,  8,  8,  1, 3},
    {tiled,   64, 128,  16,  8,  8,  1, 3},
    {tiled,   64,  64,  16,  8,  8,  1, 2},
    {tiled,   64,  64,  32,  8,  8,  2, 2, true},
    {tiled,   64,  64,  16,  4,  4,  1, 4},
    {tiled,  128,  32,  16,  8,  4,  1, 2},
    {tiled,   64,  32,  16,  4,  4,  1, 3, true},
    {tiled,  128,  16,  16,  4,  4,  1, 2, true},
    {tiled,   64,  32,  32,  8,  4,  4, 3},
    {tiled,   32,  64,  32,  8,  4,  4, 3, true},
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
    {tensor, 256,  16,  32, 64, 16,  1, 2, true},
    {tensor,  64,  32,  32, 16, 32,  1, 3},
    {tensor,  64,  32,  64, 32, 16,  2, 3},
    {tensor,  32,  64,  64, 32, 16,  2, 3},
    {tensor,  32,  32,  64, 16, 16,  2, 5},
    {tensor,  16,  32, 128, 16, 16,  4, 3, true},
    {tensor,  16,  16, 128, 16, 16,  8, 5},

    {warpgroup, 128, 256,  64,  64, 256, 1, 4, true},
    {warpgroup, 128, 192,  64,  64, 192, 1, 5, true},
    {warpgroup, 128, 192,  64,  64, 192, 1, 2},
    {warpgroup, 128, 128,  64,  64, 128, 1, 3, true},
    {warpgroup, 128, 128,  64, 128, 128, 1, 3},
    {warpgroup, 128, 128,  64,  64, 128, 1, 6},
    {warpgroup, 128,  64,  64, 128,  64, 1, 3, true},
    {warpgroup, 128,  64,  64,  64,  64, 1, 2},
    {warpgroup,  64, 128,  64,  64, 128, 1, 3, true},
    {warpgroup,  64, 128,  64,  64, 128, 1, 8, true},
    {warpgroup,  64, 128, 128,  64, 128, 1, 4},
    {warpgroup,  64,  64,  64,  64,  64, 1, 3},
    {warpgroup,  64,  64, 128,  64,  64, 1, 6, true},
    {warpgroup,  64,  32, 128,  64,  32, 1, 6},
};
// clang-format on

constexpr int split_counts[] = {2, 3, 4, 6, 8, 16};
/// A shallower split would spend longer on writing its sums than on making them.
constexpr int64_t least_split_depth = 128;
/// The group that takes the last ticket holds its whole tile in registers.
constexpr int most_joined_sums_per_item = 64;

/// Computing more elements of x than this takes a compute unit far longer than a launch does.
constexpr int64_t most_fed_per_unit = 32768;
/// A larger tile than this is not left partly idle, since a smaller one would do.
constexpr int least_fed_tile = 16;

bool suits(const Scheme& scheme, const Gemm& gemm, const Traits& traits) {
  const Tiling& tiling = scheme.tiling;
  const int64_t tiles = scheme.tiles(gemm);
  if (scheme.splits > 1) {
    const bool has_empty_split = scheme.split_depth(gemm) * (scheme.splits - 1) >= gemm.depth;
    if (has_empty_split || gemm.depth < least_split_depth * scheme.splits ||
        tiles * scheme.splits > most_split_groups_per_unit * traits.compute_units) {
      return false;
    }
  }
  if (scheme.takes_tickets &&
      (!traits.has_inline_ptx || tiling.family == direct ||
       tiling.tile_m * tiling.tile_n > most_joined_sums_per_item * tiling.group_size())) {
    return false;
  }
  if (scheme.is_fed &&
      (tiling.family == direct || tiling.family == warpgroup ||
       tiling.tile_m > tiling.group_size() ||
       tiles * scheme.tile_rows * gemm.depth > most_fed_per_unit * traits.compute_units)) {
    return false;
  }
  if (tiling.turns_x && (gemm.run % tiling.tile_k != 0 || gemm.x.storage != DataType::float32 ||
                         gemm.w.storage != DataType::float32 || scheme.is_fed)) {
    return false;
  }
  if (tiling.family == warpgroup && (!traits.has_warpgroups || scheme.has_long_sums(gemm))) {
    return false;
  }
  const size_t local_bytes = tiling.family == warpgroup ? hopper_local_bytes : traits.local_bytes;
  return tiling.group_size() <= traits.group_size && tiling.local_bytes(gemm.sum) <= local_bytes &&
         tiles * tiling.group_size() <= largest_tensor;
}

std::vector<Scheme> schemes_of(std::initializer_list<Family> families, const Gemm& gemm,
                               bool can_be_fed, const Traits& traits) {
  std::vector<Scheme> schemes;
  const auto consider = [&](const Scheme& scheme) {
    if (suits(scheme, gemm, traits)) {
      schemes.push_back(scheme);
    }
  };
  for (const Tiling& tiling : tilings) {
    if (std::ranges::count(families, tiling.family) == 0) {
      continue;
    }
    consider({tiling});
    if (tiling.is_default && tiling.family != warpgroup) {
      consider({.tiling = tiling, .takes_tickets = true});
    }
    for (const int splits : split_counts) {
      consider({tiling, splits});
      consider({.tiling = tiling, .splits = splits, .takes_tickets = true});
    }
    if (can_be_fed) {
      consider({.tiling = tiling, .is_fed = true});
    }
    if (can_be_fed && gemm.feeder_takes_any_rows && tiling.tile_m == least_fed_tile) {
      for (const int rows : {8, 4, 2}) {
        consider({.tiling = tiling, .is_fed = true, .tile_rows = rows});
      }
    }
  }
  return schemes;
}

}  // namespace

int Tiling::group_size() const {
  const int item_size = family == warpgroup ? warpgroup_size : (family == tensor ? warp_size : 1);
  return tile_m / item_m * (tile_n / item_n) * slices * item_size;
}

size_t Tiling::local_bytes(DataType sum) const {
  const auto larger = [sum](size_t staged, DataType staged_type, size_t leaving) {
    return std::max(staged * size_of(staged_type), leaving * size_of(sum));
  };
  switch (family) {
    case tiled:
      return larger(stages * ((tile_m + tile_n) * tile_k + 4 * (turns_x ? tile_k : tile_m)), sum,
                    slices * tile_m / item_m * std::min(item_m, 4) * (tile_n + 4));
    case tensor:
      return larger(stages * (tile_m + tile_n) * tile_k, DataType::float16,
                    slices * (tile_m / item_m * 16) * (tile_n + 8));
    case warpgroup:
      return larger(stages * (tile_m + std::max(tile_n, 64)) * tile_k, DataType::float16,
                    (tile_m / item_m * 64) * (tile_n + 8));
    default:
      return 0;
  }
}

std::string Scheme::name() const {
  return format("{}x{}x{} items {}x{} slices {} stages {} {}{}{}", tiling.tile_m, tiling.tile_n,
                tiling.tile_k, tiling.item_m, tiling.item_n, tiling.slices, tiling.stages,
                tiling.turns_x ? "turned " : "",
                is_fed ? format("{} rows fed", tile_rows) : format("splits {}", splits),
                takes_tickets ? " with tickets" : "");
}

int64_t Scheme::tiles(const Gemm& gemm) const {
  return gemm.batches * ceil_div(gemm.rows, tile_rows) * ceil_div(gemm.columns, tiling.tile_n);
}

int64_t Scheme::split_depth(const Gemm& gemm) const {
  return round_up(ceil_div(gemm.depth, splits), tiling.tile_k);
}

bool Scheme::has_long_sums(const Gemm& gemm) const {
  // Tensor cores round once in 16 terms, but towards zero, which is twice as bad.
  const int terms_per_rounding = tiling.is_on_tensor_cores() ? 8 : 1;
  return is_float(gemm.sum) &&
         split_depth(gemm) > longest_plain_product * tiling.slices * terms_per_rounding;
}

std::vector<Scheme> schemes_for(const Gemm& gemm, bool on_tensor_cores, bool can_be_fed,
                                const Traits& traits) {
  std::vector<Scheme> schemes;
  if (on_tensor_cores) {
    schemes = schemes_of({tensor, warpgroup}, gemm, can_be_fed, traits);
  } else if (traits.has_fast_local) {
    schemes = schemes_of({tiled}, gemm, can_be_fed, traits);
  }
  if (schemes.empty()) {
    schemes = schemes_of({direct}, gemm, can_be_fed, traits);
  }
  const auto best = std::ranges::min_element(schemes, {}, [&](const Scheme& scheme) {
    return std::pair(!scheme.tiling.is_default, estimate(scheme, gemm, traits));
  });
  if (best != schemes.end()) {
    std::iter_swap(schemes.begin(), best);
  }
  return schemes;
}

}  // namespace ulna::opencl
