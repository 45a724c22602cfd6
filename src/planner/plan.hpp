#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <ulna/session.hpp>

#include "memory/layout.hpp"
#include "planner/optimize.hpp"

namespace ulna {

/// What a plan with workloads on devices runs on besides.
struct PlanDevices {
  /// One for each of `Plan::device_arenas()`.
  std::vector<std::byte*> arenas;
  /// The caller's tensors that are used where they are. Null for those in host memory.
  std::vector<DeviceMemory*> inputs;
  std::vector<DeviceMemory*> outputs;
  /// Only room to work in.
  std::vector<DeviceMemory*> operands;
};

/// What a plan runs on. The addresses of tensors are never null.
struct PlanMemory {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  std::byte* arena;
  /// Room for `Plan::most_operands()` addresses.
  void** operands;
  PlanDevices* devices = nullptr;
  /// Needed if an output has the address of an input; see `Plan::Edge::updated_input`.
  Journal* journal = nullptr;
};

/// Workloads in order, with every tensor at a fixed place. It is immutable and holds no working
/// memory.
class Plan {
 public:
  /// Changes the graph, by optimising it for the backends. The plan does not refer to the graph.
  Plan(Graph& graph, std::span<const Backend* const> backends, const CompileContext& context);

  void run(const PlanMemory& memory, ThreadPool& threads, const RunOptions& options = {}) const;

  size_t step_count() const { return steps_.size(); }
  void run_step(size_t step, const PlanMemory& memory, ThreadPool& threads,
                Profile* profile = nullptr) const;

  /// Appends its tensors, steps and blocks, and makes its inputs and outputs the outline's.
  void add_to(Outline& outline) const;

  const std::vector<TensorType>& output_types() const { return output_types_; }
  const std::vector<NodePlacement>& placements() const { return placements_; }
  size_t arena_bytes() const { return arena_bytes_; }
  size_t arena_alignment() const { return arena_alignment_; }
  /// Its arenas on the host and on devices together.
  DeviceNeed whole_need() const;
  size_t most_operands() const { return most_operands_; }

  struct DeviceArena {
    const Backend* backend;
    DeviceNeed need;
  };
  const std::vector<DeviceArena>& device_arenas() const { return device_arenas_; }

  /// How an input or an output is used.
  struct Edge {
    /// The device whose workloads are the only ones to touch it, so that it need not be in host
    /// memory. Null if there is none.
    const void* device = nullptr;
    /// How many operands and final copies it is.
    int uses = 0;
    /// Whether a workload copies it, if it is in host memory.
    bool crosses_to_device = false;
    /// For an output: whether it cannot be written in place.
    bool is_copied = false;
    /// For an output: the input, if any, that it may be written over.
    std::optional<size_t> updated_input{};
  };
  const Edge& input_edge(size_t index) const { return edges_[index]; }
  const Edge& output_edge(size_t index) const { return edges_[input_count_ + index]; }

  /// The backend on whose device a state at this edge can stay. Null if there is none.
  const Backend* keeper_of(const Edge& edge) const;

 private:
  struct Step {
    WorkloadPtr workload;
    const Backend* backend;
    Layer layer;
    /// In `operands_`, which has the inputs and then the outputs.
    size_t first_operand;
    size_t input_count;
    size_t output_count;
    Location scratch;
    /// In `device_arenas_`, or -1 on the host.
    int device_arena;
    /// Whether it may write its first output over its first input, which is one of the plan's.
    bool updates = false;
  };
  /// For an output that could not be written in place.
  struct FinalCopy {
    Location from;
    size_t output;
    size_t bytes;
  };

  int reserve_on_device(const Backend& backend, const DeviceNeed& need);
  void find_edges();
  void find_device_updates();
  void keep_tensors(const Graph& graph);
  /// For each step, its own layer first.
  std::vector<std::vector<Layer>> layers_by_step() const;
  void run_profiled(const PlanMemory& memory, ThreadPool& threads, const RunOptions& options) const;
  void* address_of(const Location& location, const PlanMemory& memory) const;
  DeviceInvocation device_invocation(const Step& step, PlanDevices& devices,
                                     Profile* profile) const;

  std::vector<Step> steps_;
  std::vector<Location> operands_;
  std::vector<FinalCopy> final_copies_;
  std::vector<std::shared_ptr<const void>> constants_;
  std::vector<TensorType> output_types_;
  std::vector<NodePlacement> placements_;
  std::vector<DeviceArena> device_arenas_;
  size_t input_count_;
  std::vector<Edge> edges_;

  // Only for outlines.
  std::vector<Outline::Tensor> tensors_;
  /// Of the inputs, of `operands_`, and of the outputs. Negative for an absent operand.
  std::vector<int> tensor_indices_;
  std::vector<Outline::PlacedBlock> blocks_;

  size_t arena_bytes_ = 0;
  size_t arena_alignment_ = 0;
  size_t lower_bound_bytes_ = 0;
  size_t most_operands_ = 0;
};

}  // namespace ulna
