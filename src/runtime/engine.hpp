#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/meter.hpp"
#include "planner/plan_cache.hpp"
#include "runtime/devices.hpp"

namespace ulna {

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

  /// The stage under the key. If there is none, it is planned from what `lower` gives, in the room
  /// that the call's meter has left.
  StagePtr stage(const Hash& key, Meter& call, FunctionRef<Segment()> lower);

  /// What the weights and plans count for against `total_bytes`.
  int64_t held_bytes() const;

  /// Makes room, by letting go of the plans that no run is using and of their weights. Returns
  /// whether there were any plans.
  bool forget_plans();

 private:
  StagePtr plan(const Hash& key, Segment segment, const Meter& planning);

  std::shared_ptr<const Program> program_;
  std::shared_ptr<Devices> devices_;
  SessionOptions options_;
  std::vector<const Backend*> backends_;
  std::shared_ptr<ThreadPool> threads_;
  WeightCache weights_;

  /// One thread plans at a time, so that no weight is packed twice. Others still run meanwhile.
  std::mutex planning_mutex_;
  PlanCache plans_;
  /// As they were when plans last came or went. Every run asks, and counting them is slow.
  std::atomic<size_t> weight_bytes_ = 0;
};

}  // namespace ulna
