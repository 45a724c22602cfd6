// TFLite's operators that rearrange, cut or join tensors, as Arm NN's layers.

#include "tflite_site.hpp"

namespace ulna::compat {
namespace {

class TfliteMovement : TfliteSite {
 public:
  explicit TfliteMovement(const TfliteSite& site) : TfliteSite(site) {}

  bool add(schema::BuiltinOperator code);

 private:
  void concatenate() {
    std::vector<armnn::TensorShape> shapes;
    for (size_t i = 0; has_input(i); ++i) {
      shapes.push_back(shape(i));
    }
    const auto& given = options<schema::ConcatenationOptions>();
    const auto origins =
        armnn::CreateDescriptorForConcatenation(shapes.begin(), shapes.end(), axis(given.axis()));
    wire(network_.AddConcatLayer(origins, name()), given.fused_activation_function());
  }

  armnn::PadList pairs(size_t index) const {
    const std::vector<int> amounts = tensors_.integers(input(index));
    armnn::PadList list;
    for (size_t i = 0; i + 1 < amounts.size(); i += 2) {
      list.emplace_back(amounts[i], amounts[i + 1]);
    }
    return list;
  }

  /// The value is a stored one.
  void pad() {
    armnn::PadDescriptor d(pairs(1), tensors_.info(input(0)).GetQuantizationOffset());
    if (has_input(2)) {
      const double stored = tensors_.numbers(input(2)).at(0);
      d.m_PadValue = static_cast<float>(stored);
      if (d.m_PadValue != stored) {
        throw armnn::ParseException("it pads with a value that is no float");
      }
    }
    wire(network_.AddPadLayer(d, name()));
  }

  void mirror() {
    const bool reflects =
        table_.builtin_options() == nullptr ||
        options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
    const auto mode = reflects ? armnn::PaddingMode::Reflect : armnn::PaddingMode::Symmetric;
    wire(network_.AddPadLayer({pairs(1), 0, mode}, name()));
  }

  template <class Descriptor>
  Descriptor batches() const {
    Descriptor d(sizes(1), pairs(2));
    d.m_DataLayout = armnn::DataLayout::NHWC;
    return d;
  }

  /// With `drops_axis`, each part is of size 1 along it, and goes through a Reshape layer.
  void split(size_t operand, int given_axis, bool drops_axis) {
    const armnn::TensorShape whole = shape(operand);
    const unsigned int rank = whole.GetNumDimensions();
    const unsigned int along = armnnUtils::GetUnsignedAxis(rank, given_axis);
    const auto count = static_cast<uint32_t>(items_of(table_.outputs()).size());
    armnn::ViewsDescriptor d(count, rank);
    d.SetAxis(static_cast<int32_t>(along));
    for (uint32_t view = 0, start = 0; view < count; start += d.GetViewSizes(view++)[along]) {
      for (unsigned int i = 0; i < rank; ++i) {
        d.SetViewSize(view, i, whole[i]);
      }
      d.SetViewSize(view, along, drops_axis ? 1 : tensors_.info(output(view)).GetShape()[along]);
      d.SetViewOriginCoord(view, along, start);
    }
    IConnectableLayer* layer = network_.AddSplitterLayer(d, name());
    wire_from(layer, {static_cast<int64_t>(operand)});
    for (uint32_t view = 0; view < count && drops_axis; ++view) {
      armnn::TensorInfo part = tensors_.info(output(view));
      append(network_.AddReshapeLayer(part.GetShape(), tensors_.name(output(view))), view);
      part.SetShape({rank, d.GetViewSizes(view)});
      layer->GetOutputSlot(view).SetTensorInfo(part);
    }
  }

  void transpose() {
    Sizes axes;
    for (const int given : tensors_.integers(input(1))) {
      axes.push_back(axis(given));
    }
    wire(network_.AddTransposeLayer(armnn::PermutationVector(axes.data(), axes.size()), name()));
  }

  Sizes sizes(size_t index) const {
    const std::vector<int> values = tensors_.integers(input(index));
    return {values.begin(), values.end()};
  }

