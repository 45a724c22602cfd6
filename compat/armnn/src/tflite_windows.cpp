// TFLite's products, pools and resizes, as Arm NN's layers.

#include "tflite_site.hpp"

namespace ulna::compat {
namespace {

class TfliteWindow : TfliteSite {
 public:
  explicit TfliteWindow(const TfliteSite& site) : TfliteSite(site) {}

  bool add(schema::BuiltinOperator code);

 private:
  /// What a window of this extent needs to take `positions` steps over `size` elements. The odd one
  /// is at the end.
  static void pad_to_fit(int64_t positions, int64_t stride, int64_t extent, int64_t size,
                         uint32_t& before, uint32_t& after) {
    const int64_t total = std::max<int64_t>((positions - 1) * stride + extent - size, 0);
    before = total / 2;
    after = total - before;
  }

  /// `rows` is the axis of the height.
  template <class Descriptor, class Options>
  Descriptor window(const Options& given, int64_t height, int64_t width, int rows = 1) const {
    Descriptor d;
    d.m_DataLayout = rows == 1 ? armnn::DataLayout::NHWC : armnn::DataLayout::NDHWC;
    d.m_StrideY = given.stride_h();
    d.m_StrideX = given.stride_w();
    if (given.padding() == schema::Padding::SAME) {
      pad_to_fit(result_shape()[rows], given.stride_h(), height, shape(0)[rows], d.m_PadTop,
                 d.m_PadBottom);
      pad_to_fit(result_shape()[rows + 1], given.stride_w(), width, shape(0)[rows + 1], d.m_PadLeft,
                 d.m_PadRight);
    }
    return d;
  }

  int64_t extent(int axis, int64_t dilation) const { return (shape(1)[axis] - 1) * dilation + 1; }

  template <class Descriptor, class Options>
  Descriptor convolution(int rows = 1) const {
    const auto& given = options<Options>();
    auto d = window<Descriptor>(given, extent(1, given.dilation_h_factor()),
                                extent(2, given.dilation_w_factor()), rows);
    d.m_DilationY = given.dilation_h_factor();
    d.m_DilationX = given.dilation_w_factor();
    d.m_BiasEnabled = has_input(2);
    return d;
  }

  void convolve() {
    using Options = schema::Conv2DOptions;
    const auto d = convolution<armnn::Convolution2dDescriptor, Options>();
    wire(network_.AddConvolution2dLayer(d, name()), fused<Options>());
  }

  void convolve_by_channel() {
    using Options = schema::DepthwiseConv2DOptions;
    const auto d = convolution<armnn::DepthwiseConvolution2dDescriptor, Options>();
    wire(network_.AddDepthwiseConvolution2dLayer(d, name()), fused<Options>());
  }

  void convolve_3d() {
    using Options = schema::Conv3DOptions;
    const auto& given = options<Options>();
    auto d = convolution<armnn::Convolution3dDescriptor, Options>(2);
    d.m_StrideZ = given.stride_d();
    d.m_DilationZ = given.dilation_d_factor();
    if (given.padding() == schema::Padding::SAME) {
      pad_to_fit(result_shape()[1], given.stride_d(), extent(0, given.dilation_d_factor()),
                 shape(0)[1], d.m_PadFront, d.m_PadBack);
    }
    wire(network_.AddConvolution3dLayer(d, name()), fused<Options>());
  }

  /// Its operands are the result's shape, the weights, x and the bias. Its padding is that of the
  /// convolution which takes the result back.
  void convolve_transposed() {
    const auto& given = options<schema::TransposeConvOptions>();
    armnn::TransposeConvolution2dDescriptor d;
    d.m_DataLayout = armnn::DataLayout::NHWC;
    d.m_StrideY = given.stride_h();
    d.m_StrideX = given.stride_w();
    d.m_BiasEnabled = has_input(3);
    d.m_OutputShapeEnabled = true;
    d.m_OutputShape = sizes_of(result_shape());
    const auto pad = [&](int axis, int64_t stride, uint32_t& before, uint32_t& after) {
      const int64_t size = result_shape()[axis];
      pad_to_fit((size - 1) / std::max<int64_t>(stride, 1) + 1, stride, shape(1)[axis], size,
                 before, after);
    };
    if (given.padding() == schema::Padding::SAME) {
      pad(1, given.stride_h(), d.m_PadTop, d.m_PadBottom);
      pad(2, given.stride_w(), d.m_PadLeft, d.m_PadRight);
    }
    armnn::Optional<armnn::ConstTensor> bias;
    if (has_input(3)) {
      bias = tensors_.constant(input(3));
    }
    wire_from(network_.AddTransposeConvolution2dLayer(d, tensors_.constant(input(1)), bias, name()),
              {2}, given.fused_activation_function());
  }

