#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/allocation.hpp"

namespace ulna {

/// A counter that threads can wait on.
class alignas(default_alignment) Signal {
 public:
  uint32_t value() const { return value_.load(); }

  void add(uint32_t amount);

  /// Waits briefly without giving up the core. Returns whether the value has changed.
  bool spin_while(uint32_t old) const;

  void sleep_while(uint32_t old);

  /// May end early.
  void sleep_while(uint32_t old, std::chrono::milliseconds at_most);

 private:
  std::atomic<uint32_t> value_ = 0;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace ulna
