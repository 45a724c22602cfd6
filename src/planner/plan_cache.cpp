#include "planner/plan_cache.hpp"

#include <algorithm>
#include <utility>

#include "base/meter.hpp"

namespace ulna {
namespace {

/// Under a low `total_bytes`, the cache takes one part in this many, and leaves the rest to runs.
constexpr int64_t cache_parts_of_limit = 4;

/// The first plan's weights are shared by all later ones, so no plan is charged so much for new
/// weights that fewer than this would fit.
constexpr size_t fewest_cached_plans = 8;

/// Stages on trial get this part of the cache, or room that is small beside the weights.
constexpr size_t trial_parts_of_cache = 16;
constexpr size_t trial_parts_of_weights = 8;

/// Packing this much takes about as long as making a plan.
constexpr size_t costly_weight_bytes = 256 << 10;

/// A stage with fewer steps is made in about 0.1 ms.
constexpr size_t steps_worth_keeping = 64;

/// More than the cache has room for plans of any but the smallest models.
constexpr size_t remembered_keys = 4096;

bool can_be_proven(const Stage& stage) {
  return !stage.follows_count || stage.plan.step_count() >= steps_worth_keeping ||
         !stage.plan.device_arenas().empty();
}

size_t less_or_zero(size_t whole, size_t part) { return whole - std::min(whole, part); }

}  // namespace

PlanCache::PlanCache(size_t capacity, std::optional<size_t> memory_budget, const Limits& limits)
    : capacity_(std::min<size_t>(
          capacity, std::max(limits.total_bytes / cache_parts_of_limit, Meter::grace_bytes))),
      memory_budget_(memory_budget) {}

void PlanCache::move_to_front(Entries::iterator entry, Queue& queue) {
  entry->queue->charged -= entry->charge;
  queue.entries.splice(queue.entries.begin(), entry->queue->entries, entry);
  queue.charged += entry->charge;
  entry->queue = &queue;
}

StagePtr PlanCache::find(const Hash& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    return nullptr;
  }
  const Entries::iterator entry = found->second;
  move_to_front(entry,
                entry->queue == &proven_ || can_be_proven(*entry->stage) ? proven_ : on_trial_);
  return entry->stage;
}

bool PlanCache::was_dropped(const Stage& stage) const {
  return can_be_proven(stage) && std::find(dropped_keys_.begin(), dropped_keys_.end(),
                                           Hash::Bucket()(stage.key)) != dropped_keys_.end();
}

void PlanCache::evict(Queue& queue, size_t room, Entries& evicted) {
  // A detector's run holds a hundred stages. Later calls go on from where this one stops.
  constexpr size_t most_passed_over = 8;
  size_t patience = std::min(most_passed_over, queue.entries.size());
  while (patience > 0 && queue.charged > room) {
    const auto oldest = std::prev(queue.entries.end());
    if (oldest->stage.use_count() > 1) {
      // A run, or a session's record of its last one, would keep it in memory anyway.
      move_to_front(oldest, queue);
      --patience;
      continue;
    }
    const Hash& key = oldest->stage->key;
    if (can_be_proven(*oldest->stage)) {
      dropped_keys_.push_front(Hash::Bucket()(key));
      dropped_keys_.resize(std::min(dropped_keys_.size(), remembered_keys));
    }
    by_key_.erase(key);
    queue.charged -= oldest->charge;
    evicted.splice(evicted.end(), queue.entries, oldest);
  }
}

StagePtr PlanCache::add(Stage stage, const Sizes& sizes) {
  const auto discard = [this, bytes = sizes.own](const Stage* unused) {
    // It may go in any call, whose meter has not seen it come.
    const Meter::Pause pause;
    delete unused;
    live_bytes_ -= static_cast<int64_t>(bytes);
  };
  auto owned = std::make_unique<const Stage>(std::move(stage));
  live_bytes_ += static_cast<int64_t>(sizes.own);
  StagePtr kept(owned.release(), discard);

  // They are freed once the lock is, so that other runs do not wait for that.
  Entries evicted;
  const std::lock_guard lock(mutex_);
  if (memory_budget_) {
    capacity_ = std::min(capacity_, less_or_zero(*memory_budget_, kept->plan.whole_need().size));
  }
  Queue& queue =
      was_dropped(*kept) || sizes.new_weights >= costly_weight_bytes ? proven_ : on_trial_;

  // What can run out of memory comes first, and leaves the cache as it was.
  const size_t charge = sizes.own + std::min(sizes.new_weights, capacity_ / fewest_cached_plans);
  Entries added{{kept, charge, &queue}};
  by_key_[kept->key] = added.begin();
  queue.entries.splice(queue.entries.begin(), added);
  queue.charged += charge;

  const size_t trial_room = std::clamp(sizes.all_weights / trial_parts_of_weights,
                                       capacity_ / trial_parts_of_cache, capacity_);
  evict(on_trial_, trial_room, evicted);
  evict(proven_, less_or_zero(capacity_, on_trial_.charged), evicted);
  return kept;
}

bool PlanCache::clear() {
  const std::lock_guard lock(mutex_);
  on_trial_ = {};
  proven_ = {};
  return !std::exchange(by_key_, {}).empty();
}

}  // namespace ulna
