#pragma once

#include <cstddef>
#include <cstdint>

namespace ulna::cpu {

/// What a kernel makes of its sums.
enum class OutputForm {
  /// clamp(sum + residual), as float32.
  real,
  /// An integer sum itself.
  int32,
  /// round(clamp(sum * multiplier)), as float32: what an integer depthwise kernel reads.
  centred,
  /// The same plus the zero point: as its lowest byte, for int8 and uint8 alike, or as int16.
  bytes,
  int16,
  /// As `real`, but as float16. Only kernels with half arithmetic make it.
  halves,
};

/// Where a block of results goes, and how. Every pointer is at the block's first row and column.
/// Arrays by column are readable up to a whole number of vectors.
struct TileEpilogue {
  OutputForm form = OutputForm::real;
  std::byte* output = nullptr;
  /// Bytes from row to row.
  int64_t output_stride = 0;
  /// Optional, of the sums' type: they start from it.
  const void* bias = nullptr;
  const float* multipliers = nullptr;
  /// Optional, and may be the output.
  const float* residual = nullptr;
  /// Elements from row to row.
  int64_t residual_stride = 0;
  float low = -__builtin_inff();
  float high = __builtin_inff();
  int32_t zero_point = 0;
  /// Whether the residual is really float16. Only a GEMM with half arithmetic takes that.
  bool residual_in_halves = false;
};

}  // namespace ulna::cpu
