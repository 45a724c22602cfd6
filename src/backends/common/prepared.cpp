#include "backends/common/prepared.hpp"

#include <atomic>

#include "base/arithmetic.hpp"
#include "base/checksum.hpp"

namespace ulna {
namespace {

/// Any change to the library may change what a part means; see fingerprint.cmake.
constexpr std::string_view source_fingerprint =
#include "fingerprint.inc"
    ;

Hash key_in_file(Hash key) { return key.add(source_fingerprint); }

/// Reads the part into `bytes` unless it lies there already, and checks it.
bool read_and_check(const PreparedPart& part, const SharedBytes& bytes, ThreadPool& threads) {
  // A task's bytes are checked while the read has them in the cache.
  constexpr size_t task_bytes = 16 * checksum_chunk;
  std::atomic<bool> intact = true;
  threads.run(ceil_div(bytes.size, task_bytes), [&](int64_t task, int) {
    const size_t begin = task * task_bytes;
    const size_t size = std::min(task_bytes, bytes.size - begin);
    try {
      if (part.bytes.file() != nullptr) {
        part.bytes.slice(begin, size).read_into(const_cast<std::byte*>(bytes.begin() + begin));
      } else {
        load_mapped_pages(bytes.slice(begin, size));
      }
    } catch (const std::exception&) {
      intact = false;
    }
    for (size_t offset = begin; offset < begin + size && intact; offset += checksum_chunk) {
      if (!chunk_is_intact(bytes.text(), part.checksums.text(), offset / checksum_chunk)) {
        intact = false;
      }
    }
  });
  return intact;
}

}  // namespace

const PreparedPart* Prepared::part_for(const Hash& key) const {
  if (saved_ == nullptr || saved_->empty()) {
    return nullptr;
  }
  const auto found = saved_->find(key_in_file(key));
  return found != saved_->end() ? &found->second : nullptr;
}

std::shared_ptr<const void> Prepared::find(const Hash& key, size_t bytes,
                                           FunctionRef<std::shared_ptr<void>()> room) const {
  const PreparedPart* part = part_for(key);
  if (part == nullptr || part->bytes.size() != bytes) {
    return nullptr;
  }
  const SharedBytes contents =
      part->bytes.file() != nullptr ? SharedBytes{room(), bytes} : part->bytes.read();
  return read_and_check(*part, contents, *threads_) ? contents.data : nullptr;
}

std::optional<SharedBytes> Prepared::find(const Hash& key) const {
  // Far above any program or tuning result.
  constexpr size_t largest_part = size_t{64} << 20;
  const PreparedPart* part = part_for(key);
  const size_t size = part != nullptr ? std::min(part->bytes.size(), largest_part) : 0;
  const std::shared_ptr<const void> found = find(key, size, [&] { return allocate(size); });
  return found ? std::optional(SharedBytes{found, size}) : std::nullopt;
}

std::optional<SharedBytes> Prepared::find_program(const Hash& key) const {
  const PreparedPart* part = part_for(key);
  return part != nullptr && part->is_trusted ? find(key) : std::nullopt;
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
