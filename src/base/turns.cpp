#include "base/turns.hpp"

#include <algorithm>
#include <chrono>

#include "base/meter.hpp"

namespace ulna {

Turns::Turn::Turn(Turns& turns, const Hash& key) : turns_(turns), key_(key) {
  // A stop may come from a signal handler, which can take no lock and so can wake nobody.
  constexpr std::chrono::milliseconds between_looks(10);
  std::unique_lock lock(turns.mutex_);
  while (std::find(turns.taken_.begin(), turns.taken_.end(), key) != turns.taken_.end()) {
    Meter::checkpoint();
    turns.ended_.wait_for(lock, between_looks);
  }
  turns.taken_.push_back(key);
}

Turns::Turn::~Turn() {
  const std::lock_guard lock(turns_.mutex_);
  std::erase(turns_.taken_, key_);
  turns_.ended_.notify_all();
}

}  // namespace ulna
