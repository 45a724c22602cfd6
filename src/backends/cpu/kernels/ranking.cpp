#include "backends/cpu/kernels/ranking.hpp"

#include "backends/cpu/kernels/simd.hpp"

namespace ulna::cpu {
namespace {

void ordered_keys(const float* x, int32_t* keys, int64_t size) {
  for_each_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA {
    const I32 bits = bits_as<I32>(load(x + i, count));
    const I32 magnitude = bits & INT32_MAX;
    const I32 is_nan = magnitude > bits_as<int32_t>(__builtin_inff());
    store(keys + i, is_nan ? splat(INT32_MAX) : (bits < 0 ? -magnitude : magnitude), count);
  });
}

/// The comparisons are those of std::min and std::max, so that a NaN falls the same way.
ULNA_INLINE F32 shared_length(F32 low, F32 high, F32 other_low, F32 other_high) {
  const F32 length = (other_high < high ? other_high : high) - (low < other_low ? other_low : low);
  return length < 0.0F ? F32{} : length;
}

/// A test at a quarter of the cost, which most boxes fail. It may also say yes for what lies past
/// `size` in the last vector.
ULNA_INLINE bool shares_rows(const Box& box, const BoxGroup* groups, int32_t size) {
  I32 found{};
  for (int32_t i = 0; i < size; i += lanes) {
    const BoxGroup& group = groups[i / BoxGroup::size];
    const int at = i % BoxGroup::size;
    found |= shared_length(splat(box.top), splat(box.bottom), load(group.top + at),
                           load(group.bottom + at)) > 0.0F;
  }
  return sum_of_lanes(found) != 0;
}

bool box_overlaps(const Box& box, const BoxGroup* others, int64_t count, float limit,
                  bool or_equal) {
  // Looking at the answers costs about as much as a vector of boxes, so it is done only so often.
  constexpr int64_t boxes_per_look = 64;
  const I32 counts_equal = splat(or_equal ? -1 : 0);
  const bool needs_overlap = or_equal ? limit > 0 : limit >= 0;
  for (int64_t begin = 0; begin < count; begin += boxes_per_look) {
    const auto size =
        static_cast<int32_t>(count - begin < boxes_per_look ? count - begin : boxes_per_look);
    if (needs_overlap && !shares_rows(box, others + begin / BoxGroup::size, size)) {
      continue;
    }
    I32 found{};
    for (int32_t i = 0; i < size; i += lanes) {
      const BoxGroup& group = others[(begin + i) / BoxGroup::size];
      const int at = i % BoxGroup::size;
      const F32 both = shared_length(splat(box.top), splat(box.bottom), load(group.top + at),
                                     load(group.bottom + at)) *
                       shared_length(splat(box.left), splat(box.right), load(group.left + at),
                                     load(group.right + at));
      const F32 iou = both > 0.0F ? both / (box.area + load(group.area + at) - both) : F32{};
      found |= ((iou > limit) | ((iou == limit) & counts_equal)) & (lane_numbers() < size - i);
    }
    if (sum_of_lanes(found) != 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

template <Isa>
const RankingKernels& RankingKernels::of() {
  static constexpr RankingKernels kernels{ordered_keys, box_overlaps};
  return kernels;
}

template const RankingKernels& RankingKernels::of<this_isa>();

}  // namespace ulna::cpu
