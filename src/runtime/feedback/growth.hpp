#pragma once

#include "runtime/feedback/steady.hpp"

namespace ulna {

/// How the types of one run differ from those of the run before it, where each size, and each
/// number that lowering is told, has either stayed or grown by as many rows as the caches have.
class Growth {
 public:
  /// Nothing unless that is so. Both must outlive it.
  static std::optional<Growth> between(const RunTypes& before, const RunTypes& now);

  /// Of the first cache, now. If their sizes are fixed, it is the count of tokens that inputs give.
  int64_t length() const { return measure_.type.shape[measure_.axis]; }

  /// The range of lengths that this one is in: those that one capacity serves.
  Ends<int64_t> range() const;

  /// The types at another length.
  RunTypes at(int64_t length) const;

 private:
  /// What the length is read from.
  struct Measure {
    TensorType type;
    int axis;
    /// By how much it has grown.
    int64_t step;
  };
  static std::optional<Measure> find_measure(const RunTypes& before, const RunTypes& now);

  Growth(const RunTypes& before, const RunTypes& now, const Measure& measure)
      : before_(&before), now_(&now), measure_(measure) {}

  const RunTypes* before_;
  const RunTypes* now_;
  Measure measure_;
};

Hash key_of(const RunTypes& types);

}  // namespace ulna
