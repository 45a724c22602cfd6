#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include <ulna/error.hpp>
#include <ulna/tensor.hpp>

namespace ulna::support {

std::string format_text(fmt::string_view pattern, fmt::format_args args);

struct Formatter {
  template <class... Args>
  std::string operator()(fmt::format_string<const Args&...> pattern, const Args&... args) const {
#if FMT_VERSION >= 100000
    return format_text(pattern.get(), fmt::make_format_args(args...));
#else
    return format_text(pattern, fmt::make_format_args(args...));
#endif
  }
};

/// fmt::format, compiled once. It is an object so that a call with a std::string does not find
/// std::format too.
inline constexpr Formatter format;

/// Refuses something that the user gave.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(ErrorKind::invalid_input, support::format(pattern, args...));
}

/// These write a line: a result to stdout, or a remark to stderr. Text from a model or a file
/// cannot control the terminal.
void print(std::string_view line);
void print_row(std::string_view title, std::string_view text);
void note(std::string_view line);

std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);

/// A whole number in full, and any other to six digits.
std::string number_text(double value);

/// "[1, 2.5]", or a lone item without the brackets.
std::string list_text(const std::vector<std::string>& items);
std::string numbers_text(const std::vector<double>& numbers);

/// "6.0 MB"
std::string bytes_text(size_t bytes);

/// "300.8 M"
std::string count_text(int64_t count);

/// "[batch, ?, 3]", or "[...]" if the model declares no rank.
std::string shape_text(const TensorInfo& info);

/// "float32[?, 1000]"
std::string type_text(const TensorInfo& info);
std::string type_text(DataType dtype, const Shape& shape);

}  // namespace ulna::support
