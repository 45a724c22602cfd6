#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "lowering/segment.hpp"
#include "planner/plan.hpp"

namespace ulna {

/// A segment, planned.
struct Stage {
  /// Covers the routine, its argument types, and every answer on the way here.
  Hash key;
  SegmentLinks links;
  Plan plan;
  /// Of one run, in the units of `Limits`.
  double work;
  int64_t result_bytes;
};

using StagePtr = std::shared_ptr<const Stage>;

/// What a step of a plan holds with its workload, roughly.
constexpr size_t bytes_per_step = 1024;

/// What a stage that was made from this graph holds besides weights, roughly. It includes the small
/// blocks that no meter sees, but not the constants in a snapshot.
size_t estimate_stage_bytes(const Stage& stage, const Graph& graph);

/// Keeps the stages that were used most recently. It is safe from many threads, and must outlive
/// the stages that it gives out.
class PlanCache {
 public:
  explicit PlanCache(const Limits& limits);

  /// Null if there is none.
  StagePtr find(const Hash& key);

  /// Keeps a stage that holds this many bytes, and for which this many more of weights were made.
  /// Old ones go to make room.
  StagePtr add(Stage stage, size_t bytes, size_t new_weight_bytes);

  /// Returns whether there was anything to let go.
  bool clear();

  /// Of all stages that live, here or in a run, without their weights.
  int64_t live_bytes() const { return live_bytes_; }

 private:
  struct Entry {
    StagePtr stage;
    size_t charge;
  };

  size_t capacity_;
  std::atomic<int64_t> live_bytes_ = 0;
  std::mutex mutex_;
  /// The most recently used comes first.
  std::list<Entry> recent_;
  std::unordered_map<Hash, std::list<Entry>::iterator, Hash::Bucket> by_key_;
  size_t charged_ = 0;
};

}  // namespace ulna
