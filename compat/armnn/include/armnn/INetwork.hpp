#pragma once

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include <armnn/BackendOptions.hpp>
#include <armnn/Descriptors.hpp>
#include <armnn/IProfiler.hpp>
#include <armnn/IStrategy.hpp>
#include <armnn/Logging.hpp>
#include <armnn/LstmParams.hpp>
#include <armnn/Optional.hpp>
#include <armnn/QuantizedLstmParams.hpp>
#include <armnn/Tensor.hpp>
#include <armnn/backends/TensorHandle.hpp>

namespace armnn {

class IConnectableLayer;
class IOutputSlot;

class IInputSlot {
 public:
  virtual IOutputSlot* GetConnection() const = 0;
  virtual IConnectableLayer& GetOwningIConnectableLayer() const = 0;
  virtual unsigned int GetSlotIndex() const = 0;

  /// That of its connection, unless it has been given one of its own, with another shape.
  virtual const TensorInfo& GetTensorInfo() const = 0;
  virtual void SetTensorInfo(const TensorInfo& info) = 0;
  virtual bool IsTensorInfoSet() const = 0;
  virtual bool IsTensorInfoOverridden() const = 0;

 protected:
  ~IInputSlot() = default;
};

class IOutputSlot {
 public:
  /// Gives the index of the connection.
  virtual int Connect(IInputSlot& destination) = 0;
  virtual void Disconnect(IInputSlot& destination) = 0;
  virtual unsigned int GetNumConnections() const = 0;
  virtual IInputSlot* GetConnection(unsigned int index) const = 0;

  virtual void SetTensorInfo(const TensorInfo& info) = 0;
  virtual const TensorInfo& GetTensorInfo() const = 0;
  virtual bool IsTensorInfoSet() const = 0;

  virtual IConnectableLayer& GetOwningIConnectableLayer() const = 0;
  virtual LayerGuid GetOwningLayerGuid() const = 0;
  virtual unsigned int CalculateIndexOnOwner() const = 0;

 protected:
  ~IOutputSlot() = default;
};

/// It lives as long as its network.
class IConnectableLayer {
 public:
  virtual const char* GetName() const = 0;
  virtual LayerGuid GetGuid() const = 0;
  virtual unsigned int GetNumInputSlots() const = 0;
  virtual unsigned int GetNumOutputSlots() const = 0;
  virtual IInputSlot& GetInputSlot(unsigned int index) const = 0;
  virtual IOutputSlot& GetOutputSlot(unsigned int index) const = 0;

  virtual LayerType GetType() const = 0;
  /// The descriptor of its type, or a NullDescriptor.
  virtual const BaseDescriptor& GetParameters() const = 0;
  virtual void ExecuteStrategy(IStrategy& strategy) const = 0;

  /// The tensors that it was given. Those that it does without are null.
  using ConstantTensors = std::vector<std::reference_wrapper<std::shared_ptr<ConstTensorHandle>>>;
  using ImmutableConstantTensors =
      std::vector<std::reference_wrapper<const std::shared_ptr<ConstTensorHandle>>>;
  virtual ConstantTensors GetConstantTensorsByRef() = 0;
  virtual ImmutableConstantTensors GetConstantTensorsByRef() const = 0;

 protected:
  ~IConnectableLayer() = default;
};

using CompiledBlobDeleter = std::function<void(const void*)>;
using CompiledBlobPtr = std::unique_ptr<void, CompiledBlobDeleter>;

class INetwork;
using INetworkPtr = std::unique_ptr<INetwork, void (*)(INetwork*)>;

/// Tensors that are given to a layer are copied. Shapes are checked by `Optimize`.
class INetwork {
 public:
  static INetwork* CreateRaw(const NetworkOptions& options = {});
  static INetworkPtr Create(const NetworkOptions& options = {});
  static void Destroy(INetwork* network);

  /// To the log, as `info`.
  Status PrintGraph();
  void ExecuteStrategy(IStrategy& strategy) const;

  IConnectableLayer* AddInputLayer(LayerBindingId id, const char* name = nullptr);
  IConnectableLayer* AddOutputLayer(LayerBindingId id, const char* name = nullptr);
  IConnectableLayer* AddConstantLayer(const ConstTensor& tensor, const char* name = nullptr);

