#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "base/stable_list.hpp"

namespace ulna {

/// Items by their hashes, for tables that planning fills and throws away. Unlike an unordered_map
/// it takes no block of the heap for each item. Items keep their addresses.
template <class T>
class HashTable {
 public:
  /// Null if there is none.
  const T* find(const Hash& key) const {
    const Entry* entry = buckets_.empty() ? nullptr : buckets_[bucket_of(key)];
    return entry != nullptr ? &entry->item : nullptr;
  }

  /// Adds a default item if there is none.
  T& operator[](const Hash& key) {
    if (2 * entries_.size() >= buckets_.size()) {
      grow();
    }
    Entry*& entry = buckets_[bucket_of(key)];
    if (entry == nullptr) {
      entry = &entries_.emplace_back(Entry{key, T()});
    }
    return entry->item;
  }

 private:
  struct Entry {
    Hash key;
    T item;
  };

  /// The key's own, or else the empty one where it belongs.
  size_t bucket_of(const Hash& key) const {
    const size_t mask = buckets_.size() - 1;
    size_t bucket = Hash::Bucket()(key) & mask;
    while (buckets_[bucket] != nullptr && buckets_[bucket]->key != key) {
      bucket = (bucket + 1) & mask;
    }
    return bucket;
  }

  void grow() {
    constexpr size_t least_buckets = 64;
    const size_t count = std::max(least_buckets, 4 * buckets_.size());
    for (Entry* entry : std::exchange(buckets_, std::vector<Entry*>(count))) {
      if (entry != nullptr) {
        buckets_[bucket_of(entry->key)] = entry;
      }
    }
  }

  StableList<Entry> entries_;
  /// A power of two of them, at most half of which are used.
  std::vector<Entry*> buckets_;
};

}  // namespace ulna
