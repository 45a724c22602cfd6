#pragma once

#include <stdexcept>
#include <string>

#include <ulna/export.hpp>

namespace ulna {

enum class ErrorKind {
  file,            ///< A file could not be opened, read or written.
  invalid_model,   ///< The model is damaged, or breaks the rules of its format.
  unsupported,     ///< The model is valid, but needs something that Ulna lacks.
  invalid_input,   ///< A tensor has the wrong name, type, shape or contents.
  invalid_option,  ///< An option has a value that is not accepted.
  device,          ///< A backend or its device failed.
  limit,           ///< The work needs more memory or more iterations than is allowed.
  internal,        ///< A bug in Ulna.
};

/// The one exception that Ulna throws. `what()` names the cause.
class ULNA_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace ulna
