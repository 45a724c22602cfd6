#include "runtime/context_pool.hpp"

#include <set>

namespace ulna {

ContextPool::Lent ContextPool::lend() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.emplace_back(engine_, state_);
  }
  busy_.splice(busy_.begin(), idle_, idle_.begin());
  return busy_.begin();
}

void ContextPool::take_back(Lent member) noexcept {
  // Unmapping a large arena takes a while, so it happens once the lock is free.
  std::list<Member> disused;
  const std::lock_guard lock(mutex_);
  for (auto next = idle_.begin(); next != idle_.end();) {
    const auto other = next++;
    const WorkingMemory& memory = other->context.memory();
    if (memory.held_bytes() >= Disuse::least_bytes && !memory.is_kept() &&
        other->disuse.note_call()) {
      disused.splice(disused.end(), idle_, other);
    }
  }
  member->disuse.restart();
  idle_.splice(idle_.begin(), busy_, member);
}

void ContextPool::release() {
  const std::lock_guard lock(mutex_);
  for (Member& member : idle_) {
    member.context.release();
  }
}

size_t ContextPool::held_bytes() {
  const std::lock_guard lock(mutex_);
  std::set<const WorkingMemory*> counted;
  size_t bytes = 0;
  for (const std::list<Member>* members : {&idle_, &busy_}) {
    for (const Member& member : *members) {
      const WorkingMemory& memory = member.context.memory();
      bytes += counted.insert(&memory).second ? memory.held_bytes() : 0;
    }
  }
  return bytes;
}

}  // namespace ulna
