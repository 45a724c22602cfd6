#pragma once

#include "backends/common/backend.hpp"
#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

/// What a workload is compiled for.
struct Target {
  Isa isa;
  int threads;
  /// The cache that one core has to itself.
  int64_t cache_bytes;
  WeightCache& weights;
  /// That of float products. It is one that the instruction set has.
  Precision precision = Precision::fp32;

  /// `WeightCache::packed`, for a layout that is this target's own.
  ///
  /// The bytes may come from a file that anyone wrote, and only their count is sure. So they may
  /// hold only numbers to multiply and add: never an offset, a size, an index or a flag.
  std::shared_ptr<const void> packed(const Hash& key, size_t bytes,
                                     FunctionRef<void(std::byte*)> fill) const {
    return weights.packed(own(key), bytes, fill);
  }

  /// The same as an entry of the cache, which all that ask under that key share.
  std::shared_ptr<const void> shared_packed(const Hash& key, const Constant& source, size_t bytes,
                                            FunctionRef<void(std::byte*)> fill) const {
    struct Entry {
      std::shared_ptr<const void> data;
      size_t size;

      size_t byte_size() const { return size; }
    };
    const auto make = [&] { return Entry{packed(key, bytes, fill), bytes}; };
    const auto entry = weights.get<Entry>(key, source, make);
    return {entry, entry->data.get()};
  }

  /// Whether a saved model offers those.
  bool has_saved(const Hash& key) const { return weights.prepared().has(own(key)); }

  Hash own(Hash key) const { return key.add(to_string(isa)).add(static_cast<int>(precision)); }

  template <class Family>
  const Family& kernels() const {
    return cpu::kernels<Family>(isa);
  }
};

}  // namespace ulna::cpu
