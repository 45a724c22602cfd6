#pragma once

#include <array>
#include <span>

#include "backends/cpu/kernels/ranking.hpp"

namespace ulna::cpu {

Box box_between(const float* corners);

/// The boxes that suppression has chosen so far. Exporters treat all classes in one call by moving
/// each one's boxes far from the others'. So the boxes are kept in bands by their tops, each band
/// taller than any box, and a box need only be held against its own band and the two beside it.
class ChosenBoxes {
 public:
  /// The room for at most `most` of this many candidates.
  static size_t bytes_for(int64_t candidates, int64_t most);

  /// All in one band, which suits any boxes and any limit.
  ChosenBoxes(const RankingKernels& kernels, std::byte* room);

  /// Before any is added: cuts bands for these candidates (see ranks.hpp), if that pays. Boxes that
  /// are apart must be within the limit.
  void make_bands(const float* corners, std::span<const int64_t> ranks, int64_t most);

  /// See `RankingKernels::overlaps`.
  bool overlap(const Box& box, float limit, bool or_equal) const;
  void add(const Box& box);

 private:
  /// More than the classes of common detectors.
  static constexpr int most_bands = 128;

  struct Band {
    BoxGroup* groups;
    int64_t count;
  };

  int band_of(const Box& box) const;

  const RankingKernels& kernels_;
  std::array<Band, most_bands> bands_;
  int band_count_ = 1;
  double top_ = 0;
  double bands_per_unit_ = 0;
};

}  // namespace ulna::cpu
