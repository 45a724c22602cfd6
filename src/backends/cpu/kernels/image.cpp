#include "backends/cpu/kernels/image.hpp"

#include <limits>

#include "backends/cpu/kernels/simd_sums.hpp"
#include "backends/cpu/kernels/simd_typed.hpp"

namespace ulna::cpu {
namespace {

/// Reduces one pixel's window over `Vectors` vectors of channels, each `count` wide.
template <int Vectors, class V, class Add, class Finish>
ULNA_INLINE void pool_channels(const PoolRow& row, const TapSpan& columns, int64_t channel,
                               int count, const V& identity, const Add& add, const Finish& finish) {
  V results[Vectors];
  ULNA_UNROLL
  for (V& result : results) {
    result = identity;
  }
  int64_t plane_start = row.planes.offset + row.rows.offset + columns.offset + channel;
  for (int64_t p = row.planes.count; p > 0; --p, plane_start += row.plane_step) {
    int64_t row_start = plane_start;
    for (int64_t r = row.rows.count; r > 0; --r, row_start += row.row_step) {
      for (int64_t c = columns.count, tap = row_start; c > 0; --c, tap += row.column_step) {
        ULNA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          results[v] = add(results[v], tap + v * count, count);
        }
      }
    }
  }
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    finish(results[v], channel + v * count, count);
  }
}

/// `add(result, offset in x, count)` takes in one tap. `finish(result, offset in y, count,
/// columns)` stores. A vector has `Width` channels; several at once share the cost of the window's
/// loops.
template <int Width = lanes, class V, class Add, class Finish>
ULNA_INLINE void pool(const PoolRow& row, const V& identity, const Add& add, const Finish& finish) {
  for (int64_t pixel = 0; pixel < row.pixels; ++pixel) {
    const TapSpan columns = row.columns[pixel];
    const auto finish_pixel = [&](const V& result, int64_t channel, int count) ULNA_LAMBDA {
      finish(result, pixel * row.channels + channel, count, columns);
    };
    int64_t c = 0;
    for (; c + 4 * Width <= row.channels; c += 4 * Width) {
      pool_channels<4>(row, columns, c, Width, identity, add, finish_pixel);
    }
    if (c + 2 * Width <= row.channels) {
      pool_channels<2>(row, columns, c, Width, identity, add, finish_pixel);
      c += 2 * Width;
    }
    if (row.channels < Width) {
      pool_channels<1>(row, columns, 0, static_cast<int>(row.channels), identity, add,
                       finish_pixel);
      continue;
    }
    for (; c < row.channels; c += Width) {
      // The last vector overlaps the one before it, which is quicker than a partial one.
      const int64_t first = c + Width <= row.channels ? c : row.channels - Width;
      pool_channels<1>(row, columns, first, Width, identity, add, finish_pixel);
    }
  }
}

ULNA_INLINE float divisor_of(const PoolRow& row, const TapSpan& columns) {
  return static_cast<float>(row.planes.divisor * row.rows.divisor * columns.divisor);
}

void float_max_pool(PoolRow row) {
  const auto add = [&](F32 result, int64_t at, int count) ULNA_LAMBDA {
    return max_or_nan(result, load(static_cast<const float*>(row.x) + at, count));
  };
  pool(row, splat(-__builtin_inff()), add,
       [&](F32 result, int64_t at, int count, const TapSpan&)
           ULNA_LAMBDA { store(static_cast<float*>(row.y) + at, result, count); });
}

/// Maxima need no widening, so a vector holds as many channels as it has room for.
template <class T>
void integer_max_pool(PoolRow row) {
  using V [[gnu::vector_size(vector_bytes)]] = T;
  constexpr int size = sizeof(T);
  constexpr int width = vector_bytes / size;
  constexpr T lowest = std::numeric_limits<T>::min();
  const auto add = [&](V result, int64_t at, int count) ULNA_LAMBDA {
    const T* source = static_cast<const T*>(row.x) + at;
    const V tap = count == width ? read<V>(source) : bits_as<V>(load_bytes(source, count * size));
    return tap > result ? tap : result;
  };
  pool<width>(row, V{} + lowest, add,
              [&](V result, int64_t at, int count, const TapSpan&) ULNA_LAMBDA {
                T* target = static_cast<T*>(row.y) + at;
                if (count == width) {
                  write(target, result);
                } else {
                  store_bytes(target, bits_as<I32>(result), count * size);
                }
              });
}

