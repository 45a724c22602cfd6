#include "ops/dequantize_blocks.hpp"

#include <algorithm>
#include <array>

#include "base/arithmetic.hpp"
#include "base/elements.hpp"
#include "ops/checks.hpp"

namespace ulna::op {

void DequantizeBlocks::attributes(Attributes& visit) const {
  visit("depth", depth);
  visit("block", block);
  visit("bits", bits);
  visit("zero_point", zero_point);
  visit("high_first", high_first);
  visit("allows_rounded_input", allows_rounded_input);
}

OutputTypes DequantizeBlocks::infer(InputTypes in) const {
  require(bits == 2 || bits == 4 || bits == 8, "levels have 2, 4 or 8 bits, not {}", bits);
  require(depth > 0 && block > 0, "the depth {} and the block size {} must be positive", depth,
          block);
  require_rank(in[levels], 2, "the matrix of levels");
  if (bits < 8 || in[levels].dtype != DataType::int8) {
    require_dtype(in[levels], DataType::uint8, "the matrix of levels");
  }
  require(in[levels].shape[1] >= ceil_div(depth, 8 / bits),
          "the rows of {} are too short for {} levels of {} bits", in[levels], depth, bits);
  const Shape blocks{in[levels].shape[0], ceil_div(depth, block)};
  require_float(in[scales], "the matrix of scales");
  require_type(in[scales], {in[scales].dtype, blocks}, "the matrix of scales");
  if (in.has(zero_points)) {
    require_type(in[zero_points], {in[zero_points].dtype, blocks}, "the matrix of zero points");
  }
  require(bits == 4 || !(high_first || in.has(table)), "only 4-bit levels can be looked up");
  if (in.has(table)) {
    require_type(in[table], {DataType::float32, {16}}, "the table");
  }
  return {{in[scales].dtype, {blocks[0], depth}}};
}

void DequantizeBlocks::evaluate(Inputs in, Outputs out) const {
  std::array<float, 256> numbers{};
  for (int level = 0; level < 1 << bits; ++level) {
    const bool is_negative = in[levels].dtype == DataType::int8 && level > INT8_MAX;
    numbers[level] = static_cast<float>(in.has(table) ? real_at(in[table], level)
                                                      : level - (is_negative ? 256 : 0));
  }
  const int64_t blocks = in[scales].shape[1];
  for (int64_t i = 0; i < in[scales].shape.count(); ++i) {
    const auto scale = static_cast<float>(real_at(in[scales], i));
    const auto zero =
        static_cast<float>(in.has(zero_points) ? real_at(in[zero_points], i) : zero_point);
    const int64_t row = i / blocks;
    const int64_t first = i % blocks * block;
    const auto* bytes = static_cast<const uint8_t*>(in[levels].data) + row * in[levels].shape[1];
    for (int64_t k = first; k < first + std::min(block, depth - first); ++k) {
      const int64_t bit = (high_first ? k ^ 1 : k) * bits;
      const float y = (numbers[bytes[bit >> 3] >> (bit & 7) & ((1 << bits) - 1)] - zero) * scale;
      if (out[0].dtype == DataType::float32) {
        static_cast<float*>(out[0].data)[row * depth + k] = y;
      } else {
        set_real(out[0], row * depth + k, y);
      }
    }
  }
}

}  // namespace ulna::op
