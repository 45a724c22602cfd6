#pragma once

#include <algorithm>

#include "backends/cpu/products/product.hpp"
#include "base/source_file.hpp"

namespace ulna::cpu {

/// Gives an integer product's weights, an output channel at a time.
///
/// Bytes that lie so in a file are read in pieces, each into the memory that the last one has left
/// in the cache. A copy of a large layer would take longer to fault in than to pack.
class ChannelReader {
 public:
  explicit ChannelReader(const Product& product)
      : product_(product), type_(product.weights.type().dtype), depth_(product.geometry.depth()) {}

  /// Valid until the next call.
  const std::byte* operator[](int64_t channel) {
    if (channel < held_.begin || channel >= held_.end) {
      read_from(channel);
    }
    return bytes_.begin() + (channel - held_.begin) * depth_ * size_of(type_);
  }

 private:
  /// With the chunks at its ends, that is still below what the C library maps afresh each time.
  static constexpr int64_t piece_bytes = 96 << 10;

  void read_from(int64_t channel) {
    const int64_t channels = product_.geometry.output_channels;
    const SharedBytes stored = product_.weights.stored_bytes();
    bytes_ = {};
    if (stored.file == nullptr || product_.depth_major || !is_8_bit(type_)) {
      held_ = {0, channels};
      bytes_ = product_.weights_by_channel().bytes;
      return;
    }
    held_ = {channel, std::min(channels, channel + std::max<int64_t>(1, piece_bytes / depth_))};
    bytes_ = read_checked(stored.slice(channel * depth_, held_.size() * depth_));
  }

  const Product& product_;
  DataType type_;
  int64_t depth_;
  Range held_;
  SharedBytes bytes_;
};

}  // namespace ulna::cpu
