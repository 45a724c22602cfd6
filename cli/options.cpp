#include "options.hpp"

#include <charconv>
#include <cmath>

#include "using_support.hpp"

namespace ulna::cli {
namespace {

template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    return std::nullopt;
  }
  return number;
}

}  // namespace

std::optional<NamedShape> parse_named_shape(std::string_view text) {
  NamedShape parsed;
  if (const size_t equals = text.rfind('='); equals != text.npos) {
    parsed.name = text.substr(0, equals);
    text.remove_prefix(equals + 1);
  }
  for (const std::string_view digits : split(text, 'x')) {
    const std::optional<int64_t> dim = parse_number<int64_t>(digits);
    if (!dim || *dim < 0 || parsed.shape.rank() == Shape::max_rank) {
      return std::nullopt;
    }
    parsed.shape.push_back(*dim);
  }
  return parsed;
}

std::optional<double> parse_fraction(std::string_view text) {
  const size_t slash = text.find('/');
  const auto numerator = parse_number<double>(trim(text.substr(0, slash)));
  const auto denominator = slash == text.npos ? 1.0 : parse_number<double>(text.substr(slash + 1));
  if (!numerator || !denominator || !std::isfinite(*numerator / *denominator)) {
    return std::nullopt;
  }
  return *numerator / *denominator;
}

}  // namespace ulna::cli
