#pragma once

#include "builder/builder.hpp"
#include "ops/gather.hpp"
#include "ops/window.hpp"

// Operators that both file formats have, and that are a few core ops. The builder's rules hold.

namespace ulna {

// Masks.

Value both(Value a, Value b);
Value at_most(Value a, Value b);
/// 0 <= x < end
Value is_within(Value x, int64_t end);
/// x where the condition holds, and a fixed number elsewhere.
Value select_or(Value condition, Value x, double otherwise);

// Indexing.

/// y[i, j, k] = x[i, indices[i, j, k], k], for axis 1.
Value gather_elements(Value x, Value indices, int64_t axis);
/// y = x, then y[i, indices[i, j, k], k] is combined with updates[i, j, k], for axis 1.
Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, op::ScatterKind kind);
/// Inserts an axis of size `depth`, which holds `on` at each index and `off` elsewhere. An index
/// that is negative or too large matches nothing.
Value one_hot(Value indices, int64_t depth, Value on, Value off, int64_t axis);
/// `count` elements along an axis, from a start (one integer) that may be known only at run time.
/// A negative start counts from the end; elements that do not exist are an error at run time.
Value dynamic_slice(Value x, int64_t axis, Value start, int64_t count);
/// Reverses the first lengths[b] elements along `sequence_axis`, for each b along `batch_axis`.
Value reverse_sequence(Value x, Value lengths, int64_t sequence_axis, int64_t batch_axis);
/// The int64 index of the largest or smallest element along an axis.
Value arg_reduce(Value x, int64_t axis, bool largest, bool keep_dims, bool last_wins = false);

/// Puts steps[axis] - 1 fillers between neighbours.
Value spread(Value x, const Dims& steps, Value filler);

// Images, channels last.

/// How the channels of the deep tensor are laid out.
enum class BlockOrder {
  block_major,    ///< [row, column, channel]: TFLite, and ONNX's DCR.
  channel_major,  ///< [channel, row, column]: ONNX's CRD.
};

/// [N, H, W, C * block^2] to [N, H * block, W * block, C], and back.
Value depth_to_space(Value x, int64_t block, BlockOrder order = BlockOrder::block_major);
Value space_to_depth(Value x, int64_t block, BlockOrder order = BlockOrder::block_major);

/// x / (bias + alpha * sum of x^2)^beta, where the sum runs along the last axis from `before`
/// elements back to `after` elements on.
Value local_response_normalization(Value x, int64_t before, int64_t after, double bias,
                                   double alpha, double beta);

/// (sum over the window of |x|^p)^(1 / p)
Value lp_pool(Value x, const op::Window& window, double p, bool round_up = false);
/// The root mean square of the taps that lie inside the input.
Value l2_pool(Value x, const op::Window& window);

}  // namespace ulna
