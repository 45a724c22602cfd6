#pragma once

#include "backends/cpu/kernels/axis.hpp"
#include "backends/cpu/kernels/simd_sums.hpp"

// Two ways of putting lines into vectors, with one interface, so that a kernel along an axis is
// written once. Its callbacks get a position on the line and the count of lanes in use; `at` gives
// the offset of that position in the tensor. `fold` leaves in each lane the result of its line, and
// `any` tells whether a comparison of such results holds for some line.

namespace ulna::cpu {
inline namespace ULNA_ISA {

struct Plus {
  template <class V>
  ULNA_INLINE V operator()(V a, V b) const {
    return a + b;
  }
};

/// Combines term(i), term(i + stride), ... in four chains, which hides the latency of `combine`.
template <class V, class Combine, class Term>
ULNA_INLINE V fold_block(int64_t i, int64_t end, int64_t stride, V identity, const Combine& combine,
                         const Term& term) {
  V result = identity;
  if (i + 4 * stride <= end) {
    V chains[4] = {identity, identity, identity, identity};
    for (; i + 4 * stride <= end; i += 4 * stride) {
      ULNA_UNROLL
      for (int chain = 0; chain < 4; ++chain) {
        chains[chain] = combine(chains[chain], term(i + chain * stride));
      }
    }
    result = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }
#pragma GCC unroll 1
  for (; i + stride <= end; i += stride) {
    result = combine(result, term(i));
  }
  return result;
}

/// The same from term(0) on. A long sum of floats goes in blocks, which are added up in float64.
template <class V, class Combine, class Term>
ULNA_INLINE V fold_terms(int64_t end, int64_t stride, V identity, const Combine& combine,
                         const Term& term) {
  if constexpr (std::is_same_v<V, F32> && std::is_same_v<Combine, Plus>) {
    const int64_t block = most_float_terms * stride;
    if (end > block) [[unlikely]] {
      LongSum total;
      for (int64_t i = 0; i < end; i += block) {
        total += fold_block(i, i + block < end ? i + block : end, stride, identity, combine, term);
      }
      return rounded(total);
    }
  }
  return fold_block(0, end, stride, identity, combine, term);
}

template <int Distance = lanes / 2, class V, class Combine>
ULNA_INLINE V fold_lanes(V x, const Combine& combine) {
  if constexpr (Distance == 0) {
    return x;
  } else {
    return fold_lanes<Distance / 2>(combine(x, swap_lanes<Distance>(x)), combine);
  }
}

/// One contiguous line, along the lanes.
struct Row {
  /// Which line it is, and how many results it has.
  int64_t first;
  static constexpr int width = 1;
  int64_t size;

  ULNA_INLINE int64_t at(int64_t i) const { return first * size + i; }
  ULNA_INLINE static int64_t channel(int64_t i) { return i; }
  ULNA_INLINE static I32 positions(int64_t i) { return lane_numbers() + static_cast<int32_t>(i); }
  ULNA_INLINE static bool any(I32 mask) { return mask[0] != 0; }

  template <class Body>
  ULNA_INLINE void for_each(const Body& body) const {
    for_each_vector(size, body);
  }

  /// A term may be asked for some elements twice, since whole vectors are quicker than partial
  /// ones.
  template <class V, class Combine, class Term>
  ULNA_INLINE V fold(V identity, const Combine& combine, const Term& term) const {
    const auto rest = static_cast<int>(size & (lanes - 1));
    if (size < lanes) {
      return fold_lanes(lane_numbers() < rest ? term(0, rest) : identity, combine);
    }
    const auto whole = [&](int64_t i) ULNA_LAMBDA { return term(i, lanes); };
    V result = fold_terms(size, lanes, identity, combine, whole);
    if (rest != 0) {
      result = combine(result, lane_numbers() >= lanes - rest ? whole(size - lanes) : identity);
    }
    return fold_lanes(result, combine);
  }
};

/// Lines that lie side by side, one in each lane.
template <class Count>
struct Columns {
  int64_t first;
  Count width;
  int64_t size;
  int64_t stride;

  ULNA_INLINE int64_t at(int64_t i) const { return first + i * stride; }
  ULNA_INLINE int64_t channel(int64_t) const { return first; }
  ULNA_INLINE static I32 positions(int64_t i) { return splat(static_cast<int32_t>(i)); }
  ULNA_INLINE static bool any(I32 mask) { return sum_of_lanes(mask) != 0; }

  template <class Body>
  ULNA_INLINE void for_each(const Body& body) const {
    for (int64_t i = 0; i < size; ++i) {
      body(i, width);
    }
  }

  template <class V, class Combine, class Term>
  ULNA_INLINE V fold(V identity, const Combine& combine, const Term& term) const {
    return fold_terms(size, 1, identity, combine,
                      [&](int64_t i) ULNA_LAMBDA { return term(i, width); });
  }
};

/// Calls `body` with Rows or Columns that cover the lines.
template <class Body>
ULNA_INLINE void for_each_line(Lines lines, const Body& body) {
  if (lines.stride == 1) {
    for (int64_t row = 0; row < lines.count; ++row) {
      body(Row{row, lines.size});
    }
    return;
  }
  for_each_vector(lines.count, [&](int64_t first, auto count) ULNA_LAMBDA {
    body(Columns<decltype(count)>{first, count, lines.size, lines.stride});
  });
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu
