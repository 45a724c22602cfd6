#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <stop_token>

#include <ulna/limits.hpp>

// How `total_bytes` is enforced. Shapes tell a plan's weights, arena and results in advance (see
// planner/demand.hpp), but not what a loop gathers, nor the temporaries of every reader, pass,
// plain evaluation and packing routine. So memory is also counted where it is taken:
//
//   reading, loading, running          each opens a Meter on its thread
//     any std::vector, any Tensor      operator new (metered_new.cpp) and `allocate` ask the meter
//     past the limit                   OverLimit is thrown before the memory is taken, and
//                                      `with_context` makes an Error of it
//
// New code is therefore covered without doing anything, unless it allocates on another thread.
// Small blocks are counted but never refused, so code that gathers a great many of them, or may
// take long, calls `checkpoint` as it goes. That is also where a stop reaches planning.

namespace ulna {

/// A bad_alloc, since it comes out of operator new.
struct OverLimit : std::bad_alloc {
  OverLimit(int64_t bytes, int64_t limit) : bytes(bytes), limit(limit) {}

  int64_t bytes;
  int64_t limit;
};

/// Counts what the thread that made it takes and gives back, for as long as it lives.
class Meter {
 public:
  /// This much is allowed beyond the limit, so that a low one is not spent on graphs and plans.
  static constexpr int64_t grace_bytes = 1 << 20;

  /// The limits and the token, if there is one, must outlive it.
  explicit Meter(const Limits& limits, const std::stop_token* stop = nullptr);

  /// Measures a part of the outer meter's call. It has its own `held`, and leaves the outer one's
  /// bytes as they were.
  Meter(Meter& outer, int64_t held);

  Meter(const Meter&) = delete;
  ~Meter();

  /// Sets the bytes that outlive the call, such as weights. They count with those that it takes.
  void set_held(int64_t bytes) { held_ = bytes; }

  /// Counts memory that no allocation on this thread tells of. Nothing is checked.
  void add(int64_t bytes) { taken_ += bytes; }

  int64_t taken() const { return taken_; }
  /// The sizes that `Handover`s were told.
  size_t handed_over() const { return handed_over_; }
  bool has_refused() const { return has_refused_; }
  bool has_room(int64_t bytes) const {
    return held_ + taken_ + bytes - grace_bytes <= limits_.total_bytes;
  }

  /// Throws OverLimit if there is no room for this many more.
  void check_room(size_t bytes);

  // These go to this thread's meter, and do nothing if it has none.

  /// Throws OverLimit, and then counts nothing.
  static void take(size_t bytes);
  /// Checks nothing. What is given back is negative.
  static void count(int64_t bytes) noexcept;
  static void give_back(size_t bytes) noexcept { count(-static_cast<int64_t>(bytes)); }

  /// Throws OverLimit if the call is past the limit, and an Error if it has been stopped.
  static void checkpoint();

  /// Counts steps spent on planning or on constants, and refuses them if the call has spent too
  /// many already. A run may plan any number of times, so `folding_work` alone does not bound that.
  static void count_planning(double work);

  /// While it lives, this thread has no meter: for memory that is counted in another way, or is the
  /// application's.
  class Pause {
   public:
    Pause() noexcept;
    Pause(const Pause&) = delete;
    ~Pause();

   private:
    Meter* paused_;
  };

  /// What this thread takes while it lives goes to a cache that calls share. It then counts as
  /// held, and not as taken.
  class Handover {
   public:
    Handover() noexcept;
    Handover(const Handover&) = delete;
    ~Handover();

    /// Tells the size of what the cache has gained, which may have been in memory already.
    void done(size_t bytes) const noexcept;

   private:
    Meter* meter_;
    int64_t taken_before_;
  };

 private:
  const Limits& limits_;
  const std::stop_token* stop_;
  Meter* previous_;
  /// The meter of the whole call, which counts the planning.
  Meter* whole_ = this;
  int64_t held_ = 0;
  int64_t taken_ = 0;
  size_t handed_over_ = 0;
  double planning_work_ = 0;
  bool has_refused_ = false;
};

/// Throws an Error of the kind `cancelled` if a stop has been requested.
void check_not_stopped(const std::stop_token& stop);

}  // namespace ulna
