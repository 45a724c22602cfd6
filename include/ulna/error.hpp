#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <ulna/export.hpp>

namespace ulna {

enum class ErrorKind {
  file,            ///< A file could not be opened, read or written.
  invalid_model,   ///< The model is damaged, or breaks the rules of its format.
  unsupported,     ///< The model is valid, but needs something that Ulna lacks.
  invalid_input,   ///< A tensor has the wrong name, type, shape or contents.
  invalid_option,  ///< An option has a value that is not accepted.
  device,          ///< A backend or its device failed.
  limit,           ///< The model needs more memory or more work than is allowed.
  internal,        ///< A bug in Ulna.
  cancelled,       ///< The caller asked for the run to stop.
};

/// A layer that cannot run.
struct Blocker {
  std::string layer;
  std::string op;
  std::string reason;
};

/// The one exception that Ulna throws. `what()` names the cause.
class ULNA_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, std::span<const Blocker> blockers = {});
  Error(const Error& other) = default;
  Error& operator=(const Error& other) = default;

  ErrorKind kind() const noexcept { return kind_; }

  /// The layers that the message lists, if it is they that are at fault.
  std::span<const Blocker> blockers() const noexcept { return *blockers_; }

 private:
  ErrorKind kind_;
  /// Shared, so that copying cannot throw.
  std::shared_ptr<const std::vector<Blocker>> blockers_;
};

}  // namespace ulna
