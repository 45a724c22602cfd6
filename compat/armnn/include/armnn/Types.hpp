#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include <armnn/BackendId.hpp>
#include <armnn/Deprecated.hpp>
#include <armnn/Exceptions.hpp>
#include <armnn/LayerType.hpp>
#include <armnn/utility/Assert.hpp>
#include <armnn/utility/IgnoreUnused.hpp>

namespace armnn {

/// Arm NN has 5.
constexpr unsigned int MaxNumOfTensorDimensions = 8;

enum class Status { Success, Failure };

enum class DataType {
  Float16,
  Float32,
  QAsymmU8,
  Signed32,
  Boolean,
  QSymmS16,
  QSymmS8,
  QAsymmS8,
  Signed64 = 9,
  QuantisedAsymm8 = QAsymmU8,
  QuantisedSymm16 = QSymmS16,
};

enum class DataLayout { NCHW = 1, NHWC, NDHWC, NCDHW };
enum class Dimensionality { NotSpecified, Specified, Scalar };
enum class ShapeInferenceMethod { ValidateOnly, InferAndValidate };
enum class ProfilingDetailsMethod { Undefined, DetailsWithEvents, DetailsOnly };

enum class MemorySource : uint32_t {
  Undefined = 0,
  Malloc = 1,
  DmaBuf = 2,
  DmaBufProtected = 4,
  Gralloc = 8,
};

using MemorySourceFlags = unsigned int;

enum class ActivationFunction {
  Sigmoid,
  TanH,    ///< a * tanh(b * x)
  Linear,  ///< a * x + b
  ReLu,
  BoundedReLu,  ///< From b up to a.
  SoftReLu,
  LeakyReLu,
  Abs,
  Sqrt,
  Square,
  Elu,
  HardSwish,
  Gelu,
};

enum class ArgMinMaxFunction { Min, Max };
enum class BinaryOperation { Add, Div, Maximum, Minimum, Mul, Sub, SqDiff, Power };
enum class ComparisonOperation { Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual };
enum class LogicalBinaryOperation { LogicalAnd, LogicalOr };
enum class NormalizationAlgorithmChannel { Across, Within };
enum class NormalizationAlgorithmMethod { LocalBrightness };
enum class OutputShapeRounding { Floor, Ceiling };
enum class PaddingMode { Constant, Reflect, Symmetric };
enum class PoolingAlgorithm { Max, Average, L2 };
enum class ReduceOperation { Sum, Max, Mean, Min, Prod };
enum class ResizeMethod { Bilinear, NearestNeighbor };
enum class ScatterNdFunction { Update, Add, Sub, Max, Min, Mul };
enum class UnaryOperation { Abs, Exp, Sqrt, Rsqrt, Neg, LogicalNot, Log, Sin, Ceil };

enum class PaddingMethod {
  IgnoreValue,  ///< An average counts the padding, as zeros.
  Exclude,
};

using LayerBindingId = int;
using NetworkId = int;
using ImportedInputId = unsigned int;
using ImportedOutputId = unsigned int;
using LayerGuid = uint64_t;

class ITensorHandle;
using DebugCallbackFunction =
    std::function<void(LayerGuid guid, unsigned int slotIndex, ITensorHandle* tensorHandle)>;

/// Borrowed from `IRuntime::GetDeviceSpec`.
class IDeviceSpec {
 public:
  virtual const BackendIdSet& GetSupportedBackends() const = 0;

 protected:
  ~IDeviceSpec() = default;
};

class PermutationVector {
 public:
  using ValueType = unsigned int;
  using SizeType = unsigned int;
  using ConstIterator = std::vector<ValueType>::const_iterator;

  PermutationVector(std::initializer_list<ValueType> axes)
      : PermutationVector(axes.begin(), static_cast<SizeType>(axes.size())) {}
  /// Throws unless each axis is there once.
  PermutationVector(const ValueType* axes, SizeType count);

  ValueType operator[](SizeType index) const { return axes_.at(index); }
  SizeType GetSize() const { return static_cast<SizeType>(axes_.size()); }
  ConstIterator begin() const { return axes_.begin(); }
  ConstIterator end() const { return axes_.end(); }
  bool IsEqual(const PermutationVector& other) const { return axes_ == other.axes_; }

 private:
  std::vector<ValueType> axes_;
};

}  // namespace armnn
