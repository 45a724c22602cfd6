#pragma once

// What the flags say, once parsed.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/runtime.hpp>
#include <ulna/shape.hpp>

namespace ulna::cli {

/// value = (pixel - mean) * scale. Each list has one item, one for each channel, or none if the
/// flag was not given.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> scale;
};

/// FIRST..LAST[:STEP]
struct SizeRange {
  int64_t first = 0;
  int64_t last = 0;
  int64_t step = 1;

  /// One fewer than the sizes in it.
  int64_t steps() const { return (last - first) / step; }
  bool operator==(const SizeRange& other) const = default;
};

/// --shape [NAME=]1x3x224x224
struct NamedShape {
  std::optional<std::string> name;
  /// Open where there is a range.
  Shape shape;
  /// By axis.
  std::map<int, SizeRange> ranges;
};

/// --feedback OUTPUT=INPUT. Both have one `*`, or neither has.
struct FeedbackPattern {
  std::string output;
  std::string input;
};

struct InputOptions {
  /// Each is FILE or NAME=FILE.
  std::vector<std::string> files;
  std::vector<NamedShape> shapes;
  std::vector<FeedbackPattern> feedback;
  Normalization normalization;
  /// The model's, in hertz.
  std::optional<int64_t> sample_rate;
};

/// What every command that runs a model takes.
struct ModelJob {
  std::string model;
  ModelOptions reading;
  RuntimeOptions runtime;
  SessionOptions session;
  InputOptions inputs;
  bool json = false;
};

/// These give nothing if the text is malformed.
std::optional<NamedShape> parse_named_shape(std::string_view text);
/// Also takes "1x3x64..512:32x64..512:32".
std::optional<NamedShape> parse_ranged_shape(std::string_view text);
std::optional<FeedbackPattern> parse_feedback(std::string_view text);
/// Takes "0.5" or "1/255".
std::optional<double> parse_fraction(std::string_view text);

}  // namespace ulna::cli
