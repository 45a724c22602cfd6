#pragma once

#include <optional>

#include "builder/builder.hpp"
#include "ops/dequantize_blocks.hpp"

// Weights have a storage type, apart from the arithmetic. A graph sees them as floats, but those
// are a recipe, so a backend can look up what they are made from and hold only that.

namespace ulna {

/// The real values of int8 or uint8 `levels` [N, K]. The scale and the zero point have one element,
/// or one for each row.
Value dequantize_rows(Value levels, Value scale, Value zero_point, bool allows_rounded_input);

/// A matrix [rows, depth] in the form that the model stores it in.
struct CompactWeights {
  enum class Storage { levels, float16, bfloat16 };

  Storage storage;
  int64_t rows;
  /// Of floats, only the depth counts.
  op::DequantizeBlocks blocks;
  /// Row by row, under any shape. Levels are signed if this is int8. 16-bit floats may also come as
  /// float32 that have no more bits than those.
  Constant elements;
  /// The other operands of `blocks`, where it has them.
  Constant scales{};
  Constant zero_points{};
  Constant table{};
  /// What an element needs, which is less than `blocks.bits` if it was unpacked into a byte.
  int bits = 16;
  /// Only for float32 elements: whether they lie column by column.
  bool is_transposed = false;

  /// What makes the levels unsigned when it is added.
  int level_offset() const { return elements.type().dtype == DataType::int8 ? 1 << (bits - 1) : 0; }

  /// Equal for two uses of the same weights, such as an embedding and the product that is tied to
  /// it.
  Hash key() const;
};

/// The compact form of a constant matrix of float32, or of its transpose, if it has one.
std::optional<CompactWeights> compact_form(const Constant& matrix, bool transposed);

/// Whether a constant is made by `op::DequantizeBlocks`, and then at most moved or cast.
bool is_stored_in_blocks(const Constant& weights);

/// What a backend needs at least to hold a constant: its levels if it has any, or else its
/// elements.
size_t least_held_bytes(const Constant& constant);

}  // namespace ulna
