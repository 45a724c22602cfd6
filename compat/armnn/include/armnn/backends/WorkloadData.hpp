#pragma once

// What a workload is made from: a struct for each type of layer, such as AdditionQueueDescriptor.

#include <vector>

#include <armnn/Descriptors.hpp>
#include <armnn/backends/TensorHandle.hpp>
#include <armnn/backends/WorkloadInfo.hpp>

namespace armnn {

struct QueueDescriptor {
  virtual ~QueueDescriptor() = default;

  /// Throws unless each of the tensors has a handle of its size.
  void Validate(const WorkloadInfo& info) const;

  std::vector<ITensorHandle*> m_Inputs;
  std::vector<ITensorHandle*> m_Outputs;
};

template <class Descriptor>
struct QueueDescriptorWithParameters : QueueDescriptor {
  Descriptor m_Parameters;
};

// clang-format off
#define ULNA_ARMNN_PLAIN_QUEUES(X)                                                               \
  X(Addition) X(Cast) X(ConvertFp16ToFp32) X(ConvertFp32ToFp16) X(Dequantize) X(Division)        \
  X(Floor) X(GatherNd) X(Maximum) X(MemCopy) X(Minimum) X(Multiplication) X(Prelu) X(Quantize)   \
  X(Rank) X(ReverseV2) X(Shape) X(Subtraction)
#define ULNA_ARMNN_DESCRIBED_QUEUES(X)                                                           \
  X(Activation) X(ArgMinMax) X(BatchMatMul) X(BatchToSpaceNd) X(BroadcastTo) X(ChannelShuffle)   \
  X(Comparison) X(Convolution2d) X(Convolution3d) X(DepthToSpace) X(DepthwiseConvolution2d)      \
  X(ElementwiseBinary) X(ElementwiseUnary) X(Fill) X(FullyConnected) X(Gather)                   \
  X(InstanceNormalization) X(L2Normalization) X(LogicalBinary) X(LogSoftmax) X(Mean)             \
  X(Normalization) X(Pad) X(Permute) X(Pooling2d) X(Pooling3d) X(Reduce) X(Reshape) X(Resize)    \
  X(ScatterNd) X(Slice) X(Softmax) X(SpaceToBatchNd) X(SpaceToDepth) X(Stack) X(StridedSlice)    \
  X(Tile) X(Transpose)
// clang-format on

#define ULNA_ARMNN_PLAIN(Name) \
  struct Name##QueueDescriptor : QueueDescriptor {};
#define ULNA_ARMNN_DESCRIBED(Name) \
  struct Name##QueueDescriptor : QueueDescriptorWithParameters<Name##Descriptor> {};
ULNA_ARMNN_PLAIN_QUEUES(ULNA_ARMNN_PLAIN)
ULNA_ARMNN_DESCRIBED_QUEUES(ULNA_ARMNN_DESCRIBED)
#undef ULNA_ARMNN_PLAIN
#undef ULNA_ARMNN_DESCRIBED

using InputQueueDescriptor = MemCopyQueueDescriptor;
using OutputQueueDescriptor = MemCopyQueueDescriptor;

struct PreCompiledQueueDescriptor : QueueDescriptorWithParameters<PreCompiledDescriptor> {
  /// It also needs the object, and as many tensors as its parameters say.
  void Validate(const WorkloadInfo& info) const;

  /// The layer's, which outlives the workload.
  void* m_PreCompiledObject = nullptr;
};

/// Its workload runs once, when the network is loaded.
struct ConstantQueueDescriptor : QueueDescriptor {
  const ConstTensorHandle* m_LayerOutput = nullptr;
};

struct BatchNormalizationQueueDescriptor
    : QueueDescriptorWithParameters<BatchNormalizationDescriptor> {
  const ConstTensorHandle* m_Mean = nullptr;
  const ConstTensorHandle* m_Variance = nullptr;
  const ConstTensorHandle* m_Beta = nullptr;
  const ConstTensorHandle* m_Gamma = nullptr;
};

struct DetectionPostProcessQueueDescriptor
    : QueueDescriptorWithParameters<DetectionPostProcessDescriptor> {
  const ConstTensorHandle* m_Anchors = nullptr;
};

struct TransposeConvolution2dQueueDescriptor
    : QueueDescriptorWithParameters<TransposeConvolution2dDescriptor> {
  const ConstTensorHandle* m_Weight = nullptr;
  const ConstTensorHandle* m_Bias = nullptr;
};

template <class Descriptor>
struct QueueDescriptorWithViews : QueueDescriptorWithParameters<Descriptor> {
  struct ViewOrigin {
    std::vector<unsigned int> m_Origin;
  };
  std::vector<ViewOrigin> m_ViewOrigins;
};

struct ConcatQueueDescriptor : QueueDescriptorWithViews<OriginsDescriptor> {};
struct SplitterQueueDescriptor : QueueDescriptorWithViews<ViewsDescriptor> {};

}  // namespace armnn
