#pragma once

// Where the NaNs in a model's outputs come from.

#include <optional>
#include <string>
#include <vector>

#include "layer_log.hpp"
#include "support/json.hpp"

namespace ulna::cli {

int64_t count_nans(const Tensor& tensor);

/// "y: 3 of 10 values are NaN"
std::string nans_text(std::string_view name, int64_t nans, int64_t values);

struct NanSource {
  /// `layers` are in the order in which they ran.
  NanSource(const Inputs& inputs, const std::vector<LayerResult>& layers);

  void print() const;

  /// Sets "nan_inputs" and "first_nan_layer", also where there is no NaN to explain.
  static void add_to(support::Json& report, const std::optional<NanSource>& source);

  /// The names of the inputs that hold a NaN already.
  std::vector<std::string> nan_inputs;
  bool has_made_up_inputs;
  std::optional<LayerResult> first_layer;
};

}  // namespace ulna::cli
