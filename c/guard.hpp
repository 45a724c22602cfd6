// What stands between a C caller and the C++ API: checks of arguments, and the one error wrapper.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <ulna/ulna.h>

namespace ulna::c {

/// Becomes ULNA_ERROR_INVALID_ARGUMENT, for which the C++ API has no need.
struct BadArgument : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

[[noreturn]] void refuse(const char* argument, const std::string& fault);

/// The exception that is being handled. If there is no memory for that, an error that says so.
UlnaError* current_error() noexcept;

/// Every function that can fail runs inside this.
template <class Action>
UlnaError* guarded(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <class T>
T* not_null(T* pointer, const char* argument) {
  if (pointer == nullptr) {
    refuse(argument, "is null");
  }
  return pointer;
}

/// `guarded`, for a function with a result. That is zero or null if the action fails.
template <class T, class Action>
UlnaError* give(T* result, const char* argument, const Action& action) noexcept {
  return guarded([&] {
    *not_null(result, argument) = T{};
    *result = action();
  });
}

template <class T>
std::span<const T> array_of(const T* items, size_t count, const char* argument) {
  return {count == 0 ? items : not_null(items, argument), count};
}

template <class T>
const T& item(const std::vector<T>& items, size_t index) {
  if (index >= items.size()) {
    refuse("index",
           "is " + std::to_string(index) + ", but the count is " + std::to_string(items.size()));
  }
  return items[index];
}

/// A C constant as the enumerator with the same number.
template <class Enum>
Enum enumerator(int32_t value, Enum last, const char* argument) {
  if (value < 0 || value > static_cast<int32_t>(last)) {
    refuse(argument, "is " + std::to_string(value) + ", which is none of its constants");
  }
  return static_cast<Enum>(value);
}

}  // namespace ulna::c
