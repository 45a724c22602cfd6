#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace ulna {

/// Items that keep their addresses as more are added. Unlike those of a deque, its blocks grow
/// with it, so a long list takes few allocations and is read in order.
template <class T>
class StableList {
 public:
  size_t size() const { return size_; }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (blocks_.empty() || blocks_.back().size() == blocks_.back().capacity()) {
      std::vector<T> block;
      block.reserve(std::clamp(size_, least_block_items, most_block_items));
      blocks_.push_back(std::move(block));
    }
    T& item = blocks_.back().emplace_back(std::forward<Arguments>(arguments)...);
    ++size_;
    return item;
  }

 private:
  static constexpr size_t least_block_items = 16;
  /// The heap would map larger blocks afresh each time.
  static constexpr size_t most_block_items = (64 << 10) / sizeof(T);

  std::vector<std::vector<T>> blocks_;
  size_t size_ = 0;
};

}  // namespace ulna
