#pragma once

// A "hosted" backend is one that is written for Arm NN's backend API, and is not Ulna's own.

#include <armnn/BackendRegistry.hpp>
#include <armnn/backends/IBackendInternal.hpp>

namespace ulna::compat {

/// Those that a runtime has: the registry's, and the dynamic ones in its folder.
class HostedBackends {
 public:
  explicit HostedBackends(const armnn::IRuntime::CreationOptions& options);

  /// Tells every context, and gives whether all agree.
  bool notify(bool (armnn::IBackendContext::*event)(armnn::NetworkId), armnn::NetworkId id) const;

  std::map<armnn::BackendId, armnn::BackendRegistry::FactoryFunction> factories;
  /// What is left of the folder, for Ulna to load.
  std::vector<std::string> plugins;

 private:
  void search(const std::string& folder);
  void load(const std::string& path);

  std::vector<std::unique_ptr<armnn::IBackendInternal>> backends_;
  std::vector<std::unique_ptr<armnn::IBackendContext>> contexts_;
  std::vector<armnn::IBackendInternal::IBackendProfilingContextPtr> profiling_contexts_;
};

}  // namespace ulna::compat
