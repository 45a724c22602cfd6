#pragma once

#include <armnn/Exceptions.hpp>

#include "support/text.hpp"

namespace ulna::compat {

using support::format;

template <class Exception, class... Args>
[[noreturn]] void raise(fmt::format_string<const Args&...> pattern, const Args&... args) {
  throw Exception(support::format(pattern, args...));
}

[[noreturn]] inline void not_covered(std::string_view what) {
  raise<armnn::UnimplementedException>("{} is not covered by Ulna; see docs/from-arm-nn.md", what);
}

/// Calls the function, and throws an Error of Ulna's as the exception that Arm NN has for it.
/// `BadModel` is the one for a model that is damaged or cannot run.
template <class BadModel, class Function>
auto translating_errors(const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    switch (error.kind()) {
      case ErrorKind::file:
        throw armnn::FileNotFoundException(error.what());
      case ErrorKind::invalid_model:
      case ErrorKind::unsupported:
        throw BadModel(error.what());
      case ErrorKind::invalid_input:
      case ErrorKind::invalid_option:
        throw armnn::InvalidArgumentException(error.what());
      default:
        throw armnn::RuntimeException(error.what());
    }
  }
}

}  // namespace ulna::compat
