#pragma once

namespace ulna {

/// One for each core op. What must be decided for every op is a `switch` over these with no
/// default, so the build fails until a new op has its case in each.
enum class OpId {
  append,
  arg_reduce,
  attention,
  binary,
  bitcast,
  bounded_attention,
  cast,
  concat,
  conv,
  conv_transpose,
  custom,
  dequantize,
  dequantize_blocks,
  determinant,
  dynamic_encoding,
  fft,
  gather,
  gather_nd,
  integer_add,
  integer_conv,
  integer_matmul,
  integer_multiply,
  integer_pool,
  integer_reduce,
  integer_resize,
  integer_softmax,
  linear_attention,
  matmul,
  non_max_suppression,
  nonzero,
  normalize,
  pad,
  pool,
  precompiled,
  quantize,
  random,
  recurrent,
  reduce,
  reshape,
  resize,
  roi_align,
  scan,
  scatter,
  select,
  softmax,
  strided_copy,
  table,
  top_k,
  unary,
  unique,
};

constexpr int op_id_count = static_cast<int>(OpId::unique) + 1;

}  // namespace ulna
