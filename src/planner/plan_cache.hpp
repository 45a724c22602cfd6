#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "lowering/segment.hpp"
#include "planner/plan.hpp"

// Which plans are kept. Traffic whose shapes never repeat should not fill the cache, and a burst of
// it should not push out the shapes that do. So, as in Johnson and Shasha's 2Q, there are two
// lists, from each of which the least recently used goes first:
//
//   a new stage --> on trial, a short list --used again--> proven, the rest of the room
//                      |                                     ^
//                      +--dropped, but its key remembered----+ if it is ever made again
//
// A stage for which many weights were packed is proven at once, since they would go with it. A
// small one that follows from a count never is: the next count will differ, and making it again
// takes microseconds.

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
  /// Whether one of those answers was a number, and not just the choice of a branch.
  bool follows_count;
};

using StagePtr = std::shared_ptr<const Stage>;

/// It is safe from many threads, and must outlive the stages that it gives out.
class PlanCache {
 public:
  /// The budget is for plans and the largest arena together.
  PlanCache(size_t capacity, std::optional<size_t> memory_budget, const Limits& limits);

  /// Null if there is none.
  StagePtr find(const Hash& key);

  struct Sizes {
    /// What the stage holds itself.
    size_t own;
    /// Of the weights that were made for it.
    size_t new_weights;
    size_t all_weights;
  };
  /// Keeps a stage. To make room, old ones go that nothing else holds.
  StagePtr add(Stage stage, const Sizes& sizes);

  /// Returns whether there was anything to let go.
  bool clear();

  /// Of all stages that live, here or in a run, without their weights.
  int64_t live_bytes() const { return live_bytes_; }

 private:
  struct Queue;
  struct Entry {
    StagePtr stage;
    size_t charge;
    Queue* queue;
  };
  using Entries = std::list<Entry>;
  struct Queue {
    /// The most recently used comes first.
    Entries entries;
    size_t charged = 0;
  };

  static void move_to_front(Entries::iterator entry, Queue& queue);
  bool was_dropped(const Stage& stage) const;
  void evict(Queue& queue, size_t room, Entries& evicted);

  size_t capacity_;
  std::optional<size_t> memory_budget_;
  std::atomic<int64_t> live_bytes_ = 0;

  std::mutex mutex_;
  Queue on_trial_;
  Queue proven_;
  std::unordered_map<Hash, Entries::iterator, Hash::Bucket> by_key_;
  /// A word of each of the keys that were dropped last.
  std::deque<size_t> dropped_keys_;
};

}  // namespace ulna
