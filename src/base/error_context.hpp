#pragma once

#include <cstddef>
#include <exception>
#include <string_view>

#include "platform/threads.hpp"

namespace ulna {

/// Throws the current exception again as an Error, with "context: " before its message unless the
/// context is empty. It throws an Error even if there is no memory left to make one.
[[noreturn]] void rethrow_with_context(std::string_view context);

/// Likewise an Error, for an allocation that the system has refused.
[[noreturn]] void out_of_memory(size_t bytes);

/// Guards the public API, so that its errors name the model and are all of one type.
template <class Action>
auto with_context(std::string_view context, const Action& action) {
  prepare_to_throw();
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_with_context(context);
  }
}

/// The same where no model is at fault.
template <class Action>
auto with_one_error_type(const Action& action) {
  return with_context({}, action);
}

}  // namespace ulna
