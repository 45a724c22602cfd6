#include <algorithm>
#include <cmath>

#include "backends/opencl/layers/schemes.hpp"
#include "base/arithmetic.hpp"

// The cost rules that choose a GEMM's scheme where it has not been tuned.

namespace ulna::opencl {
namespace {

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
double rough_cycles(const Scheme& scheme, const Gemm& gemm, const Traits& traits) {
  // A group smaller than this leaves lanes idle.
  constexpr double least_busy_group = 64;
  constexpr double sums_emitted_per_cycle = 16;
  // However little a stage has to do, its loads take this long.
  constexpr double stage_cycles = 250;
  constexpr double join_launch_cycles = 10000;
  constexpr double join_cycles_per_split = 50;

  if (scheme.is_fed || scheme.takes_tickets) {
    return HUGE_VAL;  // What a launch costs depends on the driver, so these are left to the tuner.
  }
  const Tiling& tiling = scheme.tiling;
  const int splits = scheme.splits;
  const Rates& rates = tiling.is_on_tensor_cores() ? tensor_rates : plain_rates;
  const double area = tiling.tile_m * tiling.tile_n;
  const double waste = (1 + rates.operand_cost * (1.0 / tiling.item_m + 1.0 / tiling.item_n)) *
                       std::max(1.0, least_busy_group / tiling.group_size());
  const double multiplying = waste * area / rates.multiplications;
  const double loading = (tiling.tile_m + tiling.tile_n) / rates.loads;
  const auto depth = static_cast<double>(scheme.split_depth(gemm));
  const double tile =
      depth * std::max(multiplying, loading) + area * tiling.slices / sums_emitted_per_cycle;
  const auto rounds =
      static_cast<double>(ceil_div(scheme.tiles(gemm) * splits, traits.compute_units));
  return std::max(rounds * tile, stage_cycles * depth / tiling.tile_k) +
         (splits > 1 ? join_launch_cycles + join_cycles_per_split * splits : 0);
}

/// What one of Hopper's compute units does in a microsecond, and what takes the same microseconds
/// whatever its size. Each set is fitted to all default tilings on the layers of several networks.
struct HopperRates {
  double loads;
  double multiplications;
  /// As in Rates.
  double operand_cost;
  double emitted_sums;
  double group_start;
  double load_latency;
};

/// Timed on an H100.
constexpr HopperRates float_rates{2.28e+04, 2.51e+05, 0.42, 1.2e+04, 1.1, 0.61};
/// Timed on an H200.
constexpr HopperRates warp_rates{6.9e+04, 1.9e+06, 0, 1.4e+04, 1.1, 0.42};
constexpr HopperRates warpgroup_rates{6.9e+04, 5.5e+06, 0, 1.4e+04, 1.1, 0.42};

/// Floats and halves on Hopper, where the costs of launches and tickets are known too.
double hopper_microseconds(const Scheme& scheme, const Gemm& gemm, const Traits& traits) {
  constexpr double joined_sums = 6e+03;
  // Loading an element of x, which may be in a window, against one of w.
  constexpr double x_weight = 1.2;
  constexpr double kernel = 2.9;
  constexpr double ticket = 1.5;
  constexpr double launch = 6;
  // A work-item's wait for each vector of x that it computes itself.
  constexpr double fed_vector = 0.85;
  constexpr double held_vector = 0.2;
  constexpr size_t local_bytes_per_unit = size_t{228} << 10;

  const Tiling& tiling = scheme.tiling;
  const double area = tiling.tile_m * tiling.tile_n;
  const auto [loads, multiplications, operand_cost, emitted_sums, group_start, load_latency] =
      tiling.family == Family::tiled
          ? float_rates
          : (tiling.family == Family::tensor ? warp_rates : warpgroup_rates);
  const double waste = 1 + operand_cost * (1.0 / tiling.item_m + 1.0 / tiling.item_n);
  const auto depth = static_cast<double>(scheme.split_depth(gemm));
  const double working = depth * ((x_weight * tiling.tile_m + tiling.tile_n) / loads +
                                  waste * area / multiplications) +
                         area * tiling.slices / emitted_sums;
  const double waiting = depth / tiling.tile_k * load_latency / (tiling.stages - 1);

  // The groups that a compute unit holds together share its work, and wait side by side.
  const auto groups =
      static_cast<double>(ceil_div(scheme.tiles(gemm) * scheme.splits, traits.compute_units));
  const size_t resident = local_bytes_per_unit / tiling.local_bytes(gemm.sum);
  const double waves = std::ceil(groups / static_cast<double>(resident));
  double running = kernel + waves * group_start + std::hypot(groups * working, waves * waiting);
  if (scheme.takes_tickets) {
    running += ticket + scheme.splits * area / joined_sums;
  }
  if (scheme.is_fed) {
    // It spares the feeder's own launch.
    const double vectors =
        static_cast<double>(tiling.tile_m * gemm.depth) / 4 / tiling.group_size();
    const bool is_held = vectors <= static_cast<double>(gemm.most_held_by_feeder);
    return std::max(running + groups * vectors * (is_held ? held_vector : fed_vector), launch) -
           launch;
  }
  // Of kernels that their launches hide, the faster is still better if its neighbours are slow.
  constexpr double hidden_share = 0.01;
  return std::max(running, launch) + hidden_share * running +
         (scheme.splits > 1 && !scheme.takes_tickets ? launch : 0);
}

}  // namespace

double estimate(const Scheme& scheme, const Gemm& gemm, const Traits& traits) {
  const bool is_fitted =
      scheme.tiling.is_on_tensor_cores()
          ? traits.has_warpgroups
          : traits.is_hopper && scheme.tiling.family == Family::tiled && is_float(gemm.sum);
  return is_fitted ? hopper_microseconds(scheme, gemm, traits) : rough_cycles(scheme, gemm, traits);
}

}  // namespace ulna::opencl
