// ONNX's operators on images, as the layers that Arm NN's parser makes of them.

#include <algorithm>
#include <armnnUtils/Permute.hpp>

#include "onnx_site.hpp"

namespace ulna::compat {
namespace {

class OnnxWindow : OnnxSite {
 public:
  using OnnxSite::OnnxSite;

  Slot* add() const {
    const std::string& op = node_.op;
    if (!has_input(0) || shape(0).rank() != 4 || result().dtype != DataType::float32) {
      return nullptr;
    }
    if (op == "MaxPool" || op == "AveragePool") {
      return pool(op == "MaxPool" ? armnn::PoolingAlgorithm::Max
                                  : armnn::PoolingAlgorithm::Average);
    }
    if (op == "GlobalMaxPool" || op == "GlobalAveragePool") {
      return pool_all(op == "GlobalMaxPool" ? armnn::PoolingAlgorithm::Max
                                            : armnn::PoolingAlgorithm::Average);
    }
    if (op == "BatchNormalization") {
      return normalize();
    }
    return op == "Conv" ? convolve() : nullptr;
  }

 private:
  uint32_t size_in(const char* key, size_t index, int64_t absent) const {
    const Integers sizes = attribute(key, Integers());
    const int64_t size = sizes.empty() ? absent : sizes.at(index);
    if (!std::in_range<uint32_t>(size)) {
      raise<armnn::ParseException>("Arm NN has no such {} as those of '{}'", key, name());
    }
    return size;
  }

  std::string auto_pad() const { return attribute<std::string>("auto_pad", "NOTSET"); }

  /// The extents include the dilation.
  template <class Descriptor>
  Descriptor window(int64_t height, int64_t width) const {
    Descriptor d;
    d.m_StrideY = size_in("strides", 0, 1);
    d.m_StrideX = size_in("strides", 1, 1);
    const auto pad = [&](int axis, int64_t stride, int64_t extent, uint32_t& before,
                         uint32_t& after) {
      if (auto_pad().starts_with("SAME")) {
        const int64_t reach = (result().shape[2 + axis] - 1) * stride + extent;
        const int64_t total = std::max<int64_t>(reach - shape(0)[2 + axis], 0);
        before = auto_pad() == "SAME_UPPER" ? total / 2 : total - total / 2;
        after = total - before;
      } else if (auto_pad() != "VALID") {
        before = size_in("pads", axis, 0);
        after = size_in("pads", 2 + axis, 0);
      }
    };
    pad(0, d.m_StrideY, height, d.m_PadTop, d.m_PadBottom);
    pad(1, d.m_StrideX, width, d.m_PadLeft, d.m_PadRight);
    return d;
  }

  Slot* pool(armnn::PoolingAlgorithm kind) const {
    const bool rounds_up = integer("ceil_mode", 0) != 0;
    if (size_in("dilations", 0, 1) != 1 || size_in("dilations", 1, 1) != 1 ||
        (rounds_up && auto_pad() != "NOTSET")) {
      return nullptr;
    }
    const uint32_t height = size_in("kernel_shape", 0, 1);
    const uint32_t width = size_in("kernel_shape", 1, 1);
    auto d = window<armnn::Pooling2dDescriptor>(height, width);
    d.m_PoolType = kind;
    d.m_PoolHeight = height;
    d.m_PoolWidth = width;
    if (rounds_up) {
      d.m_OutputShapeRounding = armnn::OutputShapeRounding::Ceiling;
    }
    if (integer("count_include_pad", 0) != 0) {
      d.m_PaddingMethod = armnn::PaddingMethod::IgnoreValue;
    }
    return wire(network_.AddPooling2dLayer(d, name()), {operand(0)});
  }

  Slot* pool_all(armnn::PoolingAlgorithm kind) const {
    armnn::Pooling2dDescriptor d;
    d.m_PoolType = kind;
    d.m_PoolHeight = shape(0)[2];
    d.m_PoolWidth = shape(0)[3];
    return wire(network_.AddPooling2dLayer(d, name()), {operand(0)});
  }

  Slot* normalize() const {
    if (integer("training_mode", 0) != 0) {
      return nullptr;
    }
    std::vector<armnn::ConstTensor> given;
    // The mean, the variance, beta and gamma.
    for (const size_t index : {3, 4, 2, 1}) {
      if (constant(index) == nullptr || shape(index) != Shape{shape(0)[1]}) {
        return nullptr;
      }
      armnn::TensorInfo info = to_armnn(type(index), std::nullopt);
      info.SetConstant();
      given.emplace_back(info, constant(index)->data());
    }
    armnn::BatchNormalizationDescriptor d;
    d.m_Eps = real("epsilon", 1e-5);
    return wire(
        network_.AddBatchNormalizationLayer(d, given[0], given[1], given[2], given[3], name()),
        {operand(0)});
  }

  /// From [outputs, 1, height, width] to [1, height, width, outputs], which is what Arm NN's
  /// optimiser leaves of its parser's Permute layer.
  Slot* depthwise_weights() const {
    const armnn::PermutationVector mappings{3, 0, 1, 2};
    const armnn::TensorShape permuted = armnnUtils::Permuted(to_armnn(shape(1)), mappings);
    Tensor weights(type(1).dtype, to_ulna(permuted));
    armnnUtils::Permute(permuted, mappings, constant(1)->data(), weights.data(),
                        size_of(weights.dtype()));
    return add_constant(weights);
  }

  Slot* convolve() const {
    const int64_t groups = integer("group", 1);
    if (constant(1) == nullptr || shape(1).rank() != 4 || (groups != 1 && groups != shape(0)[1])) {
      return nullptr;
    }
    const uint32_t down = size_in("dilations", 0, 1);
    const uint32_t across = size_in("dilations", 1, 1);
    auto d = window<armnn::DepthwiseConvolution2dDescriptor>((shape(1)[2] - 1) * down + 1,
                                                             (shape(1)[3] - 1) * across + 1);
    d.m_DilationY = down;
    d.m_DilationX = across;
    d.m_BiasEnabled = has_input(2);
    Slot* bias = has_input(2) ? operand(2) : nullptr;
    if (groups == 1) {
      return wire(network_.AddConvolution2dLayer(d, name()), {operand(0), operand(1), bias});
    }
    return wire(network_.AddDepthwiseConvolution2dLayer(d, name()),
                {operand(0), depthwise_weights(), bias});
  }
};

}  // namespace

armnn::IOutputSlot* add_onnx_window(OnnxTensors& tensors, const OnnxGraph::Node& node) {
  return OnnxWindow(tensors, node).add();
}

}  // namespace ulna::compat
