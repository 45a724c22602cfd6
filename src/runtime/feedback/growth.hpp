#pragma once

#include "runtime/feedback/steady.hpp"

namespace ulna {

/// How the types of one run differ from those of the run before it, where each size, and each
/// number that lowering is told, has either stayed or grown by as many rows as the caches have.
class Growth {
 public:
  /// Nothing unless that is so. Both must outlive it.
  static std::optional<Growth> between(const RunTypes& before, const RunTypes& now);

  /// Of the first cache, now.
  int64_t length() const { return now_->states[state_]->shape[axis_]; }

  /// The range of lengths that this one is in: those that one capacity serves.
  Ends<int64_t> range() const;

  /// The types when the first cache has this length.
  RunTypes at(int64_t length) const;

 private:
  Growth(const RunTypes& before, const RunTypes& now, size_t state, int axis)
      : before_(&before), now_(&now), state_(state), axis_(axis) {}

  int64_t step() const { return length() - before_->states[state_]->shape[axis_]; }

  const RunTypes* before_;
  const RunTypes* now_;
  size_t state_;
  int axis_;
};

Hash key_of(const RunTypes& types);

}  // namespace ulna
