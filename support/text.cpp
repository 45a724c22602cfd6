#define FMT_HEADER_ONLY
#include "support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>

#include "support/json.hpp"
#include "support/progress.hpp"

namespace ulna::support {
namespace {

void write_line(std::FILE* stream, std::string_view line) {
  std::string text = to_valid_utf8(line);
  for (char& letter : text) {
    if (std::iscntrl(static_cast<unsigned char>(letter)) != 0 && letter != '\n') {
      letter = ' ';
    }
  }
  // U+0080 to U+009F are controls too.
  for (size_t at = text.find('\xc2'); at != text.npos; at = text.find('\xc2', at + 1)) {
    if (static_cast<unsigned char>(text[at + 1]) < 0xa0) {
      text.replace(at, 2, " ");
    }
  }
  hide_progress();
  std::fprintf(stream, "%s\n", text.c_str());
}

}  // namespace

std::string format_text(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

void print(std::string_view line) { write_line(stdout, line); }

void print_row(std::string_view title, std::string_view text) {
  print(support::format("{:<11} {}", title, text));
}

void note(std::string_view line) { write_line(stderr, "ulna: " + std::string(line)); }

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != text.npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == text.npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string number_text(double value) {
  if (value == std::trunc(value) && std::abs(value) < 1e15) {
    return support::format("{:.0f}", value);
  }
  return support::format("{:.6g}", value);
}

std::string list_text(const std::vector<std::string>& items) {
  return items.size() == 1 ? items[0] : "[" + join(items) + "]";
}

std::string numbers_text(const std::vector<double>& numbers) {
  std::vector<std::string> texts(numbers.size());
  std::transform(numbers.begin(), numbers.end(), texts.begin(), number_text);
  return list_text(texts);
}

std::string bytes_text(size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) {
    return support::format("{:.1f} GB", size / 1e9);
  }
  if (size >= 1e6) {
    return support::format("{:.1f} MB", size / 1e6);
  }
  return support::format("{:.1f} kB", size / 1e3);
}

std::string count_text(int64_t count) {
  const auto size = static_cast<double>(count);
  if (size >= 1e9) {
    return support::format("{:.2f} G", size / 1e9);
  }
  return size >= 1e6 ? support::format("{:.1f} M", size / 1e6) : std::to_string(count);
}

std::string shape_text(const TensorInfo& info) {
  std::vector<std::string> dims;
  for (int axis = 0; axis < info.shape.rank(); ++axis) {
    const auto name = info.dimension_names.find(axis);
    const std::string open = name != info.dimension_names.end() ? name->second : "?";
    dims.push_back(info.shape[axis] == Shape::open ? open : std::to_string(info.shape[axis]));
  }
  return "[" + (info.has_rank ? join(dims) : "...") + "]";
}

std::string type_text(const TensorInfo& info) {
  return std::string(to_string(info.dtype)) + shape_text(info);
}

std::string type_text(DataType dtype, const Shape& shape) {
  TensorInfo info;
  info.dtype = dtype;
  info.shape = shape;
  return type_text(info);
}

}  // namespace ulna::support