  void multiply_matrices() {
    const auto* given = table_.builtin_options_as_BatchMatMulOptions();
    const armnn::BatchMatMulDescriptor d(given != nullptr && given->adj_x(),
                                         given != nullptr && given->adj_y());
    wire(network_.AddBatchMatMulLayer(d, name()));
  }

  void pool(armnn::PoolingAlgorithm kind) {
    const auto& given = options<schema::Pool2DOptions>();
    auto d = window<armnn::Pooling2dDescriptor>(given, given.filter_height(), given.filter_width());
    d.m_PoolType = kind;
    d.m_PoolHeight = given.filter_height();
    d.m_PoolWidth = given.filter_width();
    wire(network_.AddPooling2dLayer(d, name()), given.fused_activation_function());
  }

  void connect_fully() {
    const auto* given = table_.builtin_options_as_FullyConnectedOptions();
    if (given != nullptr &&
        given->weights_format() != schema::FullyConnectedOptionsWeightsFormat::DEFAULT) {
      throw armnn::ParseException("its weights are shuffled");
    }
    armnn::FullyConnectedDescriptor d;
    d.m_BiasEnabled = has_input(2);
    d.m_TransposeWeightMatrix = true;
    d.m_ConstantWeights = tensors_.info(input(1)).IsConstant();
    IConnectableLayer* layer = network_.AddFullyConnectedLayer(d, name());
    wire(layer);
    if (armnn::TensorInfo rows = tensors_.info(output()); rows.GetNumDimensions() != 2) {
      rows.SetShape({rows.GetNumElements() / shape(1)[0], shape(1)[0]});
      layer->GetOutputSlot(0).SetTensorInfo(rows);
      append(network_.AddReshapeLayer(result_shape(), format("{}:reshape", name()).c_str()));
    }
    activate_result(fused<schema::FullyConnectedOptions>());
  }

  template <class Options>
  void resize(armnn::ResizeMethod method) {
    armnn::ResizeDescriptor d;
    d.m_Method = method;
    d.m_DataLayout = armnn::DataLayout::NHWC;
    d.m_TargetHeight = tensors_.integers(input(1)).at(0);
    d.m_TargetWidth = tensors_.integers(input(1)).at(1);
    d.m_AlignCorners = options<Options>().align_corners();
    d.m_HalfPixelCenters = options<Options>().half_pixel_centers();
    wire(network_.AddResizeLayer(d, name()));
  }
};

bool TfliteWindow::add(schema::BuiltinOperator code) {
  using enum schema::BuiltinOperator;
  // clang-format off
  switch (code) {
    case CONV_2D: convolve(); break;
    case DEPTHWISE_CONV_2D: convolve_by_channel(); break;
    case FULLY_CONNECTED: connect_fully(); break;
    case AVERAGE_POOL_2D: pool(armnn::PoolingAlgorithm::Average); break;
    case MAX_POOL_2D: pool(armnn::PoolingAlgorithm::Max); break;
    case RESIZE_BILINEAR:
      resize<schema::ResizeBilinearOptions>(armnn::ResizeMethod::Bilinear); break;
    case RESIZE_NEAREST_NEIGHBOR:
      resize<schema::ResizeNearestNeighborOptions>(armnn::ResizeMethod::NearestNeighbor); break;
    case CONV_3D: convolve_3d(); break;
    case TRANSPOSE_CONV: convolve_transposed(); break;
    case BATCH_MATMUL: multiply_matrices(); break;
    default: return false;
  }
  // clang-format on
  return true;
}

}  // namespace

bool add_tflite_window(const TfliteSite& site, schema::BuiltinOperator code) {
  return TfliteWindow(site).add(code);
}

}  // namespace ulna::compat
