#pragma once

#include <fmt/core.h>

#include <string>
#include <type_traits>

#include <ulna/error.hpp>

namespace ulna {
namespace detail {

/// Anything with a `to_string` (shapes, types, enums) can be a format argument.
template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (requires { to_string(value); }) {
    return std::string(to_string(value));
  } else {
    return (value);
  }
}

template <class... Args>
using FormatString = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

std::string format_text(fmt::string_view pattern, fmt::format_args args);

/// Gives temporaries a name, without which fmt 10 and later refuse them.
template <class Pattern, class... Args>
std::string format_named(Pattern pattern, const Args&... args) {
#if FMT_VERSION >= 100000
  return format_text(pattern.get(), fmt::make_format_args(args...));
#else
  return format_text(pattern, fmt::make_format_args(args...));
#endif
}

struct Formatter {
  template <class... Args>
  std::string operator()(FormatString<Args...> pattern, const Args&... args) const {
    return format_named(pattern, printable(args)...);
  }
};

}  // namespace detail

/// fmt::format, with its weight kept out of the headers. It is an object so that a call with a
/// std::string does not find std::format too.
inline constexpr detail::Formatter format;

/// "a, b, c"
template <class Range>
std::string join(const Range& items) {
  std::string text;
  const char* separator = "";
  for (const auto& item : items) {
    text += format("{}{}", separator, item);
    separator = ", ";
  }
  return text;
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind,
                                                 detail::FormatString<Args...> pattern,
                                                 const Args&... args) {
  throw Error(kind, ulna::format(pattern, args...));
}

/// Refuses something valid that Ulna lacks. Say what was found and what would be accepted.
template <class... Args>
[[noreturn]] void unsupported(detail::FormatString<Args...> pattern, const Args&... args) {
  fail(ErrorKind::unsupported, pattern, args...);
}

/// Refuses a model that breaks a rule. The message is formatted only then.
template <class... Args>
void require(bool holds, detail::FormatString<Args...> pattern, const Args&... args) {
  if (!holds) {
    fail(ErrorKind::invalid_model, pattern, args...);
  }
}

}  // namespace ulna
