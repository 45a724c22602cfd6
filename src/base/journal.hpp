#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ulna {

/// What a run has overwritten of a session's state, so that a run that fails can put it back.
class Journal {
 public:
  /// To be called before the bytes change.
  void save(std::span<std::byte> bytes);

  /// Both empty it.
  void undo() noexcept;
  void forget() noexcept;

 private:
  std::vector<std::span<std::byte>> places_;
  std::vector<std::byte> contents_;
};

}  // namespace ulna
