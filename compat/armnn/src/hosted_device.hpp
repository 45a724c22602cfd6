#pragma once

#include <armnn/backends/IBackendInternal.hpp>

namespace ulna::compat {

/// What a backend has for one network.
class HostedDevice {
 public:
  using Handle = std::unique_ptr<armnn::ITensorHandle>;

  HostedDevice(std::string id, std::unique_ptr<armnn::IBackendInternal> backend,
               const armnn::OptimizerOptions& given);

  /// Makes the factories, which all that follows needs.
  void start();

  armnn::IWorkloadFactory& workloads() const { return *workloads_; }
  std::vector<armnn::IMemoryManager*> memory_managers();

  Handle make_managed(const armnn::TensorInfo& info) const;
  /// One that can import host memory, or null. A result that leaves the backend so is exported.
  Handle make_importing(const armnn::TensorInfo& info, bool is_exported) const;
  /// Null if the backend will not.
  Handle make_sub_tensor(armnn::ITensorHandle& parent, const armnn::TensorShape& shape,
                         const unsigned int* origin) const;

  const std::string id;
  const std::unique_ptr<armnn::IBackendInternal> backend;
  const armnn::ModelOptions options;
  /// Whether a group's inputs, and its outputs, are to be used where they lie.
  const bool imports;
  const bool exports;
  /// Ulna's own backends that are preferred to this one, by Ulna's names.
  std::vector<std::string> earlier;

 private:
  armnn::TensorHandleFactoryRegistry registry_;
  std::unique_ptr<armnn::IWorkloadFactory> workloads_;
  /// In the backend's order of preference. Empty if the workload factory makes the tensors.
  std::vector<const armnn::ITensorHandleFactory*> factories_;
};

}  // namespace ulna::compat