  void slice_with_strides() {
    const auto& given = options<schema::StridedSliceOptions>();
    if (given.offset()) {
      throw armnn::ParseException("its ends are offsets");
    }
    armnn::StridedSliceDescriptor d(tensors_.integers(input(1)), tensors_.integers(input(2)),
                                    tensors_.integers(input(3)));
    d.m_BeginMask = given.begin_mask();
    d.m_EndMask = given.end_mask();
    d.m_EllipsisMask = given.ellipsis_mask();
    d.m_NewAxisMask = given.new_axis_mask();
    d.m_ShrinkAxisMask = given.shrink_axis_mask();
    wire(network_.AddStridedSliceLayer(d, name()));
  }

  void stack() {
    const unsigned int along = armnnUtils::GetUnsignedAxis(result_shape().GetNumDimensions(),
                                                           options<schema::PackOptions>().axis());
    const auto count = static_cast<uint32_t>(items_of(table_.inputs()).size());
    wire(network_.AddStackLayer({along, count, shape(0)}, name()));
  }

  void gather() {
    const auto& given = options<schema::GatherOptions>();
    if (given.batch_dims() != 0) {
      throw armnn::ParseException("it gathers in batches");
    }
    wire(network_.AddGatherLayer(given.axis(), name()));
  }

  template <class Options>
  armnn::SpaceToDepthDescriptor blocks() const {
    return {static_cast<unsigned int>(options<Options>().block_size()), armnn::DataLayout::NHWC};
  }
};

bool TfliteMovement::add(schema::BuiltinOperator code) {
  using enum schema::BuiltinOperator;
  using ToBatches = armnn::SpaceToBatchNdDescriptor;
  using FromBatches = armnn::BatchToSpaceNdDescriptor;
  const armnn::ScatterNdDescriptor sums_in_zeros(armnn::ScatterNdFunction::Add, false);
  // clang-format off
  switch (code) {
    case EXPAND_DIMS: case RESHAPE: case SQUEEZE:
      wire(network_.AddReshapeLayer(result_shape(), name())); break;
    case CONCATENATION: concatenate(); break;
    case DEPTH_TO_SPACE:
      wire(network_.AddDepthToSpaceLayer(blocks<schema::DepthToSpaceOptions>(), name())); break;
    case SPACE_TO_DEPTH:
      wire(network_.AddSpaceToDepthLayer(blocks<schema::SpaceToDepthOptions>(), name())); break;
    case GATHER: gather(); break;
    case PACK: stack(); break;
    case SLICE: wire(network_.AddSliceLayer({sizes(1), sizes_of(result_shape())}, name())); break;
    case STRIDED_SLICE: slice_with_strides(); break;
    case TILE: wire(network_.AddTileLayer(sizes(1), name())); break;
    case PAD: case PADV2: pad(); break;
    case MIRROR_PAD: mirror(); break;
    case SPLIT: split(1, tensors_.integers(input(0)).at(0), false); break;
    case SPLIT_V: split(0, tensors_.integers(input(2)).at(0), false); break;
    case UNPACK: split(0, options<schema::UnpackOptions>().axis(), true); break;
    case SPACE_TO_BATCH_ND:
      wire(network_.AddSpaceToBatchNdLayer(batches<ToBatches>(), name())); break;
    case BATCH_TO_SPACE_ND:
      wire(network_.AddBatchToSpaceNdLayer(batches<FromBatches>(), name())); break;
    case BROADCAST_TO: wire(network_.AddBroadcastToLayer(result_shape(), name())); break;
    case GATHER_ND: wire(network_.AddGatherNdLayer(name())); break;
    case SCATTER_ND:
      wire_from(network_.AddScatterNdLayer(sums_in_zeros, name()), {2, 0, 1}); break;
    case REVERSE_V2: wire(network_.AddReverseV2Layer(name())); break;
    case SHAPE: wire(network_.AddShapeLayer(name())); break;
    case TRANSPOSE: transpose(); break;
    default: return false;
  }
  // clang-format on
  return true;
}

}  // namespace

bool add_tflite_movement(const TfliteSite& site, schema::BuiltinOperator code) {
  return TfliteMovement(site).add(code);
}

}  // namespace ulna::compat
