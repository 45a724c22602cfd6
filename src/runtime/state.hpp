#pragma once

#include <optional>
#include <vector>

#include "base/hash.hpp"
#include "lowering/segment.hpp"

namespace ulna {

/// A session's recurrent state. Each tensor has two buffers, so that a segment can read the old
/// value while it writes the new one.
class State {
 public:
  void reset(const std::vector<Constant>& initial_values);

  StateTypes types() const { return types_; }
  const void* data(int index) const { return current_[index].data(); }

  /// Of both buffers of every tensor.
  int64_t bytes() const;

  /// Where to write the next value. `commit` then makes it the current one.
  void* prepare(int index, const TensorType& type);
  void commit(int index);

  /// A plan holds only for the types that the state had when it was made.
  void add_types_to(Hash& key) const;

 private:
  std::vector<std::optional<TensorType>> types_;
  std::vector<Tensor> current_;
  std::vector<Tensor> next_;
};

}  // namespace ulna