ImageKernels::Pool max_pool_kernel(DataType dtype) {
  switch (dtype) {
    case DataType::float32:
      return float_max_pool;
    case DataType::int8:
      return integer_max_pool<int8_t>;
    case DataType::uint8:
      return integer_max_pool<uint8_t>;
    case DataType::int16:
      return integer_max_pool<int16_t>;
    default:
      return nullptr;
  }
}

template <class Sum>
void average_pool(PoolRow row) {
  const auto add = [&](const Sum& before, int64_t at, int count) ULNA_LAMBDA {
    Sum sum = before;
    sum += load(static_cast<const float*>(row.x) + at, count);
    return sum;
  };
  pool(row, Sum{}, add,
       [&](const Sum& sum, int64_t at, int count, const TapSpan& columns) ULNA_LAMBDA {
         store(static_cast<float*>(row.y) + at, rounded(sum) * (1 / divisor_of(row, columns)),
               count);
       });
}

ImageKernels::Pool average_pool_kernel(int64_t taps) {
  return taps > most_float_terms ? average_pool<LongSum> : average_pool<F32>;
}

void integer_pool(PoolRow row, DataType input_type, const op::IntegerPool& op) {
  const VectorRequantize requantize(op.output);
  const int64_t zeros_per_column = op.input_zero * row.planes.count * row.rows.count;
  const float multiplier = op.multiplier;
  const auto run = [&](DataType x_type, DataType y_type) ULNA_LAMBDA {
    const auto add = [&](I32 sum, int64_t at, int count)
                         ULNA_LAMBDA { return sum + load_integers(row.x, x_type, at, count); };
    pool(row, I32{}, add, [&](I32 sum, int64_t at, int count, const TapSpan& columns) ULNA_LAMBDA {
      const F32 centred = to_float(sum - static_cast<int32_t>(zeros_per_column * columns.count));
      const I32 result = requantize(centred * (multiplier / divisor_of(row, columns)));
      store_integers(row.y, y_type, at, result, count);
    });
  };
  favouring_bytes(run, input_type, op.output.dtype);
}

/// `input(offset in x, count)` gives floats, and `output(offset in y, sum, count)` stores them.
template <class Sum = F32, class Input, class Output>
ULNA_INLINE void blend_with(const Blend& blend, const Input& input, const Output& output) {
  // As in `pool`, the last vector of a row overlaps the one before it.
  const auto across = [&](int64_t row, const auto& sum) ULNA_LAMBDA {
    const int64_t start = row * blend.width;
    if (blend.width < lanes) {
      return output(start, sum(0, static_cast<int>(blend.width)), static_cast<int>(blend.width));
    }
    for (int64_t j = 0; j < blend.width - lanes; j += lanes) {
      output(start + j, sum(j, lanes), lanes);
    }
    output(start + blend.width - lanes, sum(blend.width - lanes, lanes), lanes);
  };
  for (int64_t row = 0; row < blend.rows; ++row) {
    const int32_t* indices = blend.indices + row * blend.taps;
    const float* weights = blend.weights + row * blend.taps;
    if (blend.taps == 2) {
      const int64_t starts[] = {indices[0] * blend.width, indices[1] * blend.width};
      const F32 factors[] = {splat(weights[0]), splat(weights[1])};
      across(row, [&](int64_t j, int count) ULNA_LAMBDA {
        return factors[0] * input(starts[0] + j, count) + factors[1] * input(starts[1] + j, count);
      });
      continue;
    }
    across(row, [&](int64_t j, int count) ULNA_LAMBDA {
      Sum sum{};
      for (int64_t t = 0; t < blend.taps; ++t) {
        sum += weights[t] * input(indices[t] * blend.width + j, count);
      }
      return rounded(sum);
    });
  }
}

