#include "backends/common/prepared.hpp"

#include <atomic>

#include "base/arithmetic.hpp"
#include "base/checksum.hpp"
#include "base/mapped_file.hpp"

namespace ulna {
namespace {

/// Any change to the library may change what a part means; see fingerprint.cmake.
constexpr std::string_view source_fingerprint =
#include "fingerprint.inc"
    ;

Hash key_in_file(Hash key) { return key.add(source_fingerprint); }

bool is_intact(const PreparedPart& part, ThreadPool& threads) {
  constexpr size_t task_bytes = 16 * checksum_chunk;
  std::atomic<bool> intact = true;
  threads.run(ceil_div(part.bytes.size, task_bytes), [&](int64_t task, int) {
    const size_t begin = task * task_bytes;
    const size_t end = std::min(begin + task_bytes, part.bytes.size);
    load_mapped_pages(part.bytes.slice(begin, end - begin));
    for (size_t chunk = begin / checksum_chunk; chunk * checksum_chunk < end; ++chunk) {
      if (!chunk_is_intact(part.bytes.text(), part.checksums.text(), chunk)) {
        intact = false;
      }
    }
  });
  return intact;
}

}  // namespace

std::optional<SharedBytes> Prepared::find(const Hash& key) const {
  if (saved_ == nullptr || saved_->empty()) {
    return std::nullopt;
  }
  const auto found = saved_->find(key_in_file(key));
  if (found == saved_->end() || !is_intact(found->second, *threads_)) {
    return std::nullopt;
  }
  return found->second.bytes;
}

void Prepared::offer(const Hash& key, const std::shared_ptr<const SharedBytes>& part) {
  const std::lock_guard lock(mutex_);
  if (held_.size() >= sweep_at_) {
    std::erase_if(held_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * held_.size() + 64;
  }
  held_[key] = part;
}

void Prepared::offer(const Hash& key, std::function<std::string()> fetch) {
  const std::lock_guard lock(mutex_);
  fetched_[key] = std::move(fetch);
}

PreparedParts Prepared::collect() const {
  const std::lock_guard lock(mutex_);
  PreparedParts parts;
  for (const auto& [key, weak] : held_) {
    if (const std::shared_ptr<const SharedBytes> part = weak.lock()) {
      parts[key_in_file(key)] = {*part};
    }
  }
  for (const auto& [key, fetch] : fetched_) {
    parts[key_in_file(key)] = {copy_bytes(fetch())};
  }
  return parts;
}

}  // namespace ulna
