// Convolutions and matrix products. Their operands are x, the weights and perhaps a bias.

#include <algorithm>
#include <armnnUtils/Permute.hpp>

#include "network.hpp"

namespace ulna::compat {
namespace {

std::vector<const armnn::ConstTensor*> constants_of(
    bool has_bias, const armnn::ConstTensor& weights,
    const armnn::Optional<armnn::ConstTensor>& bias) {
  if (has_bias && !bias) {
    throw armnn::InvalidArgumentException("the descriptor enables a bias, but none is given");
  }
  return {&weights, has_bias ? &bias.value() : nullptr};
}

/// Feeds a layer's slots 1 and 2 from new Constant layers.
armnn::IConnectableLayer* with_weights(armnn::INetwork& network, armnn::IConnectableLayer* layer,
                                       const std::vector<const armnn::ConstTensor*>& constants) {
  for (unsigned int slot = 1; slot < layer->GetNumInputSlots(); ++slot) {
    feed_constant(network, *constants[slot - 1], layer->GetInputSlot(slot));
  }
  return layer;
}

/// From [multiplier, channels, height, width] to [1, height, width, channels * multiplier].
armnn::ScopedTensorHandle modern_depthwise_weights(const armnn::ConstTensor& old) {
  const armnn::PermutationVector mappings{3, 2, 0, 1};
  const armnn::TensorShape shape = armnnUtils::Permuted(old.GetShape(), mappings);
  const unsigned int multiplier = shape[3];
  armnn::TensorInfo info = old.GetInfo();
  info.SetShape({1, shape[0], shape[1], shape[2] * multiplier});
  if (info.GetQuantizationDim()) {
    // Scales are for each output channel already, or else along one of the first two axes.
    const std::vector<float> given = info.GetQuantizationScales();
    const bool is_by_channel = given.size() == shape[2] && info.GetQuantizationDim().value() == 1;
    std::vector<float> scales(info.GetShape()[3]);
    for (size_t i = 0; i < scales.size() && !given.empty(); ++i) {
      scales[i] = given[is_by_channel ? i / multiplier : i % given.size()];
    }
    info.SetQuantizationScales(scales);
    info.SetQuantizationDim(3);
  }
  armnn::ScopedTensorHandle weights(armnn::ConstTensor(info, old.GetMemoryArea()));
  armnnUtils::Permute(shape, mappings, old.GetMemoryArea(), weights.GetTensor<void>(),
                      GetDataTypeSize(info.GetDataType()));
  return weights;
}

Value bias_of(const Site& site) { return site.bias(2, site.operands[0], site.operands[1]); }

template <class Descriptor>
ConvOptions window_2d(const Descriptor& descriptor) {
  return {.layout = to_ulna(descriptor.m_DataLayout),
          .strides = {descriptor.m_StrideY, descriptor.m_StrideX},
          .pad_before = {descriptor.m_PadTop, descriptor.m_PadLeft},
          .pad_after = {descriptor.m_PadBottom, descriptor.m_PadRight}};
}

Value convolve(const armnn::Convolution2dDescriptor& descriptor, const Site& site,
               const Value& weights, int64_t groups) {
  ConvOptions options = window_2d(descriptor);
  options.dilations = {descriptor.m_DilationY, descriptor.m_DilationX};
  options.groups = groups;
  return site.graph.conv(site.input(), weights, bias_of(site), options);
}

Value convolve_2d(const armnn::Convolution2dDescriptor& descriptor, const Site& site) {
  return convolve(descriptor, site, site.input(1), 1);
}

/// The weights are [1, height, width, channels * multiplier].
Value depthwise(const armnn::Convolution2dDescriptor& descriptor, const Site& site) {
  const bool is_first = is_channels_first(descriptor.m_DataLayout);
  const Integers order = is_first ? Integers{3, 0, 1, 2} : Integers{3, 1, 2, 0};
  return convolve(descriptor, site, site.graph.transpose(site.input(1), order),
                  site.shape()[is_first ? 1 : 3]);
}

/// The weights are [depth, height, width, inputs, outputs] in either layout.
Value convolve_3d(const armnn::Convolution3dDescriptor& d, const Site& site) {
  const Integers order =
      is_channels_first(d.m_DataLayout) ? Integers{4, 3, 0, 1, 2} : Integers{4, 0, 1, 2, 3};
  return site.graph.conv(site.input(), site.graph.transpose(site.input(1), order), bias_of(site),
                         {.layout = to_ulna(d.m_DataLayout),
                          .strides = {d.m_StrideZ, d.m_StrideY, d.m_StrideX},
                          .dilations = {d.m_DilationZ, d.m_DilationY, d.m_DilationX},
                          .pad_before = {d.m_PadFront, d.m_PadTop, d.m_PadLeft},
                          .pad_after = {d.m_PadBack, d.m_PadBottom, d.m_PadRight}});
}

Value convolve_transposed(const armnn::TransposeConvolution2dDescriptor& descriptor,
                          const Site& site) {
  const bool is_first = is_channels_first(descriptor.m_DataLayout);
  ConvOptions options = window_2d(descriptor);
  // A result that is longer than the input reaches comes from zeros after the input.
  Integers zeros(8);
  for (int i = 0; i < 2 && descriptor.m_OutputShapeEnabled; ++i) {
    const int axis = i + (is_first ? 2 : 1);
    const int64_t stride = std::max<int64_t>(options.strides[i], 1);
    const int64_t reach = (site.shape()[axis] - 1) * stride + site.shape(1)[axis];
    const int64_t excess = reach - options.pad_before[i] - descriptor.m_OutputShape.at(axis);
    zeros[4 + axis] = excess < 0 ? (stride - 1 - excess) / stride : 0;
    options.pad_after[i] = excess + zeros[4 + axis] * stride;
  }
  const Value x = site.op("Pad", {site.input(), site.list(zeros)});
  const Integers swap_channels = is_first ? Integers{1, 0, 2, 3} : Integers{3, 1, 2, 0};
  const Value weights = site.graph.transpose(site.input(1), swap_channels);
  return site.graph.conv_transpose(x, weights, bias_of(site), options);
}

Value connect_fully(const armnn::FullyConnectedDescriptor& descriptor, const Site& site) {
  const Value weights = descriptor.m_TransposeWeightMatrix
                            ? site.input(1)
                            : site.graph.transpose(site.input(1), {1, 0});
  const Value rows = site.graph.reshape(site.input(), {-1, type_of(weights).shape[1]});
  return site.graph.fully_connected(rows, weights, bias_of(site));
}

Value matrices(const Site& site, size_t index, bool is_transposed) {
  if (!is_transposed) {
    return site.input(index);
  }
  Integers axes = count_to(std::max(2, site.shape(index).rank()));
  std::swap(axes.end()[-1], axes.end()[-2]);
  return site.graph.transpose(site.input(index), axes);
}

Value multiply_matrices(const armnn::BatchMatMulDescriptor& descriptor, const Site& site) {
  if (descriptor.m_AdjointX || descriptor.m_AdjointY ||
      !is_channels_first(descriptor.m_DataLayoutX) ||
      !is_channels_first(descriptor.m_DataLayoutY)) {
    not_covered("a BatchMatMul of adjoints, or over other axes than the last two,");
  }
  return site.op("MatMul", {matrices(site, 0, descriptor.m_TransposeX),
                            matrices(site, 1, descriptor.m_TransposeY)});
}

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const char* name) {
  return add_layer(this, {LayerType::Convolution2d, descriptor}, name, descriptor.GetNumInputs(),
                   std::bind_front(convolve_2d, descriptor));
}

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const ConstTensor& weights,
                                                   const Optional<ConstTensor>& bias,
                                                   const char* name) {
  const auto constants = constants_of(descriptor.m_BiasEnabled, weights, bias);
  return with_weights(*this, AddConvolution2dLayer(descriptor, name), constants);
}

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const ConstTensor& weights, const char* name) {
  return AddConvolution2dLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddConvolution3dLayer(const Convolution3dDescriptor& descriptor,
                                                   const char* name) {
  return add_layer(this, {LayerType::Convolution3d, descriptor}, name, descriptor.GetNumInputs(),
                   std::bind_front(convolve_3d, descriptor));
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::DepthwiseConvolution2d, descriptor}, name,
                   descriptor.GetNumInputs(), std::bind_front(depthwise, descriptor));
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const Optional<ConstTensor>& bias, const char* name) {
  const ScopedTensorHandle modern = modern_depthwise_weights(weights);
  const ConstTensor filters(modern.GetTensorInfo(), modern.Map());
  const auto constants = constants_of(descriptor.m_BiasEnabled, filters, bias);
  return with_weights(*this, AddDepthwiseConvolution2dLayer(descriptor, name), constants);
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const char* name) {
  return AddDepthwiseConvolution2dLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddTransposeConvolution2dLayer(
    const TransposeConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const Optional<ConstTensor>& bias, const char* name) {
  return add_layer(this, {LayerType::TransposeConvolution2d, descriptor}, name, 1,
                   std::bind_front(convolve_transposed, descriptor),
                   constants_of(descriptor.m_BiasEnabled, weights, bias));
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const char* name) {
  return add_layer(this, {LayerType::FullyConnected, descriptor}, name, descriptor.GetNumInputs(),
                   std::bind_front(connect_fully, descriptor));
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const ConstTensor& weights,
                                                    const Optional<ConstTensor>& bias,
                                                    const char* name) {
  const auto constants = constants_of(descriptor.m_BiasEnabled, weights, bias);
  return with_weights(*this, AddFullyConnectedLayer(descriptor, name), constants);
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const ConstTensor& weights, const char* name) {
  return AddFullyConnectedLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddBatchMatMulLayer(const BatchMatMulDescriptor& descriptor,
                                                 const char* name) {
  return add_layer(this, {LayerType::BatchMatMul, descriptor}, name, 2,
                   std::bind_front(multiply_matrices, descriptor));
}

}  // namespace armnn
