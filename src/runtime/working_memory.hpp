#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "memory/memory_manager.hpp"
#include "planner/plan.hpp"

namespace ulna {

using Allocators = std::map<std::string, std::shared_ptr<Allocator>>;

/// An arena on the host, and one for each backend with memory of its own. They hold nothing from
/// one plan's run to the next, so several sessions can take turns at them.
class WorkingMemory {
 public:
  /// The allocators must outlive this.
  explicit WorkingMemory(const Allocators& allocators);

  /// To be held from `acquire` until the plan has run.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn() { return std::unique_lock(mutex_); }

  /// Takes enough for a plan. Returns the host's arena, and lists the others.
  std::byte* acquire(const Plan& plan, std::vector<std::byte*>& device_arenas);

  /// Waits for its turn.
  void release();

 private:
  std::shared_ptr<Allocator> allocator_for(const std::string& backend) const;

  const Allocators& allocators_;
  std::mutex mutex_;
  HostMemoryManager host_;
  std::map<const Backend*, std::unique_ptr<MemoryManager>> devices_;
};

}  // namespace ulna
