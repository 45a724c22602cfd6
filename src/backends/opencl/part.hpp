#pragma once

#include <deque>
#include <mutex>

#include "backends/opencl/job_builder.hpp"
#include "backends/opencl/replayer.hpp"

namespace ulna::opencl {

/// A subgraph as kernels in order, with its tensors at fixed offsets in one device arena. Only its
/// inputs and outputs ever leave the device.
class Part final : public Workload {
 public:
  /// `choices` has a variant for each job.
  Part(JobBuilder& builder, std::span<const size_t> choices, const Boundary& boundary);

  size_t launch_count() const { return kernels_.size(); }

  DeviceNeed device_memory() const override { return need_; }
  std::span<const DeviceUpdate> device_updates() const override { return updates_; }
  void run(const Invocation& call) const override;

 private:
  /// An input or an output.
  struct Edge {
    int tensor;
    size_t bytes;
    /// Whether it is a cache that is updated. That has no place in the arena.
    bool is_updated = false;
    /// For a small input: its offset in `bundle_`.
    std::optional<size_t> bundled{};
  };

  /// What a profile says of a kernel.
  struct Label {
    std::vector<Layer> layers;
    std::string kernel;
  };

  void bundle_small_inputs();
  void plan_memory(const Launches& launches, const JobBuilder& builder);
  void form_relays(Launches& launches, JobBuilder& builder);
  void place_edges(const Invocation& call, Commands& commands) const;
  void place_updates(const Invocation& call, Commands& commands) const;
  void enqueue(const Invocation& call, Commands& commands) const;
  void run_timed(Profile& profile) const;
  void report_status() const;

  const Device& device_;
  Programs& programs_;
  /// The inputs, and then the outputs.
  std::vector<Edge> edges_;
  size_t input_count_;
  /// By tensor.
  std::vector<size_t> offsets_;
  DeviceNeed need_;
  std::shared_ptr<const Buffer> status_;
  std::vector<Check> checks_;
  std::vector<DeviceUpdate> updates_;
  size_t bundle_offset_ = 0;
  std::vector<Label> labels_;

  /// Kernels hold their arguments, so runs take turns, as they would on the queue anyway.
  mutable std::mutex mutex_;
  mutable std::vector<Kernel> kernels_;
  mutable Replayer replayer_;
  mutable std::vector<Place> places_;
  mutable std::optional<Stopwatch> stopwatch_;
  /// The small inputs, which go to the device in one copy.
  mutable std::vector<std::byte> bundle_;
  /// For the caches that the host keeps, during a run.
  mutable std::deque<Buffer> borrowed_;
  mutable Status last_status_{};
  /// A run that fails may leave something in `status_`.
  mutable bool last_run_failed_ = false;
};

}  // namespace ulna::opencl
