#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ulna::cli {

/// The name of each class, which is empty if it has none.
using Labels = std::vector<std::string>;

/// Reads UTF-8 text with a label on each line, in order or each after its index.
Labels read_labels(const std::string& path);

/// The same for text from elsewhere, which messages call `source`.
Labels parse_labels(std::string_view text, const std::string& source);

/// The labels for a model with that many classes, if they fit it. ImageNet models and label files
/// come with and without a background class at the start; that is made good, and said on stderr.
std::optional<Labels> labels_for(Labels labels, int64_t classes);

}  // namespace ulna::cli
