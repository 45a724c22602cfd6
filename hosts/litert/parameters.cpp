#include "hosts/litert/parameters.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <type_traits>

namespace ulna::litert {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using Activation = schema::ActivationFunctionType;

/// The room that the host's structs have for a list of axes or sizes.
constexpr size_t most_axes = 8;

/// The first version of FULLY_CONNECTED whose struct may go on with a `quant_spec`.
constexpr int version_with_quant_spec = 15;

/// Reads the fields of a C struct in order.
class Fields {
 public:
  explicit Fields(const void* start) : start_(static_cast<const std::byte*>(start)) {}

  template <class T>
  T next() {
    if constexpr (std::is_enum_v<T>) {
      // The host's enums are ints, and those for padding start with "unknown".
      constexpr bool is_padding =
          std::is_same_v<T, schema::Padding> || std::is_same_v<T, schema::MirrorPadMode>;
      return static_cast<T>(next<int32_t>() - (is_padding ? 1 : 0));
    } else {
      offset_ += -offset_ % alignof(T);
      T value;
      std::memcpy(&value, start_ + offset_, sizeof(T));
      offset_ += sizeof(T);
      return value;
    }
  }

  template <class... T>
  std::tuple<T...> next_few() {
    return {next<T>()...};
  }

  /// An array of axes or sizes, and then how many of them count.
  template <class T>
  auto next_list(Builder& builder) {
    const auto list = next<std::array<T, most_axes>>();
    return builder.CreateVector(list.data(), std::min<size_t>(next<int>(), most_axes));
  }

 private:
  const std::byte* start_;
  size_t offset_ = 0;
};

template <class Table>
OptionsTable tagged(flatbuffers::Offset<Table> table) {
  constexpr auto first_tag = schema::BuiltinOptionsTraits<Table>::enum_value;
  if constexpr (first_tag != schema::BuiltinOptions::NONE) {
    return {.first_tag = first_tag, .first = table.Union()};
  } else {
    return {.second_tag = schema::BuiltinOptions2Traits<Table>::enum_value,
            .second = table.Union()};
  }
}

OptionsTable depthwise_options(Builder& builder, Fields fields) {
  const auto [padding, stride_w, stride_h, multiplier, activation, dilation_w, dilation_h] =
      fields.next_few<schema::Padding, int, int, int, Activation, int, int>();
  return tagged(CreateDepthwiseConv2DOptions(builder, padding, stride_w, stride_h, activation,
                                             dilation_w, dilation_h));
}

OptionsTable conv_3d_options(Builder& builder, Fields fields) {
  const auto padding = fields.next<schema::Padding>();
  const auto [stride_w, stride_h, stride_d] = fields.next_few<int, int, int>();
  const auto [dilation_w, dilation_h, dilation_d] = fields.next_few<int, int, int>();
  return tagged(CreateConv3DOptions(builder, padding, stride_d, stride_w, stride_h,
                                    fields.next<Activation>(), dilation_d, dilation_w, dilation_h));
}

OptionsTable fully_connected_options(Builder& builder, Fields fields) {
  const auto [activation, format, keeps_rank] =
      fields.next_few<Activation, schema::FullyConnectedOptionsWeightsFormat, bool>();
  return tagged(CreateFullyConnectedOptions(builder, activation, format, keeps_rank));
}

OptionsTable bucketize_options(Builder& builder, Fields fields) {
  const auto [count, boundaries] = fields.next_few<int, const float*>();
  return tagged(schema::CreateBucketizeOptions(builder, builder.CreateVector(boundaries, count)));
}

OptionsTable stablehlo_gather_options(Builder& builder, Fields fields) {
  const auto offset_axes = fields.next_list<int64_t>(builder);
  const auto collapsed_axes = fields.next_list<int64_t>(builder);
  const auto start_axes = fields.next_list<int64_t>(builder);
  const auto index_axis = fields.next<int64_t>();
  return tagged(schema::CreateStablehloGatherOptions(builder, offset_axes, collapsed_axes,
                                                     start_axes, index_axis,
                                                     fields.next_list<int64_t>(builder)));
}

}  // namespace

