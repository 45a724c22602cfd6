#include "planner/plan_cache.hpp"

#include <algorithm>
#include <utility>

#include "base/meter.hpp"

namespace ulna {
namespace {

/// Room for a few hundred plans of a typical model.
constexpr int64_t largest_cache_bytes = 32 << 20;

/// Under a low `total_bytes`, the cache takes one part in this many, and leaves the rest to runs.
constexpr int64_t cache_parts_of_limit = 4;

/// The first plan's weights are shared by all later ones, so no plan is charged so much for new
/// weights that fewer than this would fit.
constexpr size_t fewest_cached_plans = 8;

}  // namespace

size_t estimate_stage_bytes(const Stage& stage, const Graph& graph) {
  constexpr size_t per_stage = 2048;
  constexpr size_t per_snapshot_value = 64;
  // A step on a device holds a kernel of the driver's for about every second node.
  const size_t steps = stage.plan.device_arenas().empty() ? stage.plan.step_count()
                                                          : 2 * stage.plan.placements().size();
  return per_stage + bytes_per_step * steps +
         (stage.links.snapshot ? per_snapshot_value * graph.value_count() : 0);
}

PlanCache::PlanCache(const Limits& limits)
    : capacity_(std::clamp(limits.total_bytes / cache_parts_of_limit, Meter::grace_bytes,
                           largest_cache_bytes)) {}

StagePtr PlanCache::find(const Hash& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    return nullptr;
  }
  recent_.splice(recent_.begin(), recent_, found->second);
  return found->second->stage;
}

StagePtr PlanCache::add(Stage stage, size_t bytes, size_t new_weight_bytes) {
  const auto discard = [this, bytes](const Stage* unused) {
    // It may go in any call, whose meter has not seen it come.
    const Meter::Pause pause;
    delete unused;
    live_bytes_ -= static_cast<int64_t>(bytes);
  };
  auto owned = std::make_unique<const Stage>(std::move(stage));
  live_bytes_ += static_cast<int64_t>(bytes);
  StagePtr kept(owned.release(), discard);

  // What can run out of memory comes first, and leaves the cache as it was.
  std::list<Entry> added{
      {kept, bytes + std::min(new_weight_bytes, capacity_ / fewest_cached_plans)}};
  const std::lock_guard lock(mutex_);
  by_key_[kept->key] = added.begin();
  charged_ += added.front().charge;
  recent_.splice(recent_.begin(), added);
  while (charged_ > capacity_ && recent_.size() > 1) {
    charged_ -= recent_.back().charge;
    by_key_.erase(recent_.back().stage->key);
    recent_.pop_back();
  }
  return kept;
}

bool PlanCache::clear() {
  const std::lock_guard lock(mutex_);
  by_key_.clear();
  charged_ = 0;
  return !std::exchange(recent_, {}).empty();
}

}  // namespace ulna
