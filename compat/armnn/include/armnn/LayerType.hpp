#pragma once

namespace armnn {

/// All of Arm NN's, so that a switch over them compiles. docs/from-arm-nn.md names those that no
/// network has here.
// clang-format off
#define LIST_OF_LAYER_TYPE                                                                       \
  X(Activation) X(Addition) X(ArgMinMax) X(BatchNormalization) X(BatchToSpaceNd) X(Comparison)   \
  X(Concat) X(Constant) X(ConvertFp16ToFp32) X(ConvertFp32ToFp16) X(Convolution2d) X(Debug)      \
  X(DepthToSpace) X(DepthwiseConvolution2d) X(Dequantize) X(DetectionPostProcess) X(Division)    \
  X(ElementwiseUnary) X(FakeQuantization) X(Fill) X(Floor) X(FullyConnected) X(Gather) X(Input)  \
  X(InstanceNormalization) X(L2Normalization) X(LogicalBinary) X(LogSoftmax) X(Lstm) X(QLstm)    \
  X(Map) X(Maximum) X(Mean) X(MemCopy) X(MemImport) X(Merge) X(Minimum) X(Multiplication)        \
  X(Normalization) X(Output) X(Pad) X(Permute) X(Pooling2d) X(PreCompiled) X(Prelu) X(Quantize)  \
  X(QuantizedLstm) X(Reshape) X(Rank) X(Resize) X(Reduce) X(Slice) X(Softmax) X(SpaceToBatchNd)  \
  X(SpaceToDepth) X(Splitter) X(Stack) X(StandIn) X(StridedSlice) X(Subtraction) X(Switch)       \
  X(Transpose) X(TransposeConvolution2d) X(Unmap) X(Cast) X(Shape) X(UnidirectionalSequenceLstm) \
  X(ChannelShuffle) X(Convolution3d) X(Pooling3d) X(GatherNd) X(BatchMatMul)                     \
  X(ElementwiseBinary) X(ReverseV2) X(Tile) X(Fused) X(BroadcastTo) X(ScatterNd)
// clang-format on

#pragma push_macro("X")
#undef X
#define X(name) name,
enum class LayerType { LIST_OF_LAYER_TYPE FirstLayer = Activation, LastLayer = ScatterNd };
#pragma pop_macro("X")

const char* GetLayerTypeAsCString(LayerType type);

}  // namespace armnn
