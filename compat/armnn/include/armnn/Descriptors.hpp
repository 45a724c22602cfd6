#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <armnn/Tensor.hpp>
#include <armnn/Types.hpp>

namespace armnn {

/// The amounts before and after, for each axis.
using PadList = std::vector<std::pair<unsigned int, unsigned int>>;

struct BaseDescriptor {
  virtual ~BaseDescriptor() = default;
  virtual bool IsNull() const { return false; }
};

/// That of a layer which has no parameters.
struct NullDescriptor : BaseDescriptor {
  bool IsNull() const override { return true; }
};

struct ActivationDescriptor : BaseDescriptor {
  ActivationDescriptor() = default;
  ActivationDescriptor(ActivationFunction function, float a = 0, float b = 0)
      : m_Function(function), m_A(a), m_B(b) {}

  ActivationFunction m_Function = ActivationFunction::Sigmoid;
  float m_A = 0;
  float m_B = 0;
};

struct ArgMinMaxDescriptor : BaseDescriptor {
  ArgMinMaxFunction m_Function = ArgMinMaxFunction::Min;
  int m_Axis = -1;
  DataType m_Output_Type = DataType::Signed32;
};

struct BatchMatMulDescriptor : BaseDescriptor {
  BatchMatMulDescriptor(bool transposeX = false, bool transposeY = false, bool adjointX = false,
                        bool adjointY = false, DataLayout dataLayoutX = DataLayout::NCHW,
                        DataLayout dataLayoutY = DataLayout::NCHW)
      : m_TransposeX(transposeX),
        m_TransposeY(transposeY),
        m_AdjointX(adjointX),
        m_AdjointY(adjointY),
        m_DataLayoutX(dataLayoutX),
        m_DataLayoutY(dataLayoutY) {}

