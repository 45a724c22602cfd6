#pragma once

#include <exception>
#include <string_view>

namespace ulna {

/// Throws the current exception again as an Error, with "context: " before its message.
[[noreturn]] void rethrow_with_context(std::string_view context);

/// Guards the public API, so that its errors name the model and are all of one type.
template <class Action>
auto with_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_with_context(context);
  }
}

}  // namespace ulna
