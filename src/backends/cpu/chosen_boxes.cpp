#include "backends/cpu/chosen_boxes.hpp"

#include <algorithm>
#include <cmath>

#include "backends/cpu/ranks.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// Holding a box against fewer costs less than finding its band.
constexpr int64_t fewest_banded_boxes = 256;

/// Leaves room for rounding.
constexpr double band_height_in_boxes = 1.01;

}  // namespace

Box box_between(const float* corners) {
  return {std::min(corners[0], corners[2]), std::min(corners[1], corners[3]),
          std::max(corners[0], corners[2]), std::max(corners[1], corners[3]),
          std::fabs(corners[2] - corners[0]) * std::fabs(corners[3] - corners[1])};
}

size_t ChosenBoxes::bytes_for(int64_t candidates, int64_t most) {
  const int64_t groups = most < fewest_banded_boxes ? ceil_div(most, BoxGroup::size)
                                                    : candidates / BoxGroup::size + most_bands;
  return groups * sizeof(BoxGroup);
}

ChosenBoxes::ChosenBoxes(const RankingKernels& kernels, std::byte* room) : kernels_(kernels) {
  bands_[0] = {reinterpret_cast<BoxGroup*>(room), 0};
}

void ChosenBoxes::make_bands(const float* corners, std::span<const int64_t> ranks, int64_t most) {
  if (std::min(most, std::ssize(ranks)) < fewest_banded_boxes) {
    return;
  }
  double first = HUGE_VAL;
  double last = -HUGE_VAL;
  double tallest = 0;
  for (const int64_t rank : ranks) {
    const float* box = corners + 4 * index_in_rank(rank);
    const double height = std::abs(double{box[2]} - box[0]);
    if (!std::isfinite(height)) {
      return;
    }
    first = std::min<double>(first, std::min(box[0], box[2]));
    last = std::max<double>(last, std::min(box[0], box[2]));
    tallest = std::max(tallest, height);
  }
  if (last - first <= tallest) {
    return;
  }
  top_ = first;
  bands_per_unit_ = 1 / std::max(band_height_in_boxes * tallest, (last - first) / (most_bands - 1));
  band_count_ = most_bands;

  std::array<int64_t, most_bands> candidates{};
  for (const int64_t rank : ranks) {
    ++candidates[band_of(box_between(corners + 4 * index_in_rank(rank)))];
  }
  for (int band = 1; band < most_bands; ++band) {
    bands_[band] = {bands_[band - 1].groups + ceil_div(candidates[band - 1], BoxGroup::size), 0};
  }
}

int ChosenBoxes::band_of(const Box& box) const {
  return band_count_ == 1 ? 0 : static_cast<int>((box.top - top_) * bands_per_unit_);
}

bool ChosenBoxes::overlap(const Box& box, float limit, bool or_equal) const {
  const int own = band_of(box);
  return std::any_of(bands_.begin() + std::max(own - 1, 0),
                     bands_.begin() + std::min(own + 2, band_count_), [&](const Band& band) {
                       return kernels_.overlaps(box, band.groups, band.count, limit, or_equal);
                     });
}

void ChosenBoxes::add(const Box& box) {
  Band& band = bands_[band_of(box)];
  BoxGroup& group = band.groups[band.count / BoxGroup::size];
  const int64_t at = band.count++ % BoxGroup::size;
  if (at == 0) {
    // The kernel computes on whole vectors, which stale subnormal numbers would slow.
    group = {};
  }
  group.top[at] = box.top;
  group.left[at] = box.left;
  group.bottom[at] = box.bottom;
  group.right[at] = box.right;
  group.area[at] = box.area;
}

}  // namespace ulna::cpu
