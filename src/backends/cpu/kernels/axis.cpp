#include "backends/cpu/kernels/simd_lines.hpp"
#include "backends/cpu/kernels/simd_math.hpp"
#include "backends/cpu/kernels/simd_typed.hpp"

namespace ulna::cpu {
namespace {

using op::ReduceKind;

constexpr float infinity = __builtin_inff();

constexpr Plus plus;
constexpr auto times = [](F32 a, F32 b) ULNA_LAMBDA { return a * b; };
constexpr auto larger = [](auto a, auto b) ULNA_LAMBDA { return max(a, b); };
constexpr auto larger_or_nan = [](F32 a, F32 b) ULNA_LAMBDA { return max_or_nan(a, b); };

ULNA_INLINE F32 log_of_lanes(F32 x, int count) {
  const float first = __builtin_logf(x[0]);
  F32 result = splat(first);
  for (int lane = 1; lane < count; ++lane) {
    result[lane] = __builtin_logf(x[lane]);
  }
  return result;
}

void softmax(Lines lines, const float* x, float* y, bool logarithm) {
  for_each_line(lines, [&](auto line) ULNA_LAMBDA {
    const auto input = [&](int64_t i, int count)
                           ULNA_LAMBDA { return load(x + line.at(i), count); };
    // A NaN that this misses still spoils the total.
    const F32 highest = line.fold(splat(-infinity), larger, input);
    const F32 total = line.fold(F32{}, plus, [&](int64_t i, int count) ULNA_LAMBDA {
      const F32 power = exp_of_negative(input(i, count) - highest);
      store(y + line.at(i), power, count);
      return power;
    });
    if (logarithm) {
      const F32 offset = log_of_lanes(total, line.width);
      line.for_each([&](int64_t i, int count) ULNA_LAMBDA {
        store(y + line.at(i), input(i, count) - highest - offset, count);
      });
    } else {
      const F32 factor = 1.0F / total;
      line.for_each([&](int64_t i, int count) ULNA_LAMBDA {
        store(y + line.at(i), load(y + line.at(i), count) * factor, count);
      });
    }
  });
}

void integer_softmax(Lines rows, const void* x, DataType dtype, const int32_t* table, void* y,
                     const op::IntegerSoftmax& op) {
  const VectorRequantize requantize(op.output);
  for (int64_t index = 0; index < rows.count; ++index) {
    const Row row{index, rows.size};
    const int32_t highest =
        row.fold(splat(INT32_MIN), larger, [&](int64_t i, int count) ULNA_LAMBDA {
          return load_integers(x, dtype, row.at(i), count);
        })[0];
    // The difference fits a byte, so it is the same for signed and unsigned elements.
    const auto power = [&](int64_t i) {
      return table[static_cast<uint8_t>(highest - static_cast<const uint8_t*>(x)[row.at(i)])];
    };
    int64_t total = 0;
    for (int64_t i = 0; i < row.size; ++i) {
      total += power(i);
    }
    const float factor = op.multiplier / static_cast<float>(total);
    row.for_each([&](int64_t i, int count) ULNA_LAMBDA {
      I32 powers{};
      ULNA_UNROLL
      for (int lane = 0; lane < count; ++lane) {
        powers[lane] = power(i + lane);
      }
      store_integers(y, op.output.dtype, row.at(i), requantize(to_float(powers) * factor), count);
    });
  }
}

/// A float32 mean can be off by a few millionths of itself. That shows in a normalised result once
/// the mean is this many deviations from zero.
constexpr float far_mean = 8;

void normalize(Lines lines, const float* x, const float* scale, const float* bias, float* y,
               const op::Normalize& op) {
  const float share = 1 / static_cast<float>(lines.size);
  for_each_line(lines, [&](auto line) ULNA_LAMBDA {
    const auto mean_of = [&](const auto& term)
                             ULNA_LAMBDA { return line.fold(F32{}, plus, term) * share; };
    const auto variance_of = [&](const auto& centred) ULNA_LAMBDA {
      return op.epsilon + mean_of([&](int64_t i, int count) ULNA_LAMBDA {
               const F32 value = centred(i, count);
               return value * value;
             });
    };
    const auto finish = [&](const auto& centred, F32 variance) ULNA_LAMBDA {
      const F32 factor = 1.0F / sqrt(variance);
      line.for_each([&](int64_t i, int count) ULNA_LAMBDA {
        const F32 gain = scale != nullptr ? factor * load(scale + line.channel(i), count) : factor;
        const F32 offset = bias != nullptr ? load(bias + line.channel(i), count) : F32{};
        store(y + line.at(i), fma(centred(i, count), gain, offset), count);
      });
    };

    const auto input = [&](int64_t i, int count)
                           ULNA_LAMBDA { return load(x + line.at(i), count); };
    const F32 mean = op.centred ? mean_of(input) : F32{};
    const auto centred = [&](int64_t i, int count) ULNA_LAMBDA { return input(i, count) - mean; };
    const F32 variance = variance_of(centred);
    if (!line.any(mean * mean > far_mean * far_mean * variance)) [[likely]] {
      return finish(centred, variance);
    }
    // Differences from a near value are exact, so their own mean is what the first one missed.
    const F32 missed = mean_of(centred);
    const auto recentred = [&](int64_t i, int count)
                               ULNA_LAMBDA { return centred(i, count) - missed; };
    finish(recentred, variance_of(recentred));
  });
}

template <class Combine>
void reduce_with(Lines lines, const float* x, float* y, float factor, float identity,
                 Combine combine) {
  for_each_line(lines, [&](auto line) ULNA_LAMBDA {
    const F32 result = line.fold(splat(identity), combine, [&](int64_t i, int count) ULNA_LAMBDA {
      return load(x + line.at(i), count);
    });
    store(y + line.first, result * factor, line.width);
  });
}

void reduce(Lines lines, ReduceKind kind, const float* x, float* y, float factor) {
  switch (kind) {
    case ReduceKind::sum:
    case ReduceKind::mean:
      return reduce_with(lines, x, y, factor, 0, plus);
    case ReduceKind::product:
      return reduce_with(lines, x, y, factor, 1, times);
    case ReduceKind::max:
      return reduce_with(lines, x, y, factor, -infinity, larger_or_nan);
    case ReduceKind::min:
      return reduce_with(lines, x, y, factor, infinity,
                         [](F32 a, F32 b) ULNA_LAMBDA { return is_number(b) ? min(b, a) : b; });
  }
}

void integer_extreme(Lines lines, bool largest, const void* x, DataType dtype, void* y) {
  const I32 flip = splat(largest ? 0 : -1);  // Inverting the bits reverses the order.
  for_each_line(lines, [&](auto line) ULNA_LAMBDA {
    const I32 result = line.fold(splat(INT32_MIN), larger, [&](int64_t i, int count) ULNA_LAMBDA {
      return load_integers(x, dtype, line.at(i), count) ^ flip;
    });
    store_integers(y, dtype, line.first, result ^ flip, line.width);
  });
}

void integer_sum(Lines lines, const void* x, DataType input_type, void* y,
                 const SumRequantization* finish) {
  for_each_line(lines, [&](auto line) ULNA_LAMBDA {
    I32 sum;
    const auto add_up = [&](DataType dtype) ULNA_LAMBDA {
      sum = line.fold(I32{}, plus, [&](int64_t i, int count) ULNA_LAMBDA {
        return load_integers(x, dtype, line.at(i), count);
      });
    };
    favouring_bytes(add_up, input_type);
    if (finish != nullptr) {
      sum = VectorRequantize(finish->output)(to_float(sum - finish->offset) * finish->multiplier);
    }
    store_integers(y, finish != nullptr ? finish->output.dtype : DataType::int32, line.first, sum,
                   line.width);
  });
}

void arg_reduce(Lines lines, const void* x, DataType dtype, int64_t* y, const op::ArgReduce& op) {
  // A position's rank is higher the more it is preferred in a tie.
  const int32_t most = dtype == DataType::float32 ? INT32_MAX : INT16_MAX;
  const I32 to_rank = splat(op.last_wins ? 0 : most);
  const F32 sign = splat(op.largest ? 1.0F : -1.0F);
  const I32 flip = splat(op.largest ? 0 : -1);
  for_each_line(lines, [&](auto line) ULNA_LAMBDA {
    I32 best;
    if (dtype == DataType::float32) {
      const auto input = [&](int64_t i, int count) ULNA_LAMBDA {
        return load(static_cast<const float*>(x) + line.at(i), count) * sign;
      };
      const F32 highest = line.fold(splat(-infinity), larger_or_nan, input);
      best = line.fold(I32{}, larger, [&](int64_t i, int count) ULNA_LAMBDA {
        const F32 value = input(i, count);
        return ((value == highest) | ~is_number(value)) & (line.positions(i) ^ to_rank);
      });
    } else {
      // With the rank below the value's bits, one maximum finds both.
      best = line.fold(splat(INT32_MIN), larger, [&](int64_t i, int count) ULNA_LAMBDA {
        const I32 value = load_integers(x, dtype, line.at(i), count) ^ flip;
        return value * (INT16_MAX + 1) | (line.positions(i) ^ to_rank);
      });
    }
    const I32 winners = (best & most) ^ to_rank;
    for (int lane = 0; lane < line.width; ++lane) {
      y[line.first + lane] = winners[lane];
    }
  });
}

}  // namespace

template <Isa>
const AxisKernels& AxisKernels::of() {
  static constexpr AxisKernels kernels{cpu::softmax,   cpu::integer_softmax, cpu::normalize,
                                       cpu::reduce,    cpu::integer_extreme, cpu::integer_sum,
                                       cpu::arg_reduce};
  return kernels;
}

template const AxisKernels& AxisKernels::of<this_isa>();

}  // namespace ulna::cpu
