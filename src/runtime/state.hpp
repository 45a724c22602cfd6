#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "base/hash.hpp"
#include "lowering/segment.hpp"

namespace ulna {

/// A session's recurrent state, and how far its random generators have come. Each tensor has two
/// buffers, so that a segment can read the old value while it writes the new one.
class State {
 public:
  explicit State(const Program& program);

  /// Tensors have no values until this is first called.
  void reset();

  /// Unlike the rest, this is safe from many threads.
  int64_t next_key(int generator) { return keys_[generator]++; }

  StateTypes types() const { return types_; }
  const void* data(int index) const { return current_[index].data(); }

  /// Of both buffers of every tensor. Any thread may ask.
  int64_t bytes() const { return bytes_; }

  /// Where to write the next value. `commit` then makes it the current one.
  void* prepare(int index, const TensorType& type);
  void commit(int index);

  /// All that there is of one tensor.
  struct Buffers {
    std::optional<TensorType> type;
    Tensor current;
    Tensor next;

    int64_t bytes() const;
  };
  /// Swaps, and returns by how many bytes `other` has grown.
  int64_t exchange(int index, Buffers& other);

  /// A plan holds only for the types that the state had when it was made.
  void add_types_to(Hash& key) const;

 private:
  const Program& program_;
  std::vector<std::atomic<int64_t>> keys_;
  std::atomic<int64_t> bytes_ = 0;
  std::vector<std::optional<TensorType>> types_;
  std::vector<Tensor> current_;
  std::vector<Tensor> next_;
};

}  // namespace ulna
