#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <armnn/INetwork.hpp>
#include <armnn/TypesUtils.hpp>
#include <armnn/backends/ICustomAllocator.hpp>
#include <armnn/backends/ITensorHandle.hpp>

namespace armnn {

/// Host memory is used where it lies, whatever these say. No other source is covered.
struct INetworkProperties {
  INetworkProperties(bool importEnabled = false, bool exportEnabled = false)
      : m_InputSource(importEnabled ? MemorySource::Malloc : MemorySource::Undefined),
        m_OutputSource(exportEnabled ? MemorySource::Malloc : MemorySource::Undefined) {}
  INetworkProperties(bool /*asyncEnabled*/, MemorySource inputSource, MemorySource outputSource,
                     bool profilingEnabled = false,
                     ProfilingDetailsMethod = ProfilingDetailsMethod::Undefined,
                     bool /*externalMemoryManagementEnabled*/ = false)
      : m_InputSource(inputSource),
        m_OutputSource(outputSource),
        m_ProfilingEnabled(profilingEnabled) {}

  MemorySource m_InputSource;
  MemorySource m_OutputSource;
  bool m_ProfilingEnabled = false;
};

class IRuntime;
using IRuntimePtr = std::unique_ptr<IRuntime, void (*)(IRuntime*)>;

/// Its functions are safe from many threads.
class IRuntime {
 public:
  struct CreationOptions {
    /// A folder of dynamic backends, and of Ulna's plug-ins. By default it is `ulna-armnn` beside
    /// this library.
    std::string m_DynamicBackendsPath;
    std::map<BackendId, std::shared_ptr<ICustomAllocator>> m_CustomAllocatorMap;
    std::vector<BackendOptions> m_BackendOptions;
    /// A GPU's kernels are timed whenever the profiler is on.
    bool m_EnableGpuProfiling = false;

    /// Nothing is sent to another program: the times go to each network's `IProfiler`.
    struct ExternalProfilingOptions {
      bool m_EnableProfiling = false;
      /// It needs the former, which times each layer already.
      bool m_TimelineEnabled = false;
    };
    ExternalProfilingOptions m_ProfilingOptions;
  };

  static IRuntime* CreateRaw(const CreationOptions& options);
  static IRuntimePtr Create(const CreationOptions& options) {
    return {CreateRaw(options), Destroy};
  }
  static void Destroy(IRuntime* runtime) { delete runtime; }

  virtual const IDeviceSpec& GetDeviceSpec() const = 0;

  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network);
  virtual Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& errorMessage,
                             const INetworkProperties& properties = {}) = 0;
  virtual Status UnloadNetwork(NetworkId id) = 0;

  virtual TensorInfo GetInputTensorInfo(NetworkId id, LayerBindingId binding) const = 0;
  virtual TensorInfo GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const = 0;

  /// Runs the network, and returns when the outputs are written. Of a binding that is listed twice,
  /// the first counts. An output may overlap an input.
  virtual Status EnqueueWorkload(NetworkId id, const InputTensors& inputs,
                                 const OutputTensors& outputs,
                                 const std::vector<ImportedInputId>& importedInputs = {},
                                 const std::vector<ImportedOutputId>& importedOutputs = {}) = 0;

  /// Remembers the tensors, so that a run can name them by the ids. A later import of the same
  /// binding takes an earlier one's place.
  virtual std::vector<ImportedInputId> ImportInputs(
      NetworkId id, const InputTensors& inputs, MemorySource source = MemorySource::Undefined) = 0;
  virtual std::vector<ImportedOutputId> ImportOutputs(
      NetworkId id, const OutputTensors& outputs,
      MemorySource source = MemorySource::Undefined) = 0;
  virtual void ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& ids) = 0;
  virtual void ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& ids) = 0;

  /// Null if there is no such network.
  virtual std::shared_ptr<IProfiler> GetProfiler(NetworkId id) const = 0;

  /// For a network that was optimised with debugging on, whose tensors are otherwise printed.
  virtual void RegisterDebugCallback(NetworkId id, const DebugCallbackFunction& callback) = 0;

 protected:
  virtual ~IRuntime() = default;
};

}  // namespace armnn
