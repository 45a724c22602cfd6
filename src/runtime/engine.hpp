#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "lowering/segment.hpp"
#include "planner/plan.hpp"
#include "runtime/devices.hpp"

namespace ulna {

/// A segment, planned.
struct Stage {
  /// Covers the routine, its argument types, and every answer on the way here.
  Hash key;
  SegmentLinks links;
  Plan plan;
  /// Of one run, in the units of `Limits`.
  double work;
};

using StagePtr = std::shared_ptr<const Stage>;

/// What a session shares with its clones: the model, its weights, and the plans made so far.
class Engine {
 public:
  Engine(std::shared_ptr<const Program> program, std::shared_ptr<Devices> devices,
         const SessionOptions& options);

  const std::shared_ptr<const Program>& program() const { return program_; }
  const SessionOptions& options() const { return options_; }
  ThreadPool& threads() const { return *threads_; }
  Devices& devices() const { return *devices_; }
  WeightCache& weights() { return weights_; }

  /// The stage under the key. If there is none, it is planned from what `lower` gives.
  StagePtr stage(const Hash& key, FunctionRef<Segment()> lower);

 private:
  struct Entry {
    StagePtr stage;
    size_t bytes;
  };

  StagePtr plan(const Hash& key, Segment segment);
  StagePtr find(const Hash& key);
  void remember(const Entry& entry);

  std::shared_ptr<const Program> program_;
  std::shared_ptr<Devices> devices_;
  SessionOptions options_;
  std::vector<const Backend*> backends_;
  std::shared_ptr<ThreadPool> threads_;
  WeightCache weights_;

  /// One thread plans at a time, so that no weight is packed twice. Others still run meanwhile.
  std::mutex planning_mutex_;
  std::mutex cache_mutex_;
  /// The most recently used comes first.
  std::list<Entry> recent_;
  std::unordered_map<Hash, std::list<Entry>::iterator, Hash::Bucket> by_key_;
  size_t cached_bytes_ = 0;
};

}  // namespace ulna
