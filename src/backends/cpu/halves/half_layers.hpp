#pragma once

#include <vector>

#include "backends/cpu/halves/half_form.hpp"
#include "backends/cpu/kernels/operands.hpp"
#include "backends/cpu/products/layer.hpp"

// The strip pipeline's part in holding tensors as halves.

namespace ulna::cpu {

/// Float products that run as one pipeline, with the max pool that may end it. `layers` are what
/// they have become for floats. Null if one of them is on integers.
std::unique_ptr<const HalfForm> half_chain(const std::vector<LayerSpec>& specs,
                                           const std::optional<Geometry>& pool,
                                           const std::vector<LayerPtr>& layers,
                                           const Target& target);

/// It reads halves. It writes them if the spec asks and no residual or block op needs floats. Null
/// unless the product is depthwise, and halves can hold its weights and sums.
LayerPtr make_half_depthwise_layer(const LayerSpec& spec, const Target& target);

/// Rounds a block of floats into another with the same rows and columns.
void narrow_block(const ResultBlock& floats, const ResultBlock& halves,
                  OperandKernels::Recode narrow);

}  // namespace ulna::cpu
