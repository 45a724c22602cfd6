#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <typeindex>
#include <unordered_map>

#include "backends/common/prepared.hpp"
#include "base/slab.hpp"
#include "base/turns.hpp"
#include "ir/constant.hpp"

namespace ulna {

/// Weights in the form that kernels read, made once and shared by all plans of a session. An entry
/// lives as long as some plan uses it. It is safe from many threads, which wait only for an entry
/// that they want too.
class WeightCache {
 public:
  WeightCache() = default;
  /// See `Prepared`.
  WeightCache(const PreparedParts& saved, ThreadPool& threads) : prepared_(saved, threads) {}

  /// Another form of `source`. `make` is called only if none lives under the key, and the source's
  /// bytes are then released. T has a `byte_size()`.
  template <class T, class Make>
  std::shared_ptr<const T> get(const Hash& key, const Constant& source, const Make& make) {
    const auto make_shared = [&] {
      const auto made = std::make_shared<const T>(make());
      return SharedBytes{made, made->byte_size()};
    };
    return std::static_pointer_cast<const T>(
        find_or_make(key, {typeid(T), source.type()}, source, make_shared));
  }

  /// A constant's plain elements.
  std::shared_ptr<const void> elements(const Constant& constant);

  /// The same at any alignment, which spares a copy of those that lie in the model's file.
  std::shared_ptr<const void> bytes(const Constant& constant);

  /// The bulk of an entry that is being made: from a saved model, or else written by `fill`.
  std::shared_ptr<const void> packed(const Hash& key, size_t bytes,
                                     FunctionRef<void(std::byte*)> fill);

  /// Something that only reading weights can tell. It is kept for good, so that no later plan reads
  /// them for it.
  int finding(const Hash& key, FunctionRef<int()> find_out);

  /// See `Slab::expect`.
  void expect_packed(size_t bytes);
  bool has_packed() const { return has_packed_; }

  Prepared& prepared() { return prepared_; }

  /// Of the entries that live.
  size_t live_bytes() const { return *live_bytes_; }

  /// Of all entries ever made.
  size_t made_bytes() const { return made_bytes_; }

 private:
  /// Checked on each hit, so that even keys that collide cannot have a kernel read out of bounds.
  struct Description {
    std::type_index form;
    TensorType source;

    bool operator==(const Description& other) const = default;
  };

  struct Entry {
    std::weak_ptr<const void> object;
    Description description;
  };

  std::shared_ptr<const void> find(const Hash& key, const Description& wanted) const;
  std::shared_ptr<const void> find_or_make(const Hash& key, const Description& wanted,
                                           const Constant& source, FunctionRef<SharedBytes()> make);
  void insert(const Hash& key, const Entry& entry);
  std::shared_ptr<const void> take_or_fill(const Hash& key, size_t bytes,
                                           FunctionRef<void(std::byte*)> fill);

  Prepared prepared_;
  mutable std::mutex mutex_;
  std::unordered_map<Hash, Entry, Hash::Bucket> entries_;
  std::unordered_map<Hash, int, Hash::Bucket> findings_;
  Slab slab_;
  size_t sweep_at_ = 0;
  Turns making_;
  std::atomic<bool> has_packed_ = false;
  std::atomic<size_t> made_bytes_ = 0;
  /// Entries take themselves off it as they go, which may be after the cache has.
  std::shared_ptr<std::atomic<size_t>> live_bytes_ = std::make_shared<std::atomic<size_t>>();
};

}  // namespace ulna