  /// For a backend's `OptimizationViews`. The layer runs on that backend, which gets the object
  /// back.
  IConnectableLayer* AddPrecompiledLayer(const PreCompiledDescriptor& descriptor,
                                         CompiledBlobPtr object, const Optional<BackendId>& backend,
                                         const char* name = nullptr);

  // Element by element
  IConnectableLayer* AddActivationLayer(const ActivationDescriptor& descriptor,
                                        const char* name = nullptr);
  IConnectableLayer* AddComparisonLayer(const ComparisonDescriptor& descriptor,
                                        const char* name = nullptr);
  IConnectableLayer* AddElementwiseBinaryLayer(const ElementwiseBinaryDescriptor& descriptor,
                                               const char* name = nullptr);
  IConnectableLayer* AddElementwiseUnaryLayer(const ElementwiseUnaryDescriptor& descriptor,
                                              const char* name = nullptr);
  IConnectableLayer* AddLogicalBinaryLayer(const LogicalBinaryDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddAdditionLayer(const char* name = nullptr);
  IConnectableLayer* AddCastLayer(const char* name = nullptr);
  IConnectableLayer* AddConvertFp16ToFp32Layer(const char* name = nullptr);
  IConnectableLayer* AddConvertFp32ToFp16Layer(const char* name = nullptr);
  IConnectableLayer* AddDequantizeLayer(const char* name = nullptr);
  IConnectableLayer* AddDivisionLayer(const char* name = nullptr);
  IConnectableLayer* AddFloorLayer(const char* name = nullptr);
  IConnectableLayer* AddMaximumLayer(const char* name = nullptr);
  IConnectableLayer* AddMinimumLayer(const char* name = nullptr);
  IConnectableLayer* AddMultiplicationLayer(const char* name = nullptr);
  IConnectableLayer* AddPreluLayer(const char* name = nullptr);
  IConnectableLayer* AddQuantizeLayer(const char* name = nullptr);
  IConnectableLayer* AddSubtractionLayer(const char* name = nullptr);

  // Products. Weights and a bias that are not given here come through input slots 1 and 2.
  IConnectableLayer* AddBatchMatMulLayer(const BatchMatMulDescriptor& descriptor,
                                         const char* name = nullptr);
  IConnectableLayer* AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddConvolution3dLayer(const Convolution3dDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddDepthwiseConvolution2dLayer(
      const DepthwiseConvolution2dDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddTransposeConvolution2dLayer(
      const TransposeConvolution2dDescriptor& descriptor, const ConstTensor& weights,
      const Optional<ConstTensor>& bias, const char* name = nullptr);

  // Windows and axes
  IConnectableLayer* AddArgMinMaxLayer(const ArgMinMaxDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddInstanceNormalizationLayer(
      const InstanceNormalizationDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddL2NormalizationLayer(const L2NormalizationDescriptor& descriptor,
                                             const char* name = nullptr);
  IConnectableLayer* AddLogSoftmaxLayer(const LogSoftmaxDescriptor& descriptor,
                                        const char* name = nullptr);
  IConnectableLayer* AddMeanLayer(const MeanDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddNormalizationLayer(const NormalizationDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddPooling2dLayer(const Pooling2dDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddPooling3dLayer(const Pooling3dDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddReduceLayer(const ReduceDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddResizeLayer(const ResizeDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddSoftmaxLayer(const SoftmaxDescriptor& descriptor,
                                     const char* name = nullptr);
  IConnectableLayer* AddBatchNormalizationLayer(const BatchNormalizationDescriptor& descriptor,
                                                const ConstTensor& mean,
                                                const ConstTensor& variance,
                                                const ConstTensor& beta, const ConstTensor& gamma,
                                                const char* name = nullptr);

  // Moving data
  IConnectableLayer* AddBatchToSpaceNdLayer(const BatchToSpaceNdDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddBroadcastToLayer(const BroadcastToDescriptor& descriptor,
                                         const char* name = nullptr);
  IConnectableLayer* AddChannelShuffleLayer(const ChannelShuffleDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddConcatLayer(const ConcatDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddDepthToSpaceLayer(const DepthToSpaceDescriptor& descriptor,
                                          const char* name = nullptr);
  IConnectableLayer* AddFillLayer(const FillDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddGatherLayer(const GatherDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddPadLayer(const PadDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddPermuteLayer(const PermuteDescriptor& descriptor,
                                     const char* name = nullptr);
  IConnectableLayer* AddReshapeLayer(const ReshapeDescriptor& descriptor,
                                     const char* name = nullptr);
  IConnectableLayer* AddScatterNdLayer(const ScatterNdDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddSliceLayer(const SliceDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddSpaceToBatchNdLayer(const SpaceToBatchNdDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddSpaceToDepthLayer(const SpaceToDepthDescriptor& descriptor,
                                          const char* name = nullptr);
  IConnectableLayer* AddSplitterLayer(const SplitterDescriptor& descriptor,
                                      const char* name = nullptr);
  IConnectableLayer* AddStackLayer(const StackDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddStridedSliceLayer(const StridedSliceDescriptor& descriptor,
                                          const char* name = nullptr);
  IConnectableLayer* AddTileLayer(const TileDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddTransposeLayer(const TransposeDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddGatherNdLayer(const char* name = nullptr);
  IConnectableLayer* AddRankLayer(const char* name = nullptr);
  IConnectableLayer* AddReverseV2Layer(const char* name = nullptr);
  IConnectableLayer* AddShapeLayer(const char* name = nullptr);

  // Detection and recurrence
  IConnectableLayer* AddDetectionPostProcessLayer(const DetectionPostProcessDescriptor& descriptor,
                                                  const ConstTensor& anchors,
                                                  const char* name = nullptr);
  IConnectableLayer* AddLstmLayer(const LstmDescriptor& descriptor, const LstmInputParams& params,
                                  const char* name = nullptr);
  IConnectableLayer* AddQLstmLayer(const QLstmDescriptor& descriptor, const LstmInputParams& params,
                                   const char* name = nullptr);
  IConnectableLayer* AddUnidirectionalSequenceLstmLayer(
      const UnidirectionalSequenceLstmDescriptor& descriptor, const LstmInputParams& params,
      const char* name = nullptr);
  IConnectableLayer* AddQuantizedLstmLayer(const QuantizedLstmInputParams& params,
                                           const char* name = nullptr);

  // From the 20.x releases. Weights become Constant layers, and those of a depthwise layer are
  // [multiplier, channels, height, width] here.
  IConnectableLayer* AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                           const ConstTensor& weights,
                                           const Optional<ConstTensor>& bias,
                                           const char* name = nullptr);
  IConnectableLayer* AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                           const ConstTensor& weights, const char* name = nullptr);
  IConnectableLayer* AddDepthwiseConvolution2dLayer(
      const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
      const Optional<ConstTensor>& bias, const char* name = nullptr);
  IConnectableLayer* AddDepthwiseConvolution2dLayer(
      const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
      const char* name = nullptr);
  IConnectableLayer* AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                            const ConstTensor& weights,
                                            const Optional<ConstTensor>& bias,
                                            const char* name = nullptr);
  IConnectableLayer* AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                            const ConstTensor& weights, const char* name = nullptr);
  IConnectableLayer* AddMergerLayer(const MergerDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddResizeBilinearLayer(const ResizeBilinearDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddAbsLayer(const char* name = nullptr);
  IConnectableLayer* AddEqualLayer(const char* name = nullptr);
  IConnectableLayer* AddGatherLayer(const char* name = nullptr);
  IConnectableLayer* AddGreaterLayer(const char* name = nullptr);
  IConnectableLayer* AddRsqrtLayer(const char* name = nullptr);

 protected:
  INetwork() = default;
  ~INetwork() = default;
};

class IOptimizedNetwork {
 public:
  static void Destroy(IOptimizedNetwork* network) { delete network; }

  virtual Status PrintGraph() = 0;
  virtual Status SerializeToDot(std::ostream& out) const = 0;
  virtual LayerGuid GetGuid() const = 0;
  virtual size_t GetNumInputs() const = 0;
  virtual size_t GetNumOutputs() const = 0;
  virtual const std::shared_ptr<IProfiler>& GetProfiler() const = 0;
  /// Shows the layers with every shape known, as they are before Ulna fuses them.
  virtual void ExecuteStrategy(IStrategy& strategy) const = 0;

 protected:
  virtual ~IOptimizedNetwork() = default;
};

using IOptimizedNetworkPtr = std::unique_ptr<IOptimizedNetwork, void (*)(IOptimizedNetwork*)>;

struct OptimizerOptions {
  OptimizerOptions() = default;
  OptimizerOptions(bool reduceFp32ToFp16, bool debug, bool reduceFp32ToBf16 = false,
                   ShapeInferenceMethod inference = ShapeInferenceMethod::ValidateOnly,
                   bool importEnabled = false, ModelOptions modelOptions = {},
                   bool exportEnabled = false, bool debugToFile = false,
                   bool allowExpandedDims = false)
      : m_ReduceFp32ToFp16(reduceFp32ToFp16),
        m_Debug(debug),
        m_DebugToFile(debugToFile),
        m_ReduceFp32ToBf16(reduceFp32ToBf16),
        m_shapeInferenceMethod(inference),
        m_ImportEnabled(importEnabled),
        m_ModelOptions(std::move(modelOptions)),
        m_ExportEnabled(exportEnabled),
        m_AllowExpandedDims(allowExpandedDims) {}
  OptimizerOptions(bool reduceFp32ToFp16, bool debug, bool reduceFp32ToBf16, bool importEnabled,
                   ModelOptions modelOptions = {}, bool exportEnabled = false,
                   bool debugToFile = false)
      : OptimizerOptions(reduceFp32ToFp16, debug, reduceFp32ToBf16,
                         ShapeInferenceMethod::ValidateOnly, importEnabled, std::move(modelOptions),
                         exportEnabled, debugToFile) {}

  bool m_ReduceFp32ToFp16 = false;
  bool m_Debug = false;
  bool m_DebugToFile = false;
  bool m_ReduceFp32ToBf16 = false;
  ShapeInferenceMethod m_shapeInferenceMethod = ShapeInferenceMethod::ValidateOnly;
  bool m_ImportEnabled = false;
  ModelOptions m_ModelOptions;
  bool m_ProfilingEnabled = false;
  bool m_ExportEnabled = false;
  bool m_AllowExpandedDims = false;
};

class OptimizerOptionsOpaque : public OptimizerOptions {
 public:
  using OptimizerOptions::OptimizerOptions;
  OptimizerOptionsOpaque() = default;
  OptimizerOptionsOpaque(const OptimizerOptions& options) : OptimizerOptions(options) {}

  bool GetReduceFp32ToFp16() const { return m_ReduceFp32ToFp16; }
  void SetReduceFp32ToFp16(bool value) { m_ReduceFp32ToFp16 = value; }
  bool GetReduceFp32ToBf16() const { return m_ReduceFp32ToBf16; }
  bool GetDebugEnabled() const { return m_Debug; }
  void SetDebugEnabled(bool value) { m_Debug = value; }
  bool GetDebugToFileEnabled() const { return m_DebugToFile; }
  void SetDebugToFileEnabled(bool value) { m_DebugToFile = value; }
  bool GetImportEnabled() const { return m_ImportEnabled; }
  void SetImportEnabled(bool value) { m_ImportEnabled = value; }
  bool GetExportEnabled() const { return m_ExportEnabled; }
  void SetExportEnabled(bool value) { m_ExportEnabled = value; }
  bool GetProfilingEnabled() const { return m_ProfilingEnabled; }
  void SetProfilingEnabled(bool value) { m_ProfilingEnabled = value; }
  bool GetAllowExpandedDims() const { return m_AllowExpandedDims; }
  void SetAllowExpandedDims(bool value) { m_AllowExpandedDims = value; }
  ShapeInferenceMethod GetShapeInferenceMethod() const { return m_shapeInferenceMethod; }
  void SetShapeInferenceMethod(ShapeInferenceMethod value) { m_shapeInferenceMethod = value; }
  ModelOptions GetModelOptions() const { return m_ModelOptions; }
  void AddModelOption(BackendOptions options) { m_ModelOptions.push_back(std::move(options)); }
};

/// Throws if no preferred backend is here, or the network is not valid. `messages` gets the layers
/// that fall back to another backend.
IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& deviceSpec,
                              const OptimizerOptionsOpaque& options = {},
                              Optional<std::vector<std::string>&> messages = EmptyOptional());

}  // namespace armnn
