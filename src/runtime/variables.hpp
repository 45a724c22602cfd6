#pragma once

#include <atomic>
#include <unordered_map>
#include <vector>

#include "base/turns.hpp"
#include "runtime/state.hpp"

namespace ulna {

/// The variables that the sessions of a model's signatures share. Each session numbers its states
/// in its own way, so the buffers are kept here by key. A session has them for the length of its
/// turn, and no element is ever copied.
class Variables {
 public:
  /// For each of a session's states, from the first, where its buffers lie between its turns.
  using Places = std::vector<State::Buffers*>;

  /// For as long as it lives, a session's state has the buffers, and other calls wait.
  class Turn {
   public:
    Turn(Variables& variables, const Places& places, State& state);
    ~Turn() { exchange(); }

   private:
    void exchange();

    Turns::Turn turn_;
    Variables& variables_;
    const Places& places_;
    State& state_;
  };

  /// Takes a state's buffers over and fills `places`, unless that has been done. A variable that
  /// already has a value here keeps it.
  void adopt(const Program& program, Places& places, State& state);

  /// Of the buffers that are not lent. Any thread may ask.
  int64_t bytes() const { return bytes_; }

 private:
  Turns turns_;
  std::unordered_map<Hash, State::Buffers, Hash::Bucket> buffers_;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace ulna
