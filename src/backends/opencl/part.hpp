#pragma once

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

  DeviceNeed device_memory() const override { return need_; }
  void run(const Invocation& call) const override;

 private:
  /// An input or an output.
  struct Edge {
    int tensor;
    size_t bytes;
  };

  /// What a profile says of a kernel.
  struct Label {
    std::vector<Layer> layers;
    std::string kernel;
  };

  void plan_memory(const Launches& launches, const JobBuilder& builder);
  void enqueue(const Invocation& call, Commands& commands) const;
  void run_timed(Profile& profile) const;
  void report_bad_index() const;

  const Device& device_;
  Programs& programs_;
  /// The inputs, and then the outputs.
  std::vector<Edge> edges_;
  size_t input_count_;
  /// By tensor.
  std::vector<size_t> offsets_;
  DeviceNeed need_;
  std::shared_ptr<const Buffer> status_;
  std::vector<Layer> checked_layers_;
  std::vector<Label> labels_;

  /// Kernels hold their arguments, so runs take turns, as they would on the queue anyway.
  mutable std::mutex mutex_;
  mutable std::vector<Kernel> kernels_;
  mutable Replayer replayer_;
  mutable std::vector<Place> places_;
  mutable std::optional<Stopwatch> stopwatch_;
  /// See kernels/indices.cl.
  mutable std::array<int32_t, 4> status_words_{};
  /// A run that fails may leave something in `status_`.
  mutable bool last_run_failed_ = false;
};

}  // namespace ulna::opencl
