#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/turns.hpp"
#include "memory/memory_manager.hpp"
#include "planner/plan.hpp"

namespace ulna {

using Allocators = std::map<std::string, std::shared_ptr<Allocator>>;

/// Tells when memory that calls have no use for should go back. Taking it again costs a small part
/// of the run that needs it, so the wait need not be long.
class Disuse {
 public:
  /// Less is not worth the page faults.
  static constexpr size_t least_bytes = 1 << 20;

  /// Notes one more call in a row that has not used it. Returns whether its time is up.
  bool note_call();

  void restart() { calls_ = 0; }

 private:
  int calls_ = 0;
  std::chrono::steady_clock::time_point since_;
};

/// An arena on the host, and one for each backend with memory of its own. They hold nothing from
/// one plan's run to the next, so several sessions can take turns at them. They grow to the largest
/// need, and go back when calls have needed under half of them for a while.
class WorkingMemory {
 public:
  /// The allocators must outlive this.
  WorkingMemory(const Allocators& allocators, bool is_shared);

  /// To be held from `acquire` until the plan has run.
  [[nodiscard]] std::optional<Turns::Turn> take_turn();

  /// Takes enough for a plan. Returns the host's arena, and lists the others.
  std::byte* acquire(const Plan& plan, std::vector<std::byte*>& device_arenas);

  /// Stops the arenas from shrinking, until `release`.
  void keep() { is_kept_ = true; }

  /// Says that what has been acquired since the last time was for a whole call. It needs no turn.
  void end_call() { has_call_ended_.store(true, std::memory_order_relaxed); }

  /// Waits for its turn.
  void release();

  /// Any thread may ask.
  size_t held_bytes() const { return held_bytes_; }
  bool is_kept() const { return is_kept_; }

 private:
  std::shared_ptr<Allocator> allocator_for(const std::string& backend) const;
  void shrink_if_disused();
  void give_back();

  const Allocators& allocators_;
  const bool is_shared_;
  Turns turns_;
  HostMemoryManager host_;
  std::map<const Backend*, std::unique_ptr<MemoryManager>> devices_;
  std::atomic<size_t> held_bytes_ = 0;

  std::atomic<bool> is_kept_ = false;
  std::atomic<bool> has_call_ended_ = false;
  /// The largest of the current call.
  size_t need_ = 0;
  Disuse disuse_;
};

}  // namespace ulna
