#pragma once

#include "backends/opencl/layers/product.hpp"

// The ways in which a GEMM can be done, in the words of kernels/gemm.cl, and the choice among them.

namespace ulna::opencl {

/// Each is one kernel.
enum class Family { direct, tiled, tensor, warpgroup };

/// The names are those of the kernels' macros. On tensor cores, an item is a warp or a warp-group.
struct Tiling {
  Family family;
  int tile_m, tile_n, tile_k;
  int item_m, item_n;
  int slices, stages;
  /// Only these are used untuned. They are few, because each costs programs to compile.
  bool is_default = false;
  /// Whether a stage holds x transposed; see kernels/gemm_tiled_layout.cl.
  bool turns_x = false;

  bool operator==(const Tiling& other) const = default;
  bool is_on_tensor_cores() const {
    return family == Family::tensor || family == Family::warpgroup;
  }
  int group_size() const;
  /// The larger of the stages and the sums on their way out, as the family's kernel has them.
  size_t local_bytes(DataType sum) const;
};

struct Scheme {
  Tiling tiling;
  int splits = 1;
  /// Whether the splits are joined in the same launch; see kernels/gemm_tickets.cl. With one split
  /// there is nothing to join, but it runs the program of those that have more.
  bool takes_tickets = false;
  /// Whether it computes x too; see kernels/gemm_feed.cl.
  bool is_fed = false;
  /// The rows that a tile takes. A fed one may leave some idle, so that more groups share the
  /// feeding.
  int tile_rows = tiling.tile_m;

  std::string name() const;
  int64_t tiles(const Gemm& gemm) const;
  int64_t split_depth(const Gemm& gemm) const;
  /// See kernels/carry.cl.
  bool has_long_sums(const Gemm& gemm) const;
};

/// With more groups than this for each compute unit, the device is full without splits.
constexpr int64_t most_split_groups_per_unit = 12;

/// All that suit the product and the device, the default first.
std::vector<Scheme> schemes_for(const Gemm& gemm, bool on_tensor_cores, bool can_be_fed,
                                const Traits& traits);

/// How long it takes, roughly, in a unit that is the same for all schemes of the product.
double estimate(const Scheme& scheme, const Gemm& gemm, const Traits& traits);
bool is_in_microseconds(const Scheme& scheme, const Gemm& gemm, const Traits& traits);

}  // namespace ulna::opencl
