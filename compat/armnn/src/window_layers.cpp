// Layers that work over windows or along axes.

#include <algorithm>
#include <array>

#include "network.hpp"

namespace ulna::compat {
namespace {

template <class Descriptor>
Value pool(const Descriptor& descriptor, const Site& site, PoolOptions options) {
  constexpr std::array kinds{Pooling::max, Pooling::average, Pooling::l2};
  if (*std::ranges::max_element(options.strides) == 0) {
    options = {};
  }
  options.layout = to_ulna(descriptor.m_DataLayout);
  options.counts_padding = descriptor.m_PaddingMethod == armnn::PaddingMethod::IgnoreValue;
  options.round_up = descriptor.m_OutputShapeRounding == armnn::OutputShapeRounding::Ceiling;
  return site.graph.pool(site.input(), kinds.at(static_cast<size_t>(descriptor.m_PoolType)),
                         options);
}

Value pool_2d(const armnn::Pooling2dDescriptor& d, const Site& site) {
  return pool(d, site,
              {.size = {d.m_PoolHeight, d.m_PoolWidth},
               .strides = {d.m_StrideY, d.m_StrideX},
               .pad_before = {d.m_PadTop, d.m_PadLeft},
               .pad_after = {d.m_PadBottom, d.m_PadRight}});
}

Value pool_3d(const armnn::Pooling3dDescriptor& d, const Site& site) {
  return pool(d, site,
              {.size = {d.m_PoolDepth, d.m_PoolHeight, d.m_PoolWidth},
               .strides = {d.m_StrideZ, d.m_StrideY, d.m_StrideX},
               .pad_before = {d.m_PadFront, d.m_PadTop, d.m_PadLeft},
               .pad_after = {d.m_PadBack, d.m_PadBottom, d.m_PadRight}});
}

Value resize(const armnn::ResizeDescriptor& descriptor, const Site& site) {
  return site.graph.resize(site.input(), {descriptor.m_TargetHeight, descriptor.m_TargetWidth},
                           {.layout = to_ulna(descriptor.m_DataLayout),
                            .linear = descriptor.m_Method == armnn::ResizeMethod::Bilinear,
                            .align_corners = descriptor.m_AlignCorners,
                            .half_pixel_centers = descriptor.m_HalfPixelCenters});
}

/// x / (k + alpha * the sum of the squares nearby) ^ beta
Value normalize_locally(const armnn::NormalizationDescriptor& descriptor, const Site& site) {
  const bool is_first = is_channels_first(descriptor.m_DataLayout);
  const Value x = is_first ? site.input() : to_channels_first(site, site.input());
  const int64_t radius = descriptor.m_NormSize / 2;
  const int64_t size = 2 * radius + 1;
  Value y;
  if (descriptor.m_NormChannelType == armnn::NormalizationAlgorithmChannel::Across) {
    y = site.op("LRN", {x},
                {{"size", size},
                 {"alpha", descriptor.m_Alpha * size},
                 {"beta", descriptor.m_Beta},
                 {"bias", descriptor.m_K}});
  } else {
    const Value mean = site.graph.pool(site.op("Mul", {x, x}), Pooling::average,
                                       {.layout = ImageLayout::channels_first,
                                        .size = {size, size},
                                        .pad_before = {radius, radius},
                                        .pad_after = {radius, radius},
                                        .counts_padding = true});
    const Value sum = site.scaled(mean, descriptor.m_Alpha * size * size);
    const Value base = site.op("Add", {sum, site.scalar(descriptor.m_K)});
    y = site.op("Mul", {x, site.op("Pow", {base, site.scalar(-descriptor.m_Beta)})});
  }
  return is_first ? y : to_channels_last(site, y);
}

/// A tensor of fewer than four dimensions lacks the outer ones.
Value normalize_l2(const armnn::L2NormalizationDescriptor& descriptor, const Site& site) {
  const Value x = site.input();
  const int axis = is_channels_first(descriptor.m_DataLayout) ? -3 : -1;
  Value squares = site.op("Mul", {x, x});
  if (site.shape().rank() >= -axis) {
    squares = site.op("ReduceSum", {squares, site.list({axis})});
  }
  const Value floored = site.op("Max", {squares, site.scalar(descriptor.m_Eps)});
  return site.op("Div", {x, site.op("Sqrt", {floored})});
}

Value normalize_instances(const armnn::InstanceNormalizationDescriptor& descriptor,
                          const Site& site) {
  const bool is_first = is_channels_first(descriptor.m_DataLayout);
  const Value x = is_first ? site.input() : to_channels_first(site, site.input());
  const Value channels = site.list({type_of(x).shape[1]});
  const Value y = site.op("InstanceNormalization",
                          {x, site.op("Expand", {site.scalar(descriptor.m_Gamma), channels}),
                           site.op("Expand", {site.scalar(descriptor.m_Beta), channels})},
                          {{"epsilon", descriptor.m_Eps}});
  return is_first ? y : to_channels_last(site, y);
}

/// Its constants are the mean, the variance, beta and gamma.
Value normalize_batch(const armnn::BatchNormalizationDescriptor& descriptor, const Site& site) {
  const Values in = site.inputs();
  return site.graph.batch_normalization(in[0], in[1], in[2], in[4], in[3], descriptor.m_Eps,
                                        to_ulna(descriptor.m_DataLayout));
}

Value softmax(const char* op, const armnn::SoftmaxDescriptor& descriptor, const Site& site) {
  return site.op(op, {site.scaled(site.input(), descriptor.m_Beta)}, {{"axis", descriptor.m_Axis}});
}

Value reduce(const armnn::ReduceDescriptor& descriptor, const Site& site) {
  constexpr std::array ops{"ReduceSum", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd"};
  return site.op(ops.at(static_cast<size_t>(descriptor.m_ReduceOperation)),
                 {site.input(), site.list(integers(descriptor.m_vAxis))},
                 {{"keepdims", descriptor.m_KeepDims ? 1 : 0}});
}

Value find_extreme(const armnn::ArgMinMaxDescriptor& descriptor, const Site& site) {
  const char* op = descriptor.m_Function == armnn::ArgMinMaxFunction::Max ? "ArgMax" : "ArgMin";
  const Value index = site.op(op, site.inputs(), {{"axis", descriptor.m_Axis}, {"keepdims", 0}});
  return site.cast(index, to_ulna(descriptor.m_Output_Type));
}

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddPooling2dLayer(const Pooling2dDescriptor& descriptor,
                                               const char* name) {
  return add_layer(this, {LayerType::Pooling2d, descriptor}, name, 1,
                   std::bind_front(pool_2d, descriptor));
}

IConnectableLayer* INetwork::AddPooling3dLayer(const Pooling3dDescriptor& descriptor,
                                               const char* name) {
  return add_layer(this, {LayerType::Pooling3d, descriptor}, name, 1,
                   std::bind_front(pool_3d, descriptor));
}

IConnectableLayer* INetwork::AddResizeLayer(const ResizeDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::Resize, descriptor}, name, 1,
                   std::bind_front(resize, descriptor));
}

IConnectableLayer* INetwork::AddResizeBilinearLayer(const ResizeBilinearDescriptor& descriptor,
                                                    const char* name) {
  ResizeDescriptor general;
  general.m_TargetWidth = descriptor.m_TargetWidth;
  general.m_TargetHeight = descriptor.m_TargetHeight;
  general.m_Method = ResizeMethod::Bilinear;
  general.m_DataLayout = descriptor.m_DataLayout;
  general.m_AlignCorners = descriptor.m_AlignCorners;
  general.m_HalfPixelCenters = descriptor.m_HalfPixelCenters;
  return AddResizeLayer(general, name);
}

IConnectableLayer* INetwork::AddNormalizationLayer(const NormalizationDescriptor& descriptor,
                                                   const char* name) {
  return add_layer(this, {LayerType::Normalization, descriptor}, name, 1,
                   std::bind_front(normalize_locally, descriptor));
}

IConnectableLayer* INetwork::AddL2NormalizationLayer(const L2NormalizationDescriptor& descriptor,
                                                     const char* name) {
  return add_layer(this, {LayerType::L2Normalization, descriptor}, name, 1,
                   std::bind_front(normalize_l2, descriptor));
}

IConnectableLayer* INetwork::AddInstanceNormalizationLayer(
    const InstanceNormalizationDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::InstanceNormalization, descriptor}, name, 1,
                   std::bind_front(normalize_instances, descriptor));
}