  bool m_TransposeX = false;
  bool m_TransposeY = false;
  bool m_AdjointX = false;
  bool m_AdjointY = false;
  DataLayout m_DataLayoutX = DataLayout::NCHW;
  DataLayout m_DataLayoutY = DataLayout::NCHW;
};

struct BatchNormalizationDescriptor : BaseDescriptor {
  float m_Eps = 1e-4F;
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct BatchToSpaceNdDescriptor : BaseDescriptor {
  BatchToSpaceNdDescriptor() = default;
  BatchToSpaceNdDescriptor(std::vector<unsigned int> blockShape, PadList crops)
      : m_BlockShape(std::move(blockShape)), m_Crops(std::move(crops)) {}

  std::vector<unsigned int> m_BlockShape{1, 1};
  PadList m_Crops{{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct BroadcastToDescriptor : BaseDescriptor {
  BroadcastToDescriptor() = default;
  BroadcastToDescriptor(const TensorShape& broadcastToShape)
      : m_BroadcastToShape(broadcastToShape) {}

  TensorShape m_BroadcastToShape;
};

struct ChannelShuffleDescriptor : BaseDescriptor {
  ChannelShuffleDescriptor() = default;
  ChannelShuffleDescriptor(uint32_t numGroups, uint32_t axis)
      : m_NumGroups(numGroups), m_Axis(axis) {}

  uint32_t m_NumGroups = 0;
  uint32_t m_Axis = 0;
};

struct ComparisonDescriptor : BaseDescriptor {
  ComparisonDescriptor() = default;
  ComparisonDescriptor(ComparisonOperation operation) : m_Operation(operation) {}

  ComparisonOperation m_Operation = ComparisonOperation::Equal;
};

struct Convolution2dDescriptor : BaseDescriptor {
  uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_StrideX = 1;
  uint32_t m_StrideY = 1;
  uint32_t m_DilationX = 1;
  uint32_t m_DilationY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct Convolution3dDescriptor : BaseDescriptor {
  uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_PadFront = 0;
  uint32_t m_PadBack = 0;
  uint32_t m_StrideX = 1;
  uint32_t m_StrideY = 1;
  uint32_t m_StrideZ = 1;
  uint32_t m_DilationX = 1;
  uint32_t m_DilationY = 1;
  uint32_t m_DilationZ = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NDHWC;
};

struct DepthwiseConvolution2dDescriptor : Convolution2dDescriptor {};

struct DetectionPostProcessDescriptor : BaseDescriptor {
  uint32_t m_MaxDetections = 0;
  uint32_t m_MaxClassesPerDetection = 1;
  uint32_t m_DetectionsPerClass = 1;
  float m_NmsScoreThreshold = 0;
  float m_NmsIouThreshold = 0;
  uint32_t m_NumClasses = 0;
  bool m_UseRegularNms = false;
  float m_ScaleX = 0;
  float m_ScaleY = 0;
  float m_ScaleW = 0;
  float m_ScaleH = 0;
};

struct ElementwiseBinaryDescriptor : BaseDescriptor {
  ElementwiseBinaryDescriptor() = default;
  ElementwiseBinaryDescriptor(BinaryOperation operation) : m_Operation(operation) {}

  BinaryOperation m_Operation = BinaryOperation::Add;
};

struct ElementwiseUnaryDescriptor : BaseDescriptor {
  ElementwiseUnaryDescriptor() = default;
  ElementwiseUnaryDescriptor(UnaryOperation operation) : m_Operation(operation) {}

  UnaryOperation m_Operation = UnaryOperation::Abs;
};

struct FillDescriptor : BaseDescriptor {
  FillDescriptor() = default;
  FillDescriptor(float value) : m_Value(value) {}

  float m_Value = 0;
};

/// The weights are [inputs, outputs], unless they are transposed.
struct FullyConnectedDescriptor : BaseDescriptor {
  uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  bool m_BiasEnabled = false;
  bool m_TransposeWeightMatrix = false;
  bool m_ConstantWeights = true;
};

struct GatherDescriptor : BaseDescriptor {
  GatherDescriptor() = default;
  GatherDescriptor(int32_t axis) : m_Axis(axis) {}

  int32_t m_Axis = 0;
};

struct InstanceNormalizationDescriptor : BaseDescriptor {
  float m_Gamma = 1;
  float m_Beta = 0;
  float m_Eps = 1e-12F;
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct L2NormalizationDescriptor : BaseDescriptor {
  float m_Eps = 1e-12F;
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct LogicalBinaryDescriptor : BaseDescriptor {
  LogicalBinaryDescriptor() = default;
  LogicalBinaryDescriptor(LogicalBinaryOperation operation) : m_Operation(operation) {}

  LogicalBinaryOperation m_Operation = LogicalBinaryOperation::LogicalAnd;
};

/// The activation is 0 for none, 1 for ReLU, 3 for ReLU6, 4 for tanh or 6 for the sigmoid.
struct LstmDescriptor : BaseDescriptor {
  uint32_t m_ActivationFunc = 1;
  float m_ClippingThresCell = 0;
  float m_ClippingThresProj = 0;
  bool m_CifgEnabled = true;
  bool m_PeepholeEnabled = false;
  bool m_ProjectionEnabled = false;
  bool m_LayerNormEnabled = false;
  bool m_TimeMajor = false;
  float m_InputIntermediateScale = 0;
  float m_ForgetIntermediateScale = 0;
  float m_CellIntermediateScale = 0;
  float m_OutputIntermediateScale = 0;
  int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
};

/// No axis means all of them.
struct MeanDescriptor : BaseDescriptor {
  MeanDescriptor() = default;
  MeanDescriptor(std::vector<unsigned int> axis, bool keepDims)
      : m_Axis(std::move(axis)), m_KeepDims(keepDims) {}

  std::vector<unsigned int> m_Axis;
  bool m_KeepDims = false;
};

struct NormalizationDescriptor : BaseDescriptor {
  NormalizationAlgorithmChannel m_NormChannelType = NormalizationAlgorithmChannel::Across;
  NormalizationAlgorithmMethod m_NormMethodType = NormalizationAlgorithmMethod::LocalBrightness;
  uint32_t m_NormSize = 0;
  float m_Alpha = 0;
  float m_Beta = 0;
  float m_K = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
};

/// For a quantised tensor, the value is a stored one.
struct PadDescriptor : BaseDescriptor {
  PadDescriptor() = default;
  PadDescriptor(PadList padList, float padValue = 0,
                PaddingMode paddingMode = PaddingMode::Constant)
      : m_PadList(std::move(padList)), m_PadValue(padValue), m_PaddingMode(paddingMode) {}

  PadList m_PadList;
  float m_PadValue = 0;
  PaddingMode m_PaddingMode = PaddingMode::Constant;
};

/// Axis i of the input becomes axis m_DimMappings[i].
struct PermuteDescriptor : BaseDescriptor {
  PermuteDescriptor() = default;
  PermuteDescriptor(PermutationVector dimMappings) : m_DimMappings(std::move(dimMappings)) {}

  PermutationVector m_DimMappings{};
};

/// With strides of 0 it takes the whole image.
struct Pooling2dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_PoolWidth = 0;
  uint32_t m_PoolHeight = 0;
  uint32_t m_StrideX = 0;
  uint32_t m_StrideY = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct Pooling3dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_PadFront = 0;
  uint32_t m_PadBack = 0;
  uint32_t m_PoolWidth = 0;
  uint32_t m_PoolHeight = 0;
  uint32_t m_PoolDepth = 0;
  uint32_t m_StrideX = 0;
  uint32_t m_StrideY = 0;
  uint32_t m_StrideZ = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCDHW;
};

struct PreCompiledDescriptor : BaseDescriptor {
  PreCompiledDescriptor(unsigned int numInputSlots = 1, unsigned int numOutputSlots = 1)
      : m_NumInputSlots(numInputSlots), m_NumOutputSlots(numOutputSlots) {}

  unsigned int m_NumInputSlots;
  unsigned int m_NumOutputSlots;
};

struct QLstmDescriptor : BaseDescriptor {
  float m_CellClip = 0;
  float m_ProjectionClip = 0;
  bool m_CifgEnabled = true;
  bool m_PeepholeEnabled = false;
  bool m_ProjectionEnabled = false;
  bool m_LayerNormEnabled = false;
  float m_InputIntermediateScale = 0;
  float m_ForgetIntermediateScale = 0;
  float m_CellIntermediateScale = 0;
  float m_OutputIntermediateScale = 0;
  int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
};

struct ReduceDescriptor : BaseDescriptor {
  bool m_KeepDims = false;
  std::vector<uint32_t> m_vAxis;
  ReduceOperation m_ReduceOperation = ReduceOperation::Sum;
};

struct ReshapeDescriptor : BaseDescriptor {
  ReshapeDescriptor() = default;
  ReshapeDescriptor(const TensorShape& targetShape) : m_TargetShape(targetShape) {}

  TensorShape m_TargetShape;
};

struct ResizeDescriptor : BaseDescriptor {
  uint32_t m_TargetWidth = 0;
  uint32_t m_TargetHeight = 0;
  ResizeMethod m_Method = ResizeMethod::NearestNeighbor;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_AlignCorners = false;
  bool m_HalfPixelCenters = false;
};

struct ResizeBilinearDescriptor : BaseDescriptor {
  uint32_t m_TargetWidth = 0;
  uint32_t m_TargetHeight = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_AlignCorners = false;
  bool m_HalfPixelCenters = false;
};

/// Without an input, the first operand is the shape of a tensor of zeros.
struct ScatterNdDescriptor : BaseDescriptor {
  ScatterNdDescriptor() = default;
  ScatterNdDescriptor(ScatterNdFunction function, bool inputEnabled = true)
      : m_Function(function), m_InputEnabled(inputEnabled) {}

  ScatterNdFunction m_Function = ScatterNdFunction::Update;
  bool m_InputEnabled = true;
};

struct SliceDescriptor : BaseDescriptor {
  SliceDescriptor() = default;
  SliceDescriptor(std::vector<unsigned int> begin, std::vector<unsigned int> size)
      : m_Begin(std::move(begin)), m_Size(std::move(size)) {}

  std::vector<unsigned int> m_Begin;
  std::vector<unsigned int> m_Size;
};

struct SoftmaxDescriptor : BaseDescriptor {
  float m_Beta = 1;
  int m_Axis = -1;
};

struct SpaceToBatchNdDescriptor : BaseDescriptor {
  SpaceToBatchNdDescriptor() = default;
  SpaceToBatchNdDescriptor(std::vector<unsigned int> blockShape, PadList padList)
      : m_BlockShape(std::move(blockShape)), m_PadList(std::move(padList)) {}

  std::vector<unsigned int> m_BlockShape{1, 1};
  PadList m_PadList{{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct SpaceToDepthDescriptor : BaseDescriptor {
  SpaceToDepthDescriptor() = default;
  SpaceToDepthDescriptor(unsigned int blockSize, DataLayout dataLayout)
      : m_BlockSize(blockSize), m_DataLayout(dataLayout) {}

  unsigned int m_BlockSize = 1;
  DataLayout m_DataLayout = DataLayout::NHWC;
};

/// Of an operator of a parsed model that has no layer of its own.
struct StandInDescriptor : BaseDescriptor {
  StandInDescriptor(uint32_t numInputs = 0, uint32_t numOutputs = 0)
      : m_NumInputs(numInputs), m_NumOutputs(numOutputs) {}

  uint32_t m_NumInputs;
  uint32_t m_NumOutputs;
};

struct StackDescriptor : BaseDescriptor {
  StackDescriptor() = default;
  StackDescriptor(uint32_t axis, uint32_t numInputs, const TensorShape& inputShape)
      : m_Axis(axis), m_NumInputs(numInputs), m_InputShape(inputShape) {}

  uint32_t m_Axis = 0;
  uint32_t m_NumInputs = 0;
  TensorShape m_InputShape;
};

struct StridedSliceDescriptor : BaseDescriptor {
  StridedSliceDescriptor() = default;
  StridedSliceDescriptor(std::vector<int> begin, std::vector<int> end, std::vector<int> stride)
      : m_Begin(std::move(begin)), m_End(std::move(end)), m_Stride(std::move(stride)) {}

  std::vector<int> m_Begin;
  std::vector<int> m_End;
  std::vector<int> m_Stride;
  int32_t m_BeginMask = 0;
  int32_t m_EndMask = 0;
  int32_t m_ShrinkAxisMask = 0;
  int32_t m_EllipsisMask = 0;
  int32_t m_NewAxisMask = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
};

struct TileDescriptor : BaseDescriptor {
  TileDescriptor() = default;
  TileDescriptor(std::vector<uint32_t> multiples) : m_Multiples(std::move(multiples)) {}

  std::vector<uint32_t> m_Multiples;
};

/// Axis i of the result is axis m_DimMappings[i] of the input.
struct TransposeDescriptor : BaseDescriptor {
  TransposeDescriptor() = default;
  TransposeDescriptor(PermutationVector dimMappings) : m_DimMappings(std::move(dimMappings)) {}

  PermutationVector m_DimMappings{};
};

struct TransposeConvolution2dDescriptor : BaseDescriptor {
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_StrideX = 1;
  uint32_t m_StrideY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_OutputShapeEnabled = false;
  std::vector<unsigned int> m_OutputShape;
};

/// Where each input of a concatenation starts in its result.
class OriginsDescriptor : public BaseDescriptor {
 public:
  OriginsDescriptor(uint32_t views = 0, uint32_t rank = 4)
      : rank_(rank), origins_(views, std::vector<uint32_t>(rank)) {}

  uint32_t GetNumViews() const { return static_cast<uint32_t>(origins_.size()); }
  uint32_t GetNumDimensions() const { return rank_; }
  const uint32_t* GetViewOrigin(uint32_t view) const { return origins_.at(view).data(); }
  Status SetViewOriginCoord(uint32_t view, uint32_t axis, uint32_t value);
  unsigned int GetConcatAxis() const { return axis_; }
  void SetConcatAxis(unsigned int axis) { axis_ = axis; }

 private:
  uint32_t rank_;
  std::vector<std::vector<uint32_t>> origins_;
  unsigned int axis_ = 1;
};

/// Where each output of a splitter starts in its input, and its size.
class ViewsDescriptor : public BaseDescriptor {
 public:
  ViewsDescriptor(uint32_t views = 0, uint32_t rank = 4)
      : origins_(views, rank), sizes_(views, rank) {}

  uint32_t GetNumViews() const { return origins_.GetNumViews(); }
  uint32_t GetNumDimensions() const { return origins_.GetNumDimensions(); }
  const uint32_t* GetViewOrigin(uint32_t view) const { return origins_.GetViewOrigin(view); }
  const uint32_t* GetViewSizes(uint32_t view) const { return sizes_.GetViewOrigin(view); }
  const OriginsDescriptor& GetOrigins() const { return origins_; }

  Status SetViewOriginCoord(uint32_t view, uint32_t axis, uint32_t value) {
    return origins_.SetViewOriginCoord(view, axis, value);
  }
  Status SetViewSize(uint32_t view, uint32_t axis, uint32_t value) {
    return sizes_.SetViewOriginCoord(view, axis, value);
  }
  void SetAxis(int32_t axis) { origins_.SetConcatAxis(static_cast<unsigned int>(axis)); }
  int32_t GetAxis() const { return static_cast<int32_t>(origins_.GetConcatAxis()); }

 private:
  OriginsDescriptor origins_;
  OriginsDescriptor sizes_;
};

using ConcatDescriptor = OriginsDescriptor;
using DepthToSpaceDescriptor = SpaceToDepthDescriptor;
using LogSoftmaxDescriptor = SoftmaxDescriptor;
using MergerDescriptor = OriginsDescriptor;
using SplitterDescriptor = ViewsDescriptor;
using UnidirectionalSequenceLstmDescriptor = LstmDescriptor;

template <class ShapeIterator>
OriginsDescriptor CreateDescriptorForConcatenation(ShapeIterator first, ShapeIterator last,
                                                   unsigned int axis) {
  const std::vector<TensorShape> shapes(first, last);
  if (shapes.empty()) {
    throw InvalidArgumentException("there is nothing to concatenate");
  }
  OriginsDescriptor origins(static_cast<uint32_t>(shapes.size()), shapes[0].GetNumDimensions());
  origins.SetConcatAxis(axis);
  for (uint32_t view = 0, start = 0; view < shapes.size(); start += shapes[view++][axis]) {
    origins.SetViewOriginCoord(view, axis, start);
  }
  return origins;
}

}  // namespace armnn
