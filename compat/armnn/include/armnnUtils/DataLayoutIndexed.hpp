#pragma once

#include <armnn/Tensor.hpp>

namespace armnnUtils {

/// Which axis is which, in a layout.
class DataLayoutIndexed {
 public:
  DataLayoutIndexed(armnn::DataLayout layout) : layout_(layout) {}

  armnn::DataLayout GetDataLayout() const { return layout_; }
  unsigned int GetChannelsIndex() const;
  /// Of the layouts with five axes.
  unsigned int GetDepthIndex() const;
  unsigned int GetHeightIndex() const { return GetWidthIndex() - 1; }
  unsigned int GetWidthIndex() const;

  /// Where an element lies in a tensor of four dimensions. Throws if it is outside.
  unsigned int GetIndex(const armnn::TensorShape& shape, unsigned int batch, unsigned int channel,
                        unsigned int row, unsigned int column) const;

  friend bool operator==(const DataLayoutIndexed& a, const DataLayoutIndexed& b) {
    return a.layout_ == b.layout_;
  }

 private:
  armnn::DataLayout layout_;
};

}  // namespace armnnUtils
