#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include <arm_compute/core/Error.h>

namespace arm_compute {

enum class DataType {
  U8,
  S8,
  QSYMM8,
  QASYMM8,
  QASYMM8_SIGNED,
  QSYMM8_PER_CHANNEL,
  U16,
  S16,
  QSYMM16,
  QASYMM16,
  U32,
  S32,
  U64,
  S64,
  F16,
  F32,
  F64,
};

/// Of images with one channel.
enum class Format { U8, S16, U16, S32, U32, F16, F32 };

/// The innermost dimension comes first. Outer dimensions of 1 do not count.
class TensorShape {
 public:
  template <std::integral... Sizes>
  TensorShape(Sizes... sizes)
      : sizes_{static_cast<size_t>(sizes)...}, given_rank_(sizeof...(sizes)) {
    while (sizes_.size() > 1 && sizes_.back() == 1) {
      sizes_.pop_back();
    }
  }

  size_t num_dimensions() const { return sizes_.size(); }
  size_t operator[](size_t axis) const { return axis < sizes_.size() ? sizes_[axis] : 1; }
  size_t x() const { return (*this)[0]; }
  size_t y() const { return (*this)[1]; }
  size_t z() const { return (*this)[2]; }

  size_t total_size() const {
    return std::accumulate(sizes_.begin(), sizes_.end(), sizes_.empty() ? size_t{0} : size_t{1},
                           std::multiplies());
  }

  bool operator==(const TensorShape& other) const { return sizes_ == other.sizes_; }

 private:
  friend class TensorInfo;

  std::vector<size_t> sizes_;
  /// With those dimensions of 1, which a session needs: one is usually the batch.
  size_t given_rank_;
};

class QuantizationInfo {
 public:
  QuantizationInfo() = default;
  QuantizationInfo(float scale) : scales_{scale} {}
  QuantizationInfo(float scale, int offset) : scales_{scale}, offsets_{offset} {}
  QuantizationInfo(std::vector<float> scales, std::vector<int32_t> offsets = {})
      : scales_(std::move(scales)), offsets_(std::move(offsets)) {}

  const std::vector<float>& scale() const { return scales_; }
  const std::vector<int32_t>& offset() const { return offsets_; }
  bool empty() const { return scales_.empty(); }

 private:
  std::vector<float> scales_;
  std::vector<int32_t> offsets_;
};

}  // namespace arm_compute
