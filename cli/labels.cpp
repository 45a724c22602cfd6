#include "labels.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "support/files.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// Takes the line ends of Unix, Windows and old Macs. Blank lines count, as classes without a
/// name, except at the end.
Labels lines_of(std::string_view text) {
  refuse_failed_download(text);
  text = without_byte_order_mark(text);
  Labels lines;
  for (const std::string_view line : split(text, text.find('\n') == text.npos ? '\r' : '\n')) {
    if (line.find('\0') != line.npos || to_valid_utf8(line) != line) {
      refuse("line {} is not UTF-8 text; save the file as UTF-8", lines.size() + 1);
    }
    lines.emplace_back(trim(line));
  }
  while (!lines.empty() && lines.back().empty()) {
    lines.pop_back();
  }
  if (lines.empty()) {
    refuse("the file holds no labels");
  }
  return lines;
}

struct NumberedLabel {
  size_t index;
  std::string_view name;
};

/// Takes "7 cat", "7: cat", "7,cat", "7. cat" and the like.
std::optional<NumberedLabel> parse_numbered(std::string_view line) {
  constexpr size_t most_classes = 1'000'000;
  size_t index = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), index);
  const std::string_view rest(end, line.end());
  const size_t start = rest.find_first_not_of(" \t:,;.)");
  if (error != std::errc() || index > most_classes || start == 0 || start == rest.npos) {
    return std::nullopt;
  }
  return NumberedLabel{index, rest.substr(start)};
}

/// The names by index. It is empty unless every line has an index of its own and they start at 0
/// or 1: "30 km/h" is a name.
std::map<size_t, std::string_view> numbered_names(const Labels& lines) {
  std::map<size_t, std::string_view> names;
  for (const std::string& line : lines) {
    if (line.empty()) {
      continue;
    }
    const std::optional<NumberedLabel> label = parse_numbered(line);
    if (!label || !names.emplace(label->index, label->name).second) {
      return {};
    }
  }
  if (names.begin()->first > 1) {
    return {};
  }
  return names;
}

}  // namespace

Labels read_labels(const std::string& path) { return parse_labels(read_file(path), path); }

Labels parse_labels(std::string_view text, const std::string& source) {
  Labels lines = about_file(source, [&] { return lines_of(text); });
  const std::map<size_t, std::string_view> names = numbered_names(lines);
  if (names.empty()) {
    return lines;
  }
  const size_t first = names.begin()->first;
  if (first == 1) {
    note(format("{}: the labels are numbered from 1, so label 1 is the first class", source));
  }
  Labels labels(names.rbegin()->first + 1 - first);
  for (const auto& [index, name] : names) {
    labels[index - first] = name;
  }
  return labels;
}

std::optional<Labels> labels_for(Labels labels, int64_t classes) {
  constexpr int64_t imagenet_classes = 1000;
  const int64_t count = std::ssize(labels);
  if (count == imagenet_classes + 1 && classes == imagenet_classes) {
    note(format("{} labels for {} classes: the first, '{}', is left out as the background", count,
                classes, labels.front()));
    labels.erase(labels.begin());
  } else if (count == imagenet_classes && classes == imagenet_classes + 1) {
    note(format("{} labels for {} classes: class 0 is taken to be the background", count, classes));
    labels.insert(labels.begin(), "background");
  } else if (count != classes) {
    return std::nullopt;
  }
  return labels;
}

}  // namespace ulna::cli
