#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ulna/device_spec.hpp>

#include "backends/common/precompiled.hpp"
#include "backends/common/weight_cache.hpp"
#include "backends/common/workload.hpp"
#include "ir/graph.hpp"

namespace ulna {

class Allocator;
class MemoryManager;
class PackingStrategy;
class ResidentMemory;

/// Whether to time the ways of running a layer that the cache has no result for.
struct Tuning {
  bool is_on = false;
  std::function<void(size_t done, size_t total)> progress{};
};

/// What a session lends a backend while it compiles.
struct CompileContext {
  WeightCache& weights;
  /// The pool that the workloads will run on.
  ThreadPool& threads;
  Precision precision = Precision::fp32;
  /// The application's, if it has one.
  const PackingStrategy* packing = nullptr;
  /// See `SessionOptions::cache_dir`.
  std::optional<std::string> cache_dir = "";
  Tuning tuning{};
};

/// Nodes that are offered to one backend. No path leaves them and comes back.
struct Subgraph {
  /// In an order in which they can run.
  std::span<const Node* const> nodes;
  /// By value id, over the whole graph, its outputs included.
  std::span<const int> readers;
};

/// What a subgraph reads from outside, constants aside, and what is read outside it.
struct Boundary {
  explicit Boundary(const Subgraph& subgraph);

  Values inputs;
  Values outputs;
};

/// A backend's answer. Every node of the subgraph is in exactly one of its parts.
struct SubgraphAnswer {
  struct Substitution {
    std::vector<const Node*> nodes;
    /// All that the nodes read from outside, but for constants that the object holds itself.
    Values inputs;
    /// All that is read outside.
    Values outputs;
    op::PreCompiled compiled;
  };
  struct Failure {
    std::vector<const Node*> nodes;
    std::string reason;
  };

  std::vector<Substitution> substitutions;
  /// The backend runs these as they are.
  std::vector<const Node*> untouched;
  /// These go to the next backend.
  std::vector<Failure> failures;
};

/// A way of running nodes. A runtime owns it, and sessions use it from many threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendInfo& info() const = 0;

  /// The same for users, with anything that is too slow to find out at every start.
  virtual BackendInfo full_info() const { return info(); }

  /// Why it does not want a node; nothing if it does.
  virtual std::optional<std::string> objection(const Node& node) const = 0;

  /// By default, leaves every node untouched. An Error fails the whole subgraph.
  virtual SubgraphAnswer optimize(const Subgraph& subgraph, const CompileContext& context) const;

  /// For an untouched node or one of its own PreCompiled nodes. An Error fails the node.
  virtual WorkloadPtr create_workload(const Node& node, const CompileContext& context) const = 0;

  /// Stands for the memory that its workloads compute in; see `DeviceMemory::device`. Null for the
  /// host's.
  virtual const void* device() const { return nullptr; }

  /// Whether its workloads copy their operands to that memory and back.
  virtual bool copies_operands() const { return false; }

  /// A manager of that memory. Each run that is in flight has one.
  virtual std::unique_ptr<MemoryManager> create_memory_manager(
      std::shared_ptr<Allocator> allocator) const;

  /// Whether a session's state can stay in that memory. Only then is it asked to `allocate` room.
  virtual bool keeps_state() const { return false; }
  virtual std::unique_ptr<ResidentMemory> allocate(const TensorType& type) const;

  /// Whether it has the kernels for caches with spare capacity; see runtime/feedback/caches.hpp.
  virtual bool grows_caches_in_place() const { return false; }
};

BackendInfo with_processor_name(BackendInfo info);

}  // namespace ulna
