#pragma once

#include <memory>
#include <span>
#include <vector>

#include "memory/layout.hpp"
#include "runtime/optimize.hpp"

namespace ulna {

/// What a plan runs on. The addresses of tensors are never null.
struct PlanMemory {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  std::byte* arena;
  /// Room for `Plan::most_operands()` addresses.
  void** operands;
};

/// Workloads in order, with every tensor at a fixed place. It is immutable and holds no working
/// memory.
class Plan {
 public:
  /// Optimises the graph for the backends, which it changes. The plan does not refer to it.
  Plan(Graph& graph, std::span<const Backend* const> backends, const CompileContext& context);

  void run(const PlanMemory& memory, ThreadPool& threads) const;

  size_t step_count() const { return steps_.size(); }
  const Layer& layer_of(size_t step) const { return steps_[step].layer; }
  void run_step(size_t step, const PlanMemory& memory, ThreadPool& threads) const;

  const std::vector<TensorType>& output_types() const { return output_types_; }
  const std::vector<NodePlacement>& placements() const { return placements_; }
  size_t arena_bytes() const { return arena_bytes_; }
  size_t arena_alignment() const { return arena_alignment_; }
  size_t lower_bound_bytes() const { return lower_bound_bytes_; }
  size_t most_operands() const { return most_operands_; }

 private:
  struct Step {
    WorkloadPtr workload;
    Layer layer;
    /// In `operands_`, which has the inputs and then the outputs.
    size_t first_operand;
    size_t input_count;
    size_t output_count;
    Location scratch;
  };
  /// For an output that could not be written in place.
  struct FinalCopy {
    Location from;
    size_t output;
    size_t bytes;
  };

  void* address_of(const Location& location, const PlanMemory& memory) const;

  std::vector<Step> steps_;
  std::vector<Location> operands_;
  std::vector<FinalCopy> final_copies_;
  std::vector<std::shared_ptr<const void>> constants_;
  std::vector<TensorType> output_types_;
  std::vector<NodePlacement> placements_;
  size_t arena_bytes_ = 0;
  size_t arena_alignment_ = 0;
  size_t lower_bound_bytes_ = 0;
  size_t most_operands_ = 0;
};

}  // namespace ulna
