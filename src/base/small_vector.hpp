#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace ulna {

/// A vector that holds its first few items in itself. A graph has several short lists for each
/// node, and taking those from the heap would be a third of the time to plan.
template <class T, uint32_t Inline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): that would zero the room.
  explicit SmallVector(size_t count, T item = {}) { resize(count, item); }
  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    insert(end(), first, last);
  }
  SmallVector(std::initializer_list<T> items) { copy(items.begin(), items.size()); }
  SmallVector(const SmallVector& other) { copy(other.items_, other.size_); }
  SmallVector(SmallVector&& other) noexcept { steal(other); }
  ~SmallVector() { free(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      copy(other.items_, other.size_);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      free();
      steal(other);
    }
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  const T* begin() const { return items_; }
  T* end() { return items_ + size_; }
  const T* end() const { return items_ + size_; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  T& back() { return end()[-1]; }
  const T& back() const { return end()[-1]; }

  bool operator==(const SmallVector& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  void reserve(size_t count) {
    if (count > capacity_) {
      grow(count);
    }
  }
  void resize(size_t count, T item = {}) {
    reserve(count);
    std::fill(items_ + std::min<size_t>(size_, count), items_ + count, item);
    size_ = count;
  }
  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T item) {
    reserve(size() + 1);
    items_[size_++] = item;
  }

  /// The new items may not lie in this vector.
  template <std::forward_iterator Iterator>
  void insert(const T* place, Iterator first, Iterator last) {
    const size_t before = place - items_;
    const size_t count = std::distance(first, last);
    reserve(size_ + count);
    std::memmove(items_ + before + count, items_ + before, (size_ - before) * sizeof(T));
    std::copy(first, last, items_ + before);
    size_ += count;
  }
  void insert(const T* place, std::initializer_list<T> items) {
    insert(place, items.begin(), items.end());
  }
  void insert(const T* place, T item) { insert(place, {item}); }

 private:
  T* room() { return reinterpret_cast<T*>(room_); }

  /// For so few items a loop is quicker than the memmove of std::copy.
  static T* place(const T* items, size_t count, T* target) {
    for (size_t i = 0; i < count; ++i) {
      target[i] = items[i];
    }
    return target;
  }

  void free() {
    if (capacity_ > Inline) {
      std::allocator<T>().deallocate(items_, capacity_);
    }
  }

  void copy(const T* items, size_t count) {
    reserve(count);
    place(items, count, items_);
    size_ = count;
  }

  void steal(SmallVector& other) {
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, Inline);
    items_ = std::exchange(other.items_, other.room());
    if (capacity_ == Inline) {
      items_ = place(items_, size_, room());
    }
  }

  [[gnu::noinline]] void grow(size_t count) {
    if (count > INT32_MAX) {
      throw std::length_error("a list is too long");
    }
    const size_t capacity = std::max(count, 2 * size());
    T* larger = std::allocator<T>().allocate(capacity);
    place(items_, size_, larger);
    free();
    items_ = larger;
    capacity_ = capacity;
  }

  T* items_ = room();
  uint32_t size_ = 0;
  uint32_t capacity_ = Inline;
  alignas(T) std::byte room_[Inline * sizeof(T)];  // NOLINT(bugprone-sizeof-expression)
};

}  // namespace ulna