ULNA_INLINE auto float_input(const Blend& blend) {
  return [x = static_cast<const float*>(blend.x)](int64_t at, int count)
             ULNA_LAMBDA { return load(x + at, count); };
}

ULNA_INLINE auto float_output(const Blend& blend) {
  return [y = static_cast<float*>(blend.y)](int64_t at, F32 sum, int count)
             ULNA_LAMBDA { store(y + at, sum, count); };
}

void blend_floats(Blend blend) {
  if (blend.taps > most_float_terms) {
    return blend_with<LongSum>(blend, float_input(blend), float_output(blend));
  }
  if (blend.width > 1) {
    return blend_with(blend, float_input(blend), float_output(blend));
  }
  for (int64_t row = 0; row < blend.rows; ++row) {
    float sum = 0;
#pragma GCC unroll 2
    for (int64_t t = row * blend.taps; t < (row + 1) * blend.taps; ++t) {
      sum += blend.weights[t] * static_cast<const float*>(blend.x)[blend.indices[t]];
    }
    static_cast<float*>(blend.y)[row] = sum;
  }
}

/// In enlarging, a vector of results reads from within one vector of the line, by a permutation.
/// That is worked out once for all the lines.
void blend_lines(Blend blend, int64_t lines, int64_t size) {
  const auto* x = static_cast<const float*>(blend.x);
  auto* y = static_cast<float*>(blend.y);
  for (int64_t first = 0; first < blend.rows; first += lanes) {
    const int count = blend.rows - first < lanes ? static_cast<int>(blend.rows - first) : lanes;
    const int32_t* indices = blend.indices + 2 * first;
    const float* weights = blend.weights + 2 * first;
    int32_t from[2][lanes];
    float factors[2][lanes];
    for (int i = 0; i < 2 * lanes; ++i) {
      const int entry = i < 2 * count ? i : 0;
      from[i % 2][i / 2] = indices[entry];
      factors[i % 2][i / 2] = weights[entry];
    }
    const I32 left = load(from[0]);
    const I32 right = load(from[1]);
    const int32_t lowest = -max_of_lanes(-min(left, right));
    const int32_t start = lowest + lanes <= size ? lowest : static_cast<int32_t>(size - lanes);
    if (start < 0 || max_of_lanes(max(left, right)) >= start + lanes) {
      for (int64_t line = 0; line < lines; ++line) {
        blend_floats(
            {x + line * size, y + line * blend.rows + first, count, 1, 2, indices, weights});
      }
      continue;
    }
    for (int64_t line = 0; line < lines; ++line) {
      const F32 window = load(x + line * size + start);
      store(y + line * blend.rows + first,
            load(factors[0]) * permute(window, left - start) +
                load(factors[1]) * permute(window, right - start),
            count);
    }
  }
}

void blend_from_integers(Blend blend, DataType input_type, int32_t zero_point) {
  const auto run = [&](DataType dtype) ULNA_LAMBDA {
    const auto input = [&](int64_t at, int count) ULNA_LAMBDA {
      return to_float(load_integers(blend.x, dtype, at, count) - zero_point);
    };
    blend_with(blend, input, float_output(blend));
  };
  favouring_bytes(run, input_type);
}

void blend_to_integers(Blend blend, const op::IntegerResize& op) {
  const VectorRequantize requantize(op.output);
  const F32 multiplier = splat(op.multiplier);
  const auto run = [&](DataType dtype) ULNA_LAMBDA {
    blend_with(blend, float_input(blend), [&](int64_t at, F32 sum, int count) ULNA_LAMBDA {
      store_integers(blend.y, dtype, at, requantize(multiplier * sum), count);
    });
  };
  favouring_bytes(run, op.output.dtype);
}

}  // namespace

template <Isa>
const ImageKernels& ImageKernels::of() {
  static constexpr ImageKernels kernels{
      max_pool_kernel,  average_pool_kernel,      cpu::integer_pool,     blend_floats,
      cpu::blend_lines, cpu::blend_from_integers, cpu::blend_to_integers};
  return kernels;
}

template const ImageKernels& ImageKernels::of<this_isa>();

}  // namespace ulna::cpu
