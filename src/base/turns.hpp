#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/hash.hpp"

namespace ulna {

/// A lock for each key. Unlike the wait for a mutex, the wait for a turn ends if the thread's call
/// is stopped; see `Meter::checkpoint`.
class Turns {
 public:
  /// Has the turn for as long as it lives.
  class Turn {
   public:
    explicit Turn(Turns& turns, const Hash& key = {});
    Turn(const Turn&) = delete;
    ~Turn();

   private:
    Turns& turns_;
    Hash key_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  /// One for each thread at most, so a list will do.
  std::vector<Hash> taken_;
};

}  // namespace ulna
