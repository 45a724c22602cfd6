#pragma once

#include <list>
#include <mutex>

#include "bound_model.hpp"
#include "hosted_backends.hpp"
#include "hosted_part.hpp"

namespace ulna::compat {

/// All that hosted backends have of one network.
class HostedNetwork {
 public:
  /// It takes the preferences up to the first that `is_ulnas`, which takes all that is left.
  HostedNetwork(const std::vector<armnn::BackendId>& preferences, const HostedBackends& backends,
                const std::function<bool(const armnn::BackendId&)>& is_ulnas,
                armnn::ModelOptions options);
  /// Releases the memory.
  ~HostedNetwork();

  bool has_backends() const { return !devices_.empty(); }

  /// Offers the layers to each backend, and leaves their substitutions in `layers`. The model
  /// refers to this.
  BoundModel optimize(Layers& layers, bool with_probes, std::vector<std::string>& messages);

  bool is_part(const std::string& layer) const;

  /// Makes the workloads, and gives whether the model must be planned again for their memory.
  bool load();

  /// To be held during a run, since a backend has one set of tensors. It acquires their memory.
  std::unique_lock<std::mutex> take_turn();

 private:
  armnn::ModelOptions options_;
  std::list<HostedDevice> devices_;
  std::list<HostedPart> parts_;
  std::mutex mutex_;
  /// Those that hold no memory yet, and those that do.
  std::list<armnn::IMemoryManager*> waiting_;
  std::list<armnn::IMemoryManager*> acquired_;
};

}  // namespace ulna::compat
