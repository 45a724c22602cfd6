// The layers of a `.armnn` file: their numbers, and how each is added to a network.

#include "file_descriptors.hpp"
#include "lstm_weights.hpp"
#include "network.hpp"

namespace ulna::compat::file {
namespace {

using armnn::IConnectableLayer;
using armnn::INetwork;
using armnn::LayerType;
using Type = std::optional<LayerType>;

constexpr uint8_t one_after_base[] = {1};
constexpr uint8_t one_after_descriptor[] = {2};
constexpr uint8_t weights_and_bias[] = {2, 3};
constexpr uint8_t batch_statistics[] = {2, 3, 4, 5};
/// In the order of `lstm_weights`, and of `quantized_lstm_weights`.
constexpr uint8_t lstm_fields[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10,
                                   12, 11, 15, 16, 13, 14, 17, 18, 19, 20};
constexpr uint8_t q_lstm_fields[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10,
                                     11, 14, 15, 16, 12, 13, 17, 18, 19, 20};
constexpr uint8_t quantized_lstm_fields[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

template <class Descriptor>
const Descriptor& descriptor_in(const StoredLayer& layer) {
  return static_cast<const Descriptor&>(*layer.descriptor);
}

const armnn::ConstTensor& required(const StoredLayer& layer, size_t index) {
  const std::optional<armnn::ConstTensor>& constant = layer.constants[index];
  if (!constant) {
    throw armnn::ParseException("it lacks one of its constants");
  }
  return *constant;
}

armnn::Optional<armnn::ConstTensor> bias_in(const StoredLayer& layer) {
  return layer.constants[1] ? required(layer, 1) : armnn::Optional<armnn::ConstTensor>();
}

template <class Params, size_t count>
Params params_in(const StoredLayer& layer,
                 const armnn::ConstTensor* Params::*const (&members)[count]) {
  Params params;
  for (size_t i = 0; i < count; ++i) {
    params.*members[i] = layer.constants[i] ? &required(layer, i) : nullptr;
  }
  return params;
}

template <class Descriptor>
using Method = IConnectableLayer* (INetwork::*)(const Descriptor&, const char*);

template <class Descriptor, Method<Descriptor> method>
IConnectableLayer* add_described(INetwork& network, const StoredLayer& layer) {
  return (network.*method)(descriptor_in<Descriptor>(layer), layer.name);
}

/// Before 22.05 the weights are in the layer's own table.
template <class Descriptor, Method<Descriptor> method>
IConnectableLayer* add_product(INetwork& network, const StoredLayer& layer) {
  IConnectableLayer* added = add_described<Descriptor, method>(network, layer);
  for (unsigned int slot = 1; layer.input_count == 1 && slot < added->GetNumInputSlots(); ++slot) {
    feed_constant(network, required(layer, slot - 1), added->GetInputSlot(slot));
  }
  return added;
}

IConnectableLayer* add_depthwise(INetwork& network, const StoredLayer& layer) {
  using Descriptor = armnn::DepthwiseConvolution2dDescriptor;
  if (!layer.has_old_weights_layout) {
    return add_product<Descriptor, &INetwork::AddDepthwiseConvolution2dLayer>(network, layer);
  }
  return network.AddDepthwiseConvolution2dLayer(descriptor_in<Descriptor>(layer),
                                                required(layer, 0), bias_in(layer), layer.name);
}

/// The descriptor's output shape is not stored, but the slot has it too.
IConnectableLayer* add_transposed(INetwork& network, const StoredLayer& layer) {
  auto descriptor = descriptor_in<armnn::TransposeConvolution2dDescriptor>(layer);
  if (!layer.outputs.empty() && is_complete(layer.outputs[0].GetShape())) {
    descriptor.m_OutputShapeEnabled = true;
    descriptor.m_OutputShape = sizes_of(layer.outputs[0].GetShape());
  }
  return network.AddTransposeConvolution2dLayer(descriptor, required(layer, 0), bias_in(layer),
                                                layer.name);
}

IConnectableLayer* add_batch_normalization(INetwork& network, const StoredLayer& layer) {
  return network.AddBatchNormalizationLayer(
      descriptor_in<armnn::BatchNormalizationDescriptor>(layer), required(layer, 0),
      required(layer, 1), required(layer, 2), required(layer, 3), layer.name);
}

IConnectableLayer* add_constant(INetwork& network, const StoredLayer& layer) {
  return network.AddConstantLayer(required(layer, 0), layer.name);
}

IConnectableLayer* add_detection(INetwork& network, const StoredLayer& layer) {
  return network.AddDetectionPostProcessLayer(
      descriptor_in<armnn::DetectionPostProcessDescriptor>(layer), required(layer, 0), layer.name);
}

/// Its slots are made at once, so their number must be one that the file can back.
IConnectableLayer* add_stack(INetwork& network, const StoredLayer& layer) {
  const auto& descriptor = descriptor_in<armnn::StackDescriptor>(layer);
  if (descriptor.m_NumInputs != layer.input_count) {
    throw armnn::ParseException("its descriptor and its slots differ on the number of inputs");
  }
  return network.AddStackLayer(descriptor, layer.name);
}

template <class Descriptor, auto method>
IConnectableLayer* add_lstm(INetwork& network, const StoredLayer& layer) {
  return (network.*method)(descriptor_in<Descriptor>(layer), params_in(layer, lstm_weights),
                           layer.name);
}

IConnectableLayer* add_quantized_lstm(INetwork& network, const StoredLayer& layer) {
  return network.AddQuantizedLstmLayer(params_in(layer, quantized_lstm_weights), layer.name);
}

template <IConnectableLayer* (INetwork::*method)(const char*)>
IConnectableLayer* add_plain(INetwork& network, const StoredLayer& layer) {
  return (network.*method)(layer.name);
}

template <class Descriptor>
std::unique_ptr<armnn::BaseDescriptor> transfer_copy(Fields& fields,
                                                     const armnn::BaseDescriptor* given) {
  auto copy = std::make_unique<Descriptor>();
  if (given != nullptr) {
    *copy = static_cast<const Descriptor&>(*given);
  }
  transfer(fields, *copy);
  return copy;
}

std::unique_ptr<armnn::BaseDescriptor> transfer_log(Fields& fields,
                                                    const armnn::BaseDescriptor* given) {
  using armnn::SoftmaxDescriptor;
  auto copy = std::make_unique<SoftmaxDescriptor>(
      given != nullptr ? static_cast<const SoftmaxDescriptor&>(*given) : SoftmaxDescriptor());
  transfer_log_softmax(fields, *copy);
  return copy;
}

// The start of a row: the type, its tag and number, and its functions.
#define ULNA_PLAIN(Name, tag, number) \
  LayerType::Name, tag, number, add_plain<&INetwork::Add##Name##Layer>
#define ULNA_ADDED_BY(add, Name, tag, number) \
  LayerType::Name, tag, number, add, transfer_copy<armnn::Name##Descriptor>
#define ULNA_GENERIC(add, Name, tag, number)                                                  \
  ULNA_ADDED_BY((file::add<armnn::Name##Descriptor, &INetwork::Add##Name##Layer>), Name, tag, \
                number)
#define ULNA_DESCRIBED(Name, tag, number) ULNA_GENERIC(add_described, Name, tag, number)

constexpr LayerFormat layer_formats[] = {
    {ULNA_DESCRIBED(Activation, 1, 9)},
    {ULNA_PLAIN(Addition, 2, 0)},
    {ULNA_DESCRIBED(BatchToSpaceNd, 3, 14)},
    {ULNA_ADDED_BY(add_batch_normalization, BatchNormalization, 4, 23), batch_statistics},
    {LayerType::Constant, 5, 12, add_constant, nullptr, one_after_base},
    {ULNA_GENERIC(add_product, Convolution2d, 6, 7), weights_and_bias},
    {ULNA_ADDED_BY(add_depthwise, DepthwiseConvolution2d, 7, 8), weights_and_bias},
    {ULNA_GENERIC(add_product, FullyConnected, 8, 11), weights_and_bias},
    {LayerType::Input, 9, 1},
    {ULNA_PLAIN(Multiplication, 10, 2)},
    {LayerType::Output, 11, 3},
    {ULNA_DESCRIBED(Permute, 12, 10)},
    {ULNA_DESCRIBED(Pooling2d, 13, 4)},
    {ULNA_DESCRIBED(Reshape, 14, 5)},
    {ULNA_DESCRIBED(Softmax, 15, 6)},
    {ULNA_DESCRIBED(SpaceToBatchNd, 16, 13)},
    {ULNA_PLAIN(Division, 17, 15)},
    {ULNA_PLAIN(Minimum, 18, 16)},
    {{}, 19, 17, add_plain<&INetwork::AddEqualLayer>},
    {ULNA_PLAIN(Maximum, 20, 18)},
    {ULNA_DESCRIBED(Normalization, 21, 19)},
    {ULNA_DESCRIBED(Pad, 22, 20)},
    {{}, 23, 21, add_plain<&INetwork::AddRsqrtLayer>},
    {ULNA_PLAIN(Floor, 24, 22)},
    {{}, 25, 24, add_plain<&INetwork::AddGreaterLayer>},
    {{},
     26,
     25,
     add_described<armnn::ResizeBilinearDescriptor, &INetwork::AddResizeBilinearLayer>,
     transfer_copy<armnn::ResizeBilinearDescriptor>},
    {ULNA_PLAIN(Subtraction, 27, 26)},
    {ULNA_DESCRIBED(StridedSlice, 28, 27)},
    {ULNA_DESCRIBED(Gather, 29, 28)},
    {ULNA_DESCRIBED(Mean, 30, 29)},
    {{},
     31,
     30,
     add_described<armnn::MergerDescriptor, &INetwork::AddMergerLayer>,
     transfer_copy<armnn::MergerDescriptor>},
    {ULNA_DESCRIBED(L2Normalization, 32, 31)},
    {ULNA_DESCRIBED(Splitter, 33, 32)},
    {ULNA_ADDED_BY(add_detection, DetectionPostProcess, 34, 33), one_after_descriptor},
    {ULNA_GENERIC(add_lstm, Lstm, 35, 34), lstm_fields, 2},
    {LayerType::QuantizedLstm, 36, 45, add_quantized_lstm, nullptr, quantized_lstm_fields, 1},
    {ULNA_PLAIN(Quantize, 37, 35)},
    {ULNA_PLAIN(Dequantize, 38, 36)},
    {ULNA_DESCRIBED(Concat, 41, 39)},
    {ULNA_DESCRIBED(SpaceToDepth, 42, 40)},
    {ULNA_PLAIN(Prelu, 43, 41)},
    {ULNA_ADDED_BY(add_transposed, TransposeConvolution2d, 44, 42), weights_and_bias},
    {ULNA_DESCRIBED(Resize, 45, 43)},
    {ULNA_ADDED_BY(add_stack, Stack, 46, 44)},
    {{}, 47, 46, add_plain<&INetwork::AddAbsLayer>},
    {ULNA_DESCRIBED(ArgMinMax, 48, 47)},
    {ULNA_DESCRIBED(Slice, 49, 48)},
    {ULNA_DESCRIBED(DepthToSpace, 50, 49)},
    {ULNA_DESCRIBED(InstanceNormalization, 51, 50)},
    {LayerType::LogSoftmax, 52, 51,
     add_described<armnn::LogSoftmaxDescriptor, &INetwork::AddLogSoftmaxLayer>, transfer_log},
    {ULNA_DESCRIBED(Comparison, 53, 52)},
    {ULNA_DESCRIBED(ElementwiseUnary, 55, 54)},
    {ULNA_DESCRIBED(Transpose, 56, 55)},
    {ULNA_GENERIC(add_lstm, QLstm, 57, 56), q_lstm_fields, 2},
    {ULNA_DESCRIBED(Fill, 58, 57)},
    {ULNA_PLAIN(Rank, 59, 58)},
    {ULNA_DESCRIBED(LogicalBinary, 60, 59)},
    {ULNA_DESCRIBED(Reduce, 61, 60)},
    {ULNA_PLAIN(Cast, 62, 61)},
    {ULNA_PLAIN(Shape, 63, 62)},
    {ULNA_GENERIC(add_lstm, UnidirectionalSequenceLstm, 64, 63), lstm_fields, 2},
    {ULNA_DESCRIBED(ChannelShuffle, 65, 64)},
    {ULNA_DESCRIBED(Convolution3d, 66, 65)},
    {ULNA_DESCRIBED(Pooling3d, 67, 66)},
    {ULNA_PLAIN(GatherNd, 68, 67)},
    {ULNA_DESCRIBED(BatchMatMul, 69, 68)},
    {ULNA_DESCRIBED(ElementwiseBinary, 70, 69)},
    {ULNA_PLAIN(ReverseV2, 71, 70)},
    {ULNA_DESCRIBED(Tile, 72, 71)},
};

#undef ULNA_PLAIN
#undef ULNA_ADDED_BY
#undef ULNA_GENERIC
#undef ULNA_DESCRIBED

}  // namespace

const LayerFormat& format_with_tag(uint8_t tag) {
  const auto* found = std::ranges::find(layer_formats, tag, &LayerFormat::tag);
  if (found == std::end(layer_formats)) {
    raise<armnn::ParseException>("its type, {}, is Merge, Switch, StandIn or one from after 23.08",
                                 tag);
  }
  return *found;
}

const LayerFormat& format_of(LayerType type) {
  const auto* found = std::ranges::find(layer_formats, Type(type), &LayerFormat::type);
  if (found == std::end(layer_formats)) {
    not_covered(format("serialising a {} layer", GetLayerTypeAsCString(type)));
  }
  return *found;
}

}  // namespace ulna::compat::file
