#pragma once

#include <list>
#include <mutex>

#include "bound_model.hpp"
#include "device_spec.hpp"
#include "hosted_part.hpp"

namespace ulna::compat {

/// All that hosted backends have of one network.
class HostedNetwork {
 public:
  HostedNetwork(const std::vector<armnn::BackendId>& preferences, const DeviceSpec& spec,
                const armnn::OptimizerOptions& options);
  /// Releases the memory.
  ~HostedNetwork();

  bool has_backends() const { return !devices_.empty(); }

  /// Offers the layers to each backend, and leaves their substitutions in `layers`. The model
  /// refers to this.
  BoundModel optimize(Layers& layers, const Runtime& runtime, bool with_probes,
                      std::vector<std::string>& messages);

  bool has_parts() const { return !parts_.empty(); }
  /// The id of the backend for whose group that model has this layer, or null.
  const std::string* backend_of(const std::string& layer) const;

  /// Makes the workloads, and gives whether the model must be planned again for their memory.
  bool load();

  /// The session is that model's. Runs take turns, since a backend has one set of tensors, and the
  /// first acquires their memory.
  void run(Session& session, ListView<Input> inputs, ListView<Output> outputs,
           const RunOptions& options);

 private:
  std::list<HostedDevice> devices_;
  std::list<HostedPart> parts_;
  std::mutex mutex_;
  /// Those that hold no memory yet, and those that do.
  std::list<armnn::IMemoryManager*> waiting_;
  std::list<armnn::IMemoryManager*> acquired_;
};

}  // namespace ulna::compat
