#include "options.hpp"

#include <algorithm>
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

std::optional<SizeRange> parse_range(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view ends = text.substr(0, colon);
  const size_t dots = ends.find("..");
  if (dots == ends.npos) {
    return std::nullopt;
  }
  const auto first = parse_number<int64_t>(ends.substr(0, dots));
  const auto last = parse_number<int64_t>(ends.substr(dots + 2));
  const auto step = colon == text.npos ? 1 : parse_number<int64_t>(text.substr(colon + 1));
  if (!first || !last || !step || *first < 0 || *last < *first || *step < 1) {
    return std::nullopt;
  }
  return SizeRange{*first, *last, *step};
}

}  // namespace

std::optional<NamedShape> parse_named_shape(std::string_view text) {
  const std::optional<NamedShape> parsed = parse_ranged_shape(text);
  return parsed && parsed->ranges.empty() ? parsed : std::nullopt;
}

std::optional<NamedShape> parse_ranged_shape(std::string_view text) {
  NamedShape parsed;
  if (const size_t equals = text.rfind('='); equals != text.npos) {
    parsed.name = text.substr(0, equals);
    text.remove_prefix(equals + 1);
  }
  for (const std::string_view digits : split(text, 'x')) {
    const std::optional<int64_t> dim = parse_number<int64_t>(digits);
    const std::optional<SizeRange> range = parse_range(digits);
    if ((dim.value_or(-1) < 0 && !range) || parsed.shape.rank() == Shape::max_rank) {
      return std::nullopt;
    }
    if (range) {
      parsed.ranges[parsed.shape.rank()] = *range;
    }
    parsed.shape.push_back(dim.value_or(Shape::open));
  }
  return parsed;
}

std::optional<FeedbackPattern> parse_feedback(std::string_view text) {
  const std::vector<std::string_view> sides = split(text, '=');
  if (sides.size() != 2 || sides[0].empty() || sides[1].empty()) {
    return std::nullopt;
  }
  const auto stars = std::ranges::count(sides[0], '*');
  if (stars > 1 || stars != std::ranges::count(sides[1], '*')) {
    return std::nullopt;
  }
  return FeedbackPattern{std::string(sides[0]), std::string(sides[1])};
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
