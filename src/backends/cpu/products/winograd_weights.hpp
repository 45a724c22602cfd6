#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/kernels/winograd.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/products/product.hpp"
#include "backends/cpu/target.hpp"

namespace ulna::cpu {

/// The weights of a 3 x 3 convolution, as [panel][plane][input channel][column], which is the order
/// of use. The planes are either the nine taps or the points that they are transformed into.
struct WinogradWeights {
  /// Its k-groups are the input channels of every plane in turn.
  PanelLayout layout;
  /// Null if the transforms would spoil a weight, as they turn an infinity into NaN.
  std::shared_ptr<const void> panels;
  std::vector<float> bias;

  size_t byte_size() const { return layout.bytes() + bias.size() * sizeof(float); }
};

// From the cache, or packed now.
std::shared_ptr<const WinogradWeights> winograd_taps(const Product& product, const Target& target);
std::shared_ptr<const WinogradWeights> winograd_points(
    const Product& product, const WinogradKernels::Transforms& transforms, const Target& target);

}  // namespace ulna::cpu
