#include "base/journal.hpp"

#include <algorithm>

namespace ulna {

void Journal::save(std::span<std::byte> bytes) {
  const size_t before = contents_.size();
  contents_.insert(contents_.end(), bytes.begin(), bytes.end());
  try {
    places_.push_back(bytes);
  } catch (...) {
    contents_.resize(before);
    throw;
  }
}

void Journal::undo() noexcept {
  // Backwards, since a place may have been written twice.
  const std::byte* end = contents_.data() + contents_.size();
  for (auto place = places_.rbegin(); place != places_.rend(); ++place) {
    end -= place->size();
    std::copy_n(end, place->size(), place->begin());
  }
  forget();
}

void Journal::forget() noexcept {
  // More than a token overwrites. A prompt's worth is not kept for the next run.
  constexpr size_t most_kept_bytes = 1 << 20;
  if (contents_.capacity() > most_kept_bytes) {
    *this = {};
  }
  places_.clear();
  contents_.clear();
}

}  // namespace ulna
