// Convolutions and matrix products. Their operands are x, the weights and perhaps a bias.

#include <algorithm>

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

/// The filters are [outputs, height, width, 1].
Value convolve_by_channel(const armnn::Convolution2dDescriptor& descriptor, const Site& site,
                          const Value& filters) {
  return is_channels_first(descriptor.m_DataLayout)
             ? convolve(descriptor, site, to_channels_first(site, filters), site.shape()[1])
             : convolve(descriptor, site, filters, site.shape()[3]);
}

/// The weights are [1, height, width, channels * multiplier].
Value depthwise(const armnn::Convolution2dDescriptor& descriptor, const Site& site) {
  return convolve_by_channel(descriptor, site, site.graph.transpose(site.input(1), {3, 1, 2, 0}));
}

/// The weights are [multiplier, channels, height, width].
Value depthwise_of_20x(const armnn::Convolution2dDescriptor& descriptor, const Site& site) {
  const Shape shape = site.shape(1);
  const Value by_channel = site.graph.transpose(site.input(1), {1, 0, 2, 3});
  return convolve_by_channel(descriptor, site,
                             site.graph.reshape(by_channel, {-1, shape[2], shape[3], 1}));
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
  return add_layer(this, name, descriptor.m_BiasEnabled ? 3 : 2,
                   std::bind_front(convolve_2d, descriptor));
}

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const ConstTensor& weights,
                                                   const Optional<ConstTensor>& bias,
                                                   const char* name) {
  return add_layer(this, name, 1, std::bind_front(convolve_2d, descriptor),
                   constants_of(descriptor.m_BiasEnabled, weights, bias));
}

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const ConstTensor& weights, const char* name) {
  return AddConvolution2dLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddConvolution3dLayer(const Convolution3dDescriptor& descriptor,
                                                   const char* name) {
  return add_layer(this, name, descriptor.m_BiasEnabled ? 3 : 2,
                   std::bind_front(convolve_3d, descriptor));
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const char* name) {
  return add_layer(this, name, descriptor.m_BiasEnabled ? 3 : 2,
                   std::bind_front(depthwise, descriptor));
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const Optional<ConstTensor>& bias, const char* name) {
  return add_layer(this, name, 1, std::bind_front(depthwise_of_20x, descriptor),
                   constants_of(descriptor.m_BiasEnabled, weights, bias));
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const char* name) {
  return AddDepthwiseConvolution2dLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddTransposeConvolution2dLayer(
    const TransposeConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const Optional<ConstTensor>& bias, const char* name) {
  return add_layer(this, name, 1, std::bind_front(convolve_transposed, descriptor),
                   constants_of(descriptor.m_BiasEnabled, weights, bias));
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const char* name) {
  return add_layer(this, name, descriptor.m_BiasEnabled ? 3 : 2,
                   std::bind_front(connect_fully, descriptor));
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const ConstTensor& weights,
                                                    const Optional<ConstTensor>& bias,
                                                    const char* name) {
  return add_layer(this, name, 1, std::bind_front(connect_fully, descriptor),
                   constants_of(descriptor.m_BiasEnabled, weights, bias));
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const ConstTensor& weights, const char* name) {
  return AddFullyConnectedLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddBatchMatMulLayer(const BatchMatMulDescriptor& descriptor,
                                                 const char* name) {
  return add_layer(this, name, 2, std::bind_front(multiply_matrices, descriptor));
}

}  // namespace armnn
