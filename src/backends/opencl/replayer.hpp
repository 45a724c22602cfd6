#pragma once

#include <list>

#include "backends/opencl/kernel.hpp"

namespace ulna::opencl {

/// Launches all of a part's kernels with one call, from a command buffer.
///
/// A recording has its arguments fixed, while a run may have any context's arena and any tensors of
/// the caller's. So there is a recording for each set of places. It is made when that set comes a
/// second time, since many never do, and it goes before the first of its buffers does.
///
/// It must go before the kernels do. One thread may use it at a time.
class Replayer {
 public:
  Replayer(const Device& device, const Traits& traits)
      : device_(device), is_on_(traits.uses_command_buffers()) {}

  /// False if nothing is enqueued, and the kernels are to be launched one by one. `places` must be
  /// all that the kernels' arguments depend on.
  bool replay(std::span<Kernel> kernels, std::span<const Place> places, Commands& commands);

  /// Says that the run's commands have all succeeded.
  void confirm() { is_unconfirmed_ = false; }

 private:
  /// It keeps no memory alive, and yet is never mistaken for a later buffer.
  struct RememberedPlace {
    std::weak_ptr<_cl_mem> memory;
    size_t offset;
  };

  struct Recording {
    explicit Recording(std::span<const Place> places);
    Recording(const Recording&) = delete;
    ~Recording();

    bool is_for(std::span<const Place> places) const;

    std::vector<RememberedPlace> remembered;
    /// Null until the places come again.
    std::shared_ptr<CommandBuffer> launches;
  };

  void record(std::span<const Kernel> kernels, std::span<const Place> places, Recording& recording);
  void give_up();

  const Device& device_;
  bool is_on_;
  bool is_unconfirmed_ = false;
  /// The last used first.
  std::list<Recording> recordings_;
};

}  // namespace ulna::opencl
