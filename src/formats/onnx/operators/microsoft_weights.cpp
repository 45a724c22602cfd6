// ONNX Runtime's operators for weights of a few bits. Each is an ordinary product or lookup with
// the result of `op::DequantizeBlocks`, which backends need not compute.

#include <array>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/operators/quantization.hpp"
#include "formats/onnx/table.hpp"
#include "ops/dequantize_blocks.hpp"

namespace ulna::onnx {
namespace {

/// The `accuracy_level` that lets the input be rounded to int8.
constexpr int64_t int8_accuracy = 4;

int bits_of_levels(const BoundNode& node) { return static_cast<int>(node.integer("bits", 4)); }

/// Of a product's weights [N, K].
op::DequantizeBlocks blocks_of(const BoundNode& node) {
  const int64_t depth = node.integer("K");
  const int64_t block = node.integer("block_size");
  require(node.integer("N") > 0 && depth > 0 && block > 0,
          "N = {}, K = {} and block_size = {} must be positive", node.integer("N"), depth, block);
  return {depth, block, bits_of_levels(node)};
}

/// The first `count` levels in each row of bytes, as float32.
Value unpack_levels(Value bytes, int64_t rows, int bits, int64_t count) {
  return apply(
      op::DequantizeBlocks{count, count, bits},
      {reshape(bytes, {rows, -1}), full(bytes.graph(), {DataType::float32, {rows, 1}}, 1)});
}

/// As [rows, blocks], from floats or from levels.
Value zero_points_of_blocks(Value given, const Shape& shape, int bits) {
  if (!given) {
    return given;
  }
  return is_float(given.dtype()) ? reshape(given, shape)
                                 : unpack_levels(given, shape[0], bits, shape[1]);
}

/// `groups` names the block of each index along the depth.
Value weights_in_groups(const op::DequantizeBlocks& blocks, Value bytes, Value scales,
                        Value zero_points, Value groups) {
  require(groups.count() >= blocks.depth, "g_idx is {}, but K is {}", groups.type(), blocks.depth);
  const auto by_depth = [&](Value parameter) {
    return gather(cast(parameter, DataType::float32),
                  slice(reshape(groups, {-1}), 0, 0, blocks.depth), 1);
  };
  const Value levels = unpack_levels(bytes, scales.dim(0), blocks.bits, blocks.depth);
  const Value steps = zero_points ? levels - by_depth(zero_points) : levels - blocks.zero_point;
  return cast(steps * by_depth(scales), scales.dtype());
}

Value lower_matmul_nbits(const Call& call) {
  op::DequantizeBlocks blocks = blocks_of(call.node);
  blocks.zero_point = 1 << (blocks.bits - 1);
  blocks.allows_rounded_input = call.node.integer("accuracy_level", 0) == int8_accuracy;
  const Shape shape{call.node.integer("N"), ceil_div(blocks.depth, blocks.block)};
  const Value bytes = reshape(call.input(1), {shape[0], -1});
  const int64_t padded = checked_multiply(shape[1], blocks.block);
  require(bytes.dim(1) == ceil_div(padded, 8 / blocks.bits),
          "B is {}, but must have {} blocks of {} levels for each of {} columns",
          call.input(1).type(), shape[1], blocks.block, shape[0]);
  const Value scales = reshape(call.input(2), shape);
  const Value zero_points = zero_points_of_blocks(call.input(3), shape, blocks.bits);
  const Value weights = call.input(4)
                            ? weights_in_groups(blocks, bytes, scales, zero_points, call.input(4))
                            : apply(blocks, {bytes, scales, zero_points});
  return linear(call.input(0), weights, call.input(5));
}

/// The numbers that bitsandbytes' 4-bit codes stand for, by `quant_type`: FP4, and the quantiles of
/// a normal distribution (NF4).
constexpr std::array<double, 16> bnb_numbers[] = {
    {0, 1 / 192.0, 2 / 3.0, 1, 1 / 3.0, 1 / 2.0, 1 / 6.0, 1 / 4.0,  //
     -0.0, -1 / 192.0, -2 / 3.0, -1, -1 / 3.0, -1 / 2.0, -1 / 6.0, -1 / 4.0},
    {-1, -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.184773430, -0.0910500363, 0,
     0.0795802996, 0.160930201, 0.246112302, 0.337915242, 0.440709829, 0.562617004, 0.722956836,
     1}};

Value lower_matmul_bnb4(const Call& call) {
  op::DequantizeBlocks blocks = blocks_of(call.node);
  blocks.high_first = true;
  const Shape shape{call.node.integer("N"), blocks.depth};
  // Blocks run on from row to row, so unless they divide one the matrix counts as one long row.
  const bool has_rows = blocks.depth % blocks.block == 0 && blocks.depth % 2 == 0;
  const int64_t rows = has_rows ? shape[0] : 1;
  blocks.depth = shape.count() / rows;
  const Value table = real_constant(call.graph(), {DataType::float32, {16}},
                                    bnb_numbers[call.node.flag("quant_type") ? 1 : 0]);
  const Value weights = reshape(
      apply(blocks,
            {reshape(call.input(1), {rows, -1}), reshape(call.input(2), {rows, -1}), {}, table}),
      shape);
  return call.node.flag("transB", true) ? linear(call.input(0), weights)
                                        : matmul(call.input(0), weights);
}

/// The real values of a table whose bytes hold several levels each, along the last axis.
Value table_from_bytes(const Call& call, int64_t block) {
  const Value bytes = call.input(0);
  const int bits = bits_of_levels(call.node);
  require(normalize_axis(call.node.integer("quantize_axis", 1), bytes.rank()) == bytes.rank() - 1,
          "the blocks of a uint8 table must lie along its last axis");
  Shape shape = bytes.shape();
  const int64_t depth = shape[shape.rank() - 1] *= 8 / bits;
  const Value rows = reshape(bytes, {-1, bytes.dim(-1)});
  const Shape blocks{rows.dim(0), ceil_div(depth, block)};
  return reshape(apply(op::DequantizeBlocks{depth, block, bits, 1 << (bits - 1)},
                       {rows, reshape(call.input(2), blocks),
                        zero_points_of_blocks(call.input(3), blocks, bits)}),
                 shape);
}

Value lower_gather_block_quantized(const Call& call) {
  const int64_t block = call.node.integer("block_size", 128);
  require(block > 0, "block_size is {}, but must be positive", block);
  const Value data = call.input(0);
  const Value scales = call.input(2);
  const int64_t along = call.node.integer("quantize_axis", 1);
  // uint4 is read as uint8 too, but is never packed further, and has a zero point of 0.
  const bool is_packed = data.dtype() == DataType::uint8 && !call.node.has_sub_byte_input;
  const Value table = is_packed ? table_from_bytes(call, block)
                                : dequantize_in_blocks({data, scales, call.input(3)}, along, block);

  // An index that is out of range gives zeros.
  const int axis = normalize_axis(call.node.integer("gather_axis", 0), table.rank());
  const Value indices = call.input(1);
  const auto size = static_cast<double>(table.dim(axis));
  const Value inside =
      minimum(maximum(indices, scalar_like(indices, -size)), scalar_like(indices, size - 1));
  const Value rows = gather(cast(table, DataType::float32), inside, axis);
  const Value is_inside = reshape(equal(inside, indices),
                                  concatenate(indices.shape(), filled(table.rank() - 1 - axis, 1)));
  return cast(select_or(is_inside, rows, 0), scales.dtype());
}

constexpr Operator microsoft_weights_table[] = {
    {"com.microsoft.GatherBlockQuantized", lower_gather_block_quantized,
     "bits=2|4|8 block_size gather_axis quantize_axis", "Integer tables only."},
    {"com.microsoft.MatMulBnb4", lower_matmul_bnb4,
     "K N block_size quant_type=0|1 training_mode transB"},
    {"com.microsoft.MatMulNBits", lower_matmul_nbits,
     "K N accuracy_level bits=2|4|8 block_size weight_prepacked=0",
     "With g_idx, the weights are widened to floats as the model is planned."},
};

}  // namespace

Operators microsoft_weights_operators() { return microsoft_weights_table; }

}  // namespace ulna::onnx
