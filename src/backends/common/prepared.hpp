#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "base/prepared_part.hpp"
#include "base/thread_pool.hpp"

namespace ulna {

/// What backends take long to make, on its way from one `.ulna` file and into the next. A key need
/// cover only the device and what the part is made from: the release is added here. It is safe from
/// many threads.
class Prepared {
 public:
  /// With nothing saved.
  Prepared() = default;
  /// Both must outlive this. The threads share out the checking.
  Prepared(const PreparedParts& saved, ThreadPool& threads) : saved_(&saved), threads_(&threads) {}

  /// Whether the model's file has such a part, which may yet prove damaged.
  bool has(const Hash& key) const { return part_for(key) != nullptr; }

  /// Nothing if the model's file has no such part, or it is damaged. The file may come from anyone,
  /// so a part must be safe to use whatever it holds.
  std::optional<SharedBytes> find(const Hash& key) const;
  /// The same for code, which is found only if the application trusts the file.
  std::optional<SharedBytes> find_program(const Hash& key) const;
  /// Null unless there is an intact part of this size. If it has to be read, it goes into `room()`.
  std::shared_ptr<const void> find(const Hash& key, size_t bytes,
                                   FunctionRef<std::shared_ptr<void>()> room) const;

  /// Offers a part for saving, for as long as something else keeps it alive.
  void offer(const Hash& key, const std::shared_ptr<const SharedBytes>& part);

  /// Offers one for good. It is fetched only if it is saved.
  void offer(const Hash& key, std::function<std::string()> fetch);

  /// All that is on offer.
  PreparedParts collect() const;

 private:
  const PreparedPart* part_for(const Hash& key) const;

  const PreparedParts* saved_ = nullptr;
  ThreadPool* threads_ = nullptr;
  mutable std::mutex mutex_;
  std::unordered_map<Hash, std::weak_ptr<const SharedBytes>, Hash::Bucket> held_;
  size_t sweep_at_ = 0;
  std::unordered_map<Hash, std::function<std::string()>, Hash::Bucket> fetched_;
};

}  // namespace ulna
