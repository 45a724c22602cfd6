#pragma once

#include <list>
#include <mutex>

#include "runtime/context.hpp"

namespace ulna {

/// The contexts of a session: as many as it has had calls in flight at once, less those whose
/// memory no call has wanted for a while. It is safe from many threads.
class ContextPool {
 public:
  struct Member {
    Member(Engine& engine, State& state) : context(engine, state) {}

    Context context;
    Disuse disuse;
  };
  using Lent = std::list<Member>::iterator;

  ContextPool(Engine& engine, State& state) : engine_(engine), state_(state) {}

  /// The one that was used last, whose memory is the likeliest to be in the cache.
  Lent lend();
  void take_back(Lent member) noexcept;

  /// Gives back the working memory of those that are idle.
  void release();

  /// Of the working memory of all.
  size_t held_bytes();

 private:
  Engine& engine_;
  State& state_;
  std::mutex mutex_;
  /// The most recently used comes first.
  std::list<Member> idle_;
  std::list<Member> busy_;
};

}  // namespace ulna
