#pragma once

#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/products/layer.hpp"

namespace ulna::cpu {

/// What the depthwise layers of all types have in common. They hand the kernel a pointer to each
/// input line, so that it can read from a ring, and skip padding with no staged copy.
class DepthwiseStrips : public StripLayer {
 public:
  int64_t scratch_bytes(int64_t lines) const override { return line_table_bytes(lines); }

 protected:
  /// For a kernel that reads this type, in vectors of so many channels.
  DepthwiseStrips(const LayerSpec& spec, DataType input, int lanes, const Target& target);

  /// All but the weights, and the arrays by channel. The table of lines goes in the scratch.
  DepthwiseArgs args_for(const Strip& strip) const;

  int64_t line_table_bytes(int64_t lines) const;

  LayerOutput output_;
};

/// Whether an integer product's weights are bytes, as are their zero points.
bool has_byte_weights(const Product& product);

/// Whether its input is too, with a constant zero point, and its sums are requantised.
bool has_byte_operands(const LayerSpec& spec);

/// Whether a type has 8 bits, and holds a zero point.
bool is_byte_zero(DataType dtype, int64_t zero);

}  // namespace ulna::cpu