IConnectableLayer* INetwork::AddBatchNormalizationLayer(
    const BatchNormalizationDescriptor& descriptor, const ConstTensor& mean,
    const ConstTensor& variance, const ConstTensor& beta, const ConstTensor& gamma,
    const char* name) {
  return add_layer(this, {LayerType::BatchNormalization, descriptor}, name, 1,
                   std::bind_front(normalize_batch, descriptor), {&mean, &variance, &beta, &gamma});
}

IConnectableLayer* INetwork::AddSoftmaxLayer(const SoftmaxDescriptor& descriptor,
                                             const char* name) {
  return add_layer(this, {LayerType::Softmax, descriptor}, name, 1,
                   std::bind_front(softmax, "Softmax", descriptor));
}

IConnectableLayer* INetwork::AddLogSoftmaxLayer(const LogSoftmaxDescriptor& descriptor,
                                                const char* name) {
  return add_layer(this, {LayerType::LogSoftmax, descriptor}, name, 1,
                   std::bind_front(softmax, "LogSoftmax", descriptor));
}

IConnectableLayer* INetwork::AddReduceLayer(const ReduceDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::Reduce, descriptor}, name, 1,
                   std::bind_front(reduce, descriptor));
}

IConnectableLayer* INetwork::AddMeanLayer(const MeanDescriptor& descriptor, const char* name) {
  ReduceDescriptor general;
  general.m_KeepDims = descriptor.m_KeepDims;
  general.m_vAxis = descriptor.m_Axis;
  general.m_ReduceOperation = ReduceOperation::Mean;
  return add_layer(this, {LayerType::Mean, descriptor}, name, 1, std::bind_front(reduce, general));
}

IConnectableLayer* INetwork::AddArgMinMaxLayer(const ArgMinMaxDescriptor& descriptor,
                                               const char* name) {
  return add_layer(this, {LayerType::ArgMinMax, descriptor}, name, 1,
                   std::bind_front(find_extreme, descriptor));
}

}  // namespace armnn
