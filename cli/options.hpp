#pragma once

// What the flags say, once parsed.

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

/// --shape [NAME=]1x3x224x224
struct NamedShape {
  std::optional<std::string> name;
  Shape shape;
};

struct InputOptions {
  /// Each is FILE or NAME=FILE.
  std::vector<std::string> files;
  std::vector<NamedShape> shapes;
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
/// Takes "0.5" or "1/255".
std::optional<double> parse_fraction(std::string_view text);

}  // namespace ulna::cli
