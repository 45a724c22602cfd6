#pragma once

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "lowering/segment.hpp"
#include "runtime/state_buffer.hpp"

namespace ulna {

/// A session's recurrent state, and how far its random generators have come. Each tensor has two
/// buffers, so that a segment can read the old value while it writes the new one. They lie where
/// they were last used: in host memory, or on the device of a `keeper`.
class State {
 public:
  explicit State(const Program& program);

  /// Tensors have no values until this is first called.
  void reset();

  /// Unlike the rest, this is safe from many threads.
  int64_t next_key(int generator) { return keys_[generator]++; }

  StateTypes types() const { return types_; }

  /// The elements, dense, or with the spare capacity of a cache. They are moved if they lie
  /// otherwise.
  Destination data(int index, const Backend* keeper) {
    return laid_out(index, *types_[index], keeper);
  }
  Destination data(const SegmentLinks::Cache& cache, const Backend* keeper);
  /// Wherever and however they lie.
  Destination place(int index) const { return current_[index].place(); }
  Tensor copy(int index) const { return current_[index].copy(types_[index]->shape); }

  /// Sets a value ahead of a run. One of the other two must follow when the run has ended.
  void give(int index, const Tensor& value);
  void keep_given() noexcept;
  void take_back_given() noexcept;

  /// Of both buffers of every tensor. Any thread may ask.
  int64_t bytes() const { return bytes_; }

  /// Where to write the next value, unless it is written over the current one. `commit` then makes
  /// it the current one, and says how much of it is used.
  Destination prepare(int index, const TensorType& type, const Backend* keeper);
  void commit(int index, const TensorType& type, bool is_in_place);

  /// Whether a run is to try updating a device's tensors in place. Some do not after one that has
  /// tried in vain; see `WouldOverwrite`.
  bool tries_device_updates();
  void note_overwrite();

  /// All that there is of one tensor.
  struct Buffers {
    std::optional<TensorType> type;
    /// It may be larger than the type.
    StateBuffer current;
    StateBuffer next;

    int64_t bytes() const { return current.bytes() + next.bytes(); }
  };
  /// Swaps, and returns by how many bytes `other` has grown.
  int64_t exchange(int index, Buffers& other);

  /// A plan holds only for the types that the state had when it was made.
  void add_types_to(Hash& key) const;

 private:
  Destination laid_out(int index, const TensorType& room, const Backend* keeper);
  void replace(StateBuffer& buffer, StateBuffer other);

  const Program& program_;
  std::vector<std::atomic<int64_t>> keys_;
  std::atomic<int64_t> bytes_ = 0;
  std::vector<std::optional<TensorType>> types_;
  std::vector<StateBuffer> current_;
  std::vector<StateBuffer> next_;
  int copying_runs_left_ = 0;
  /// What `give` has replaced, by index.
  std::vector<std::pair<int, Buffers>> replaced_;
};

}  // namespace ulna
