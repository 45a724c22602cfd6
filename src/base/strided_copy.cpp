#include "base/strided_copy.hpp"

#include <cstring>
#include <utility>

namespace ulna {
namespace {

using Axis = StridedCopier::Axis;

/// The vectors that every supported processor has.
constexpr size_t vector_bytes = 16;

/// A transposition takes this many bytes of each source line at a time: one cache line, so that no
/// line is fetched twice.
constexpr int64_t band_bytes = 64;

/// Up to here, a call of memcpy for each line would cost more than the copying.
constexpr int64_t most_short_line_bytes = 128;

/// Elements of any type travel as unsigned integers of their size.
template <class T>
struct Element {
  using Vector [[gnu::vector_size(vector_bytes)]] = T;
  static constexpr int64_t lanes = vector_bytes / sizeof(T);
};

template <class T>
auto load(const T* source) {
  typename Element<T>::Vector value;
  std::memcpy(&value, source, vector_bytes);
  return value;
}

template <class T>
void store(T* target, typename Element<T>::Vector value) {
  std::memcpy(target, &value, vector_bytes);
}

/// Interleaves the lower (0) or upper (1) halves of two vectors.
template <size_t half, class Vector, size_t... lane>
Vector zip(Vector a, Vector b, std::index_sequence<lane...>) {
  constexpr size_t lanes = sizeof...(lane);
  return __builtin_shufflevector(a, b, (half * lanes / 2 + lane / 2 + lane % 2 * lanes)...);
}

/// Zipping line i with line i + lanes / 2, log2(lanes) times over, transposes a square.
/// Of fewer lines, the last is repeated.
template <class T, int64_t Lines = Element<T>::lanes>
void transpose_tile(const T* source, int64_t source_stride, T* target, int64_t target_stride) {
  using Vector = typename Element<T>::Vector;
  constexpr int64_t lanes = Element<T>::lanes;
  Vector lines[lanes];
#pragma GCC unroll 16
  for (int64_t i = 0; i < lanes; ++i) {
    lines[i] = load(source + std::min(i, Lines - 1) * source_stride);
  }
#pragma GCC unroll 4
  for (int64_t round = 1; round < lanes; round *= 2) {
    Vector zipped[lanes];
#pragma GCC unroll 8
    for (int64_t i = 0; i < lanes / 2; ++i) {
      zipped[2 * i] = zip<0>(lines[i], lines[i + lanes / 2], std::make_index_sequence<lanes>());
      zipped[2 * i + 1] = zip<1>(lines[i], lines[i + lanes / 2], std::make_index_sequence<lanes>());
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < lanes; ++i) {
      lines[i] = zipped[i];
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < lanes; ++i) {
    store(target + i * target_stride, lines[i]);
  }
}

/// The source is dense along the rows' axis, and the target along the columns'. Both are at least
/// a tile long, so the last tile along each can overlap the one before it.
template <class T>
void transpose(const T* source, T* target, Axis rows, Axis columns) {
  constexpr int64_t lanes = Element<T>::lanes;
  constexpr int64_t band = band_bytes / sizeof(T);
  for (int64_t first = 0; first < rows.count; first += band) {
    for (int64_t j = 0; j < columns.count; j += lanes) {
      const int64_t column = std::min(j, columns.count - lanes);
      // There are more source lines than the processor's own prefetching follows.
      for (int64_t lane = 0; lane < lanes; ++lane) {
        __builtin_prefetch(source + (column + lane) * columns.source_stride + first + band);
      }
      for (int64_t i = first; i < std::min(first + band, rows.count); i += lanes) {
        const int64_t row = std::min(i, rows.count - lanes);
        transpose_tile(source + column * columns.source_stride + row, columns.source_stride,
                       target + row * rows.target_stride + column, rows.target_stride);
      }
    }
  }
}

/// For at least one vector of elements.
template <class T>
void fill(const T* source, T* target, int64_t count) {
  constexpr int64_t lanes = Element<T>::lanes;
  T value;
  std::memcpy(&value, source, sizeof(T));
  const auto values = typename Element<T>::Vector{} + value;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count - lanes; i += lanes) {
    store(target + i, values);
  }
  store(target + count - lanes, values);
}

template <size_t odd, class Vector, size_t... lane>
Vector every_other(Vector a, Vector b, std::index_sequence<lane...>) {
  return __builtin_shufflevector(a, b, (2 * lane + odd)...);
}

/// For more than a vector of elements. The last load starts one early, so as to end at the last.
template <class T>
void copy_every_other(const T* source, T* target, int64_t count) {
  constexpr int64_t lanes = Element<T>::lanes;
  constexpr auto all = std::make_index_sequence<lanes>();
  for (int64_t i = 0; i < count - lanes; i += lanes) {
    store(target + i, every_other<0>(load(source + 2 * i), load(source + 2 * i + lanes), all));
  }
  const T* last = source + 2 * (count - lanes) - 1;
  store(target + count - lanes, every_other<1>(load(last), load(last + lanes), all));
}

template <class T>
void copy_line(const T* source, T* target, Axis axis) {
  if (axis.source_stride == 1 && axis.target_stride == 1) {
    std::memcpy(target, source, axis.count * sizeof(T));
  } else if (axis.source_stride == 0 && axis.target_stride == 1 &&
             axis.count >= Element<T>::lanes) {
    fill(source, target, axis.count);
  } else if (axis.source_stride == 2 && axis.target_stride == 1 && axis.count > Element<T>::lanes) {
    copy_every_other(source, target, axis.count);
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < axis.count; ++i) {
      std::memcpy(target + i * axis.target_stride, source + i * axis.source_stride, sizeof(T));
    }
  }
}

/// Transposes two source lines, of at least a vector each, as a channel shuffle does.
template <class T>
void interleave(const T* a, const T* b, T* target, int64_t count) {
  constexpr int64_t lanes = Element<T>::lanes;
  for (int64_t i = 0; i < count; i += lanes) {
    const int64_t first = std::min(i, count - lanes);
    const auto left = load(a + first);
    const auto right = load(b + first);
    store(target + 2 * first, zip<0>(left, right, std::make_index_sequence<lanes>()));
    store(target + 2 * first + lanes, zip<1>(left, right, std::make_index_sequence<lanes>()));
  }
}

/// Rows of a few elements are copied a column at a time, in bands that stay in the cache.
template <class T>
void copy_narrow(const T* source, T* target, Axis rows, Axis columns) {
  constexpr int64_t band = 256;
  for (int64_t first = 0; first < rows.count; first += band) {
    const Axis part{std::min(band, rows.count - first), rows.source_stride, rows.target_stride};
    for (int64_t j = 0; j < columns.count; ++j) {
      copy_line(source + first * rows.source_stride + j * columns.source_stride,
                target + first * rows.target_stride + j * columns.target_stride, part);
    }
  }
}

/// Turns the three planes of a picture into pixels. Each store has an element too many, which the
/// next one overwrites.
template <class T>
void interleave_three(const T* source, T* target, Axis rows, Axis columns) {
  int64_t done = 0;
  if constexpr (Element<T>::lanes == 4) {
    for (; done + 4 < rows.count; done += 4) {
      transpose_tile<T, 3>(source + done, columns.source_stride, target + 3 * done, 3);
    }
  }
  rows.count -= done;
  copy_narrow(source + done, target + 3 * done, rows, columns);
}

/// For dense lines of at least a vector, such as the channels that a Concat takes from each pixel.
template <class T>
void copy_short_lines(const T* source, T* target, Axis rows, int64_t count) {
  const int64_t last = count - Element<T>::lanes;
  for (int64_t i = 0; i < rows.count; ++i) {
    const T* from = source + i * rows.source_stride;
    T* to = target + i * rows.target_stride;
    for (int64_t j = 0; j < last; j += Element<T>::lanes) {
      store(to + j, load(from + j));
    }
    store(to + last, load(from + last));
  }
}

template <class T>
void copy_plane(const T* source, T* target, Axis rows, Axis columns) {
  const bool crosses = rows.source_stride == 1 && columns.target_stride == 1;
  const bool is_dense = columns.source_stride == 1 && columns.target_stride == 1;
  if (crosses && std::min(rows.count, columns.count) >= Element<T>::lanes) {
    transpose(source, target, rows, columns);
  } else if (crosses && columns.count == 2 && rows.target_stride == 2 &&
             rows.count >= Element<T>::lanes) {
    interleave(source, source + columns.source_stride, target, rows.count);
  } else if (crosses && columns.count == 3 && rows.target_stride == 3) {
    interleave_three(source, target, rows, columns);
  } else if (is_dense && columns.count >= Element<T>::lanes &&
             columns.count * int64_t{sizeof(T)} <= most_short_line_bytes) {
    copy_short_lines(source, target, rows, columns.count);
  } else if (columns.count <= 4 && rows.count > columns.count) {
    copy_narrow(source, target, rows, columns);
  } else {
    for (int64_t i = 0; i < rows.count; ++i) {
      copy_line(source + i * rows.source_stride, target + i * rows.target_stride, columns);
    }
  }
}

/// A share is some of the rows, or where those are few, some of the columns.
template <class T>
void copy_share(const void* source, void* target, const Walk& rows, Axis columns, int64_t share,
                int64_t shares) {
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  int64_t begin = 0;
  int64_t end = rows.count();
  if (shares > 1 && end < shares * Element<T>::lanes && end < columns.count) {
    const int64_t first = columns.count * share / shares;
    from += first * columns.source_stride;
    to += first * columns.target_stride;
    columns.count = columns.count * (share + 1) / shares - first;
  } else if (shares > 1) {
    begin = end * share / shares;
    end = end * (share + 1) / shares;
  }
  rows.for_each_run(begin, end, [&](const Walk::Offsets& at, int64_t count) {
    copy_plane(from + at[0], to + at[1], {count, rows.steps()[0], rows.steps()[1]}, columns);
  });
}

/// All axes but the innermost. One along which the source is dense goes last, so that the planes
/// can be transposed in tiles.
Walk rows_of(const Walk& elements) {
  const int rank = elements.shape().rank() - 1;
  const Dims source_strides = elements.strides(0);
  Dims order = all_axes(rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (source_strides[axis] == 1 && elements.steps()[0] != 0) {
      std::swap(order[axis], order[rank - 1]);
    }
  }
  if (elements.count() == 0) {
    return {{0}, {}};
  }
  return {permute(elements.shape(), order),
          {permute(source_strides, order), permute(elements.strides(1), order)}};
}

}  // namespace

StridedCopier::StridedCopier(const Shape& shape, size_t element_size, const Dims& source_strides,
                             const Dims& target_strides)
    : StridedCopier(Walk(shape, {source_strides, target_strides}), element_size) {}

StridedCopier::StridedCopier(const Walk& elements, size_t element_size)
    : element_size_(static_cast<int64_t>(element_size)),
      columns_{last(elements.shape()), elements.steps()[0], elements.steps()[1]},
      rows_(rows_of(elements)) {}

void StridedCopier::operator()(const void* source, void* target, int64_t share,
                               int64_t shares) const {
  switch (element_size_) {
    case 1:
      return copy_share<uint8_t>(source, target, rows_, columns_, share, shares);
    case 2:
      return copy_share<uint16_t>(source, target, rows_, columns_, share, shares);
    case 4:
      return copy_share<uint32_t>(source, target, rows_, columns_, share, shares);
    default:
      return copy_share<uint64_t>(source, target, rows_, columns_, share, shares);
  }
}

}  // namespace ulna
