#include "backends/common/weight_cache.hpp"

#include "base/meter.hpp"

namespace ulna {
namespace {

struct PlainElements {
  SharedBytes bytes;
  size_t byte_size() const { return bytes.size; }
};

}  // namespace

std::shared_ptr<const void> WeightCache::elements(const Constant& constant) {
  if (constant.is_small()) {
    return constant.bytes().data;
  }
  const auto entry = get<PlainElements>(constant.key(), constant,
                                        [&] { return PlainElements{constant.read().bytes}; });
  return {entry, entry->bytes.begin()};
}

std::shared_ptr<const void> WeightCache::bytes(const Constant& constant) {
  const auto entry = get<PlainElements>(Hash(constant.key()).add("unaligned"), constant,
                                        [&] { return PlainElements{constant.bytes()}; });
  return {entry, entry->bytes.begin()};
}

std::shared_ptr<const void> WeightCache::take_or_fill(const Hash& key, size_t bytes,
                                                      FunctionRef<void(std::byte*)> fill) {
  std::shared_ptr<void> block;
  const auto take_block = [&] {
    const std::lock_guard lock(mutex_);
    return block = block ? block : slab_.take(bytes);
  };
  if (std::shared_ptr<const void> saved = prepared_.find(key, bytes, take_block)) {
    return saved;
  }
  take_block();
  fill(static_cast<std::byte*>(block.get()));
  return block;
}

std::shared_ptr<const void> WeightCache::packed(const Hash& key, size_t bytes,
                                                FunctionRef<void(std::byte*)> fill) {
  // A count of its own tells when the entry has gone, while its slab or file lives on.
  const auto holder =
      std::make_shared<SharedBytes>(SharedBytes{take_or_fill(key, bytes, fill), bytes});
  prepared_.offer(key, holder);
  has_packed_ = true;
  return {holder, holder->begin()};
}

int WeightCache::finding(const Hash& key, FunctionRef<int()> find_out) {
  std::unique_lock lock(mutex_);
  if (const auto known = findings_.find(key); known != findings_.end()) {
    return known->second;
  }
  lock.unlock();
  const int found = find_out();
  lock.lock();
  return findings_[key] = found;
}

void WeightCache::expect_packed(size_t bytes) {
  const std::lock_guard lock(mutex_);
  slab_.expect(bytes);
}

std::shared_ptr<const void> WeightCache::find(const Hash& key, const Description& wanted) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.description == wanted
             ? found->second.object.lock()
             : nullptr;
}

std::shared_ptr<const void> WeightCache::find_or_make(const Hash& key, const Description& wanted,
                                                      const Constant& source,
                                                      FunctionRef<SharedBytes()> make) {
  if (std::shared_ptr<const void> found = find(key, wanted)) {
    return found;
  }
  const Turns::Turn turn(making_, key);
  if (std::shared_ptr<const void> found = find(key, wanted)) {
    return found;
  }
  Meter::checkpoint();
  const Meter::Handover handover;
  SharedBytes made = make();
  source.release_source();
  const size_t bytes = made.size;
  const void* object = made.data.get();
  *live_bytes_ += bytes;
  std::shared_ptr<const void> counted(
      object, [made = std::move(made), live_bytes = live_bytes_](const void*) mutable {
        *live_bytes -= made.size;
        made = {};
      });
  insert(key, {counted, wanted});
  made_bytes_ += bytes;
  handover.done(bytes);
  return counted;
}

void WeightCache::insert(const Hash& key, const Entry& entry) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& old) { return old.second.object.expired(); });
    sweep_at_ = 2 * entries_.size() + 64;
  }
  entries_.insert_or_assign(key, entry);
}

}  // namespace ulna
