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

  if (scheme.is_fed || scheme.takes_tickets || scheme.tiling.turns_x) {
    return HUGE_VAL;  // What these cost depends on the driver, so they are left to the tuner.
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
  /// Loading an element of x against one of w, in a matrix and in a window.
  double x_weight, window_weight;
  /// What a split takes beyond its share: writing its sums, and the last one's adding them up.
  double written_sums, joined_sums;
};

/// Timed on an H200.
constexpr HopperRates float_rates{5.58e4, 2.2e5, 0.5, 1.37e4, 0.56, 0.44, 2, 2.66, 2e4, 7250};
constexpr HopperRates turned_rates{1.22e5, 2.05e5, 0.5, 2.78e4, 0.77, 0.455, 2, 2.66, 2e4, 7250};
constexpr HopperRates warp_rates{6.9e4, 1.9e6, 0, 1.4e4, 1.1, 0.42, 1.2, 1.2, HUGE_VAL, 6e3};
constexpr HopperRates warpgroup_rates{6.9e4, 5.5e6, 0, 1.4e4, 1.1, 0.42, 1.2, 1.2, HUGE_VAL, 6e3};

const HopperRates& rates_of(const Tiling& tiling) {
  if (tiling.family == Family::tiled) {
    return tiling.turns_x ? turned_rates : float_rates;
  }
  return tiling.family == Family::tensor ? warp_rates : warpgroup_rates;
}

/// The groups that a compute unit holds at once.
double resident_groups(const Tiling& tiling, DataType sum) {
  constexpr size_t local_bytes_per_unit = size_t{228} << 10;
  // Its registers are enough for so many work-items, or half as many that have 8 x 8 sums.
  constexpr size_t most_items = 1024;
  const size_t by_memory = local_bytes_per_unit / tiling.local_bytes(sum);
  const size_t by_registers =
      most_items / (tiling.item_m * tiling.item_n < 64 ? 1 : 2) / tiling.group_size();
  return static_cast<double>(tiling.family == Family::tiled ? std::min(by_memory, by_registers)
                                                            : by_memory);
}

/// Floats and halves on Hopper, where the costs of launches and tickets are known too.
double hopper_microseconds(const Scheme& scheme, const Gemm& gemm, const Traits& traits) {
  constexpr double kernel = 2.7;
  constexpr double ticket = 1.4;
  constexpr double unused_ticket = 0.02;
  constexpr double launch = 5.5;
  // A work-item's wait for each vector of x that it computes itself.
  constexpr double fed_vector = 0.85;
  constexpr double held_vector = 0.2;

  const Tiling& tiling = scheme.tiling;
  const HopperRates& rates = rates_of(tiling);
  const double area = tiling.tile_m * tiling.tile_n;
  const double waste = 1 + rates.operand_cost * (1.0 / tiling.item_m + 1.0 / tiling.item_n);
  const double x_weight = gemm.has_window() ? rates.window_weight : rates.x_weight;
  const auto depth = static_cast<double>(scheme.split_depth(gemm));
  const bool is_split = scheme.splits > 1;
  const double working = depth * ((x_weight * tiling.tile_m + tiling.tile_n) / rates.loads +
                                  waste * area / rates.multiplications) +
                         area * tiling.slices / rates.emitted_sums +
                         (is_split ? area / rates.written_sums : 0);
  const double waiting = depth / tiling.tile_k * rates.load_latency / (tiling.stages - 1);

  // The groups that a compute unit holds together share its work, and wait side by side.
  const auto groups =
      static_cast<double>(ceil_div(scheme.tiles(gemm) * scheme.splits, traits.compute_units));
  const double waves = std::ceil(groups / resident_groups(tiling, gemm.sum));
  double running =
      kernel + waves * rates.group_start + std::hypot(groups * working, waves * waiting);
  if (is_split) {
    running += ticket + scheme.splits * area / rates.joined_sums;
  } else if (scheme.takes_tickets) {
    running += unused_ticket;
  }
  if (scheme.is_fed) {
    // It spares the feeder's own launch.
    const auto vectors = static_cast<double>(
        ceil_div(scheme.tile_rows * gemm.depth, int64_t{4} * tiling.group_size()));
    const bool is_held = vectors <= static_cast<double>(gemm.most_held_by_feeder);
    running += groups * vectors * (is_held ? held_vector : fed_vector);
  }
  // Of kernels that their launches hide, the faster is still better if its neighbours are slow.
  constexpr double hidden_share = 0.01;
  const int other_launches = scheme.is_fed ? -1 : (is_split && !scheme.takes_tickets ? 1 : 0);
  return std::max(running, launch) + hidden_share * running + other_launches * launch;
}

}  // namespace

bool is_in_microseconds(const Scheme& scheme, const Gemm& gemm, const Traits& traits) {
  return scheme.tiling.is_on_tensor_cores()
             ? traits.has_warpgroups
             : traits.is_hopper && scheme.tiling.family == Family::tiled && is_float(gemm.sum);
}

double estimate(const Scheme& scheme, const Gemm& gemm, const Traits& traits) {
  return is_in_microseconds(scheme, gemm, traits) ? hopper_microseconds(scheme, gemm, traits)
                                                  : rough_cycles(scheme, gemm, traits);
}

}  // namespace ulna::opencl
