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

  /// Nothing if the model's file has no such part, or it is damaged.
  std::optional<SharedBytes> find(const Hash& key) const;

  /// Offers a part for saving, for as long as something else keeps it alive.
  void offer(const Hash& key, const std::shared_ptr<const SharedBytes>& part);

  /// Offers one for good. It is fetched only if it is saved.
  void offer(const Hash& key, std::function<std::string()> fetch);

  /// All that is on offer.
  PreparedParts collect() const;

 private:
  const PreparedParts* saved_ = nullptr;
  ThreadPool* threads_ = nullptr;
  mutable std::mutex mutex_;
  std::unordered_map<Hash, std::weak_ptr<const SharedBytes>, Hash::Bucket> held_;
  size_t sweep_at_ = 0;
  std::unordered_map<Hash, std::function<std::string()>, Hash::Bucket> fetched_;
};

}  // namespace ulna