std::optional<OptionsTable> write_options(Builder& builder, const Operation& operation) {
  if (operation.parameters == nullptr) {
    return OptionsTable();
  }
  Fields fields(operation.parameters);
  // Most structs start with the fields of their tables, in the same order.
  const auto same_order = [&]<class Table, class... T>(
                              flatbuffers::Offset<Table> (*create)(Builder&, T...)) {
    return tagged(std::apply(create, std::tuple_cat(std::tie(builder), fields.next_few<T...>())));
  };
  using namespace schema;
  using enum BuiltinOperator;
  // clang-format off
  switch (operation.code) {
    case ADD: return same_order(CreateAddOptions);
    case AVERAGE_POOL_2D: case L2_POOL_2D: case MAX_POOL_2D: return same_order(CreatePool2DOptions);
    case BATCH_MATMUL: return same_order(CreateBatchMatMulOptions);
    case BIDIRECTIONAL_SEQUENCE_LSTM: return same_order(CreateBidirectionalSequenceLSTMOptions);
    case BIDIRECTIONAL_SEQUENCE_RNN: return same_order(CreateBidirectionalSequenceRNNOptions);
    case CONCATENATION: return same_order(CreateConcatenationOptions);
    case CONV_2D: return same_order(CreateConv2DOptions);
    case CUMSUM: return same_order(CreateCumsumOptions);
    case DEPTH_TO_SPACE: return same_order(CreateDepthToSpaceOptions);
    case DIV: return same_order(CreateDivOptions);
    case FAKE_QUANT: return same_order(CreateFakeQuantOptions);
    case GATHER: return same_order(CreateGatherOptions);
    case GELU: return same_order(CreateGeluOptions);
    case L2_NORMALIZATION: return same_order(CreateL2NormOptions);
    case LEAKY_RELU: return same_order(CreateLeakyReluOptions);
    case LOCAL_RESPONSE_NORMALIZATION: return same_order(CreateLocalResponseNormalizationOptions);
    case LSTM: return same_order(CreateLSTMOptions);
    case MEAN: case REDUCE_ALL: case REDUCE_ANY: case REDUCE_MAX: case REDUCE_MIN: case REDUCE_PROD:
    case SUM: return same_order(CreateReducerOptions);
    case MIRROR_PAD: return same_order(CreateMirrorPadOptions);
    case MUL: return same_order(CreateMulOptions);
    case ONE_HOT: return same_order(CreateOneHotOptions);
    case PACK: return same_order(CreatePackOptions);
    case RESIZE_BILINEAR: return same_order(CreateResizeBilinearOptions);
    case RESIZE_NEAREST_NEIGHBOR: return same_order(CreateResizeNearestNeighborOptions);
    case REVERSE_SEQUENCE: return same_order(CreateReverseSequenceOptions);
    case RNN: return same_order(CreateRNNOptions);
    case SOFTMAX: return same_order(CreateSoftmaxOptions);
    case SPACE_TO_DEPTH: return same_order(CreateSpaceToDepthOptions);
    case SPLIT: return same_order(CreateSplitOptions);
    case SPLIT_V: return same_order(CreateSplitVOptions);
    case STRIDED_SLICE: return same_order(CreateStridedSliceOptions);
    case SUB: return same_order(CreateSubOptions);
    case SVDF: return same_order(CreateSVDFOptions);
    case TRANSPOSE_CONV: return same_order(CreateTransposeConvOptions);
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return same_order(CreateUnidirectionalSequenceLSTMOptions);
    case UNIDIRECTIONAL_SEQUENCE_RNN: return same_order(CreateSequenceRNNOptions);
    case UNPACK: return same_order(CreateUnpackOptions);

    case BUCKETIZE: return bucketize_options(builder, fields);
    case CONV_3D: case CONV_3D_TRANSPOSE: return conv_3d_options(builder, fields);
    case DEPTHWISE_CONV_2D: return depthwise_options(builder, fields);
    case RESHAPE: return tagged(CreateReshapeOptions(builder, fields.next_list<int32_t>(builder)));
    case SQUEEZE: return tagged(CreateSqueezeOptions(builder, fields.next_list<int32_t>(builder)));
    case STABLEHLO_GATHER: return stablehlo_gather_options(builder, fields);
    case FULLY_CONNECTED:
      if (operation.version >= version_with_quant_spec) {
        return std::nullopt;
      }
      return fully_connected_options(builder, fields);

    // These only repeat a tensor's type, or ask for a check.
    case ARG_MAX: case ARG_MIN: case CAST: case SHAPE: case SPARSE_TO_DENSE: case UNIQUE:
      return OptionsTable();
    default:
      return std::nullopt;
  }
  // clang-format on
}

}  // namespace ulna::litert
