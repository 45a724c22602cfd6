#pragma once

// The results of TFLite's detection operator.

#include <optional>
#include <string>
#include <vector>

#include <ulna/ulna.hpp>

#include "labels.hpp"

namespace ulna::cli {

struct Detection {
  int64_t index;
  std::string label;
  double score;
  /// In fractions of the picture's width and height.
  double left;
  double top;
  double right;
  double bottom;

  /// The label, or else "class 7".
  std::string name() const;
};

/// Which of a run's outputs hold what.
struct DetectorOutputs {
  size_t boxes;
  size_t classes;
  size_t scores;
  size_t count;
};

/// Nothing unless the model ends in the operator, and its results are among these outputs.
std::optional<DetectorOutputs> find_detector(const Model& model,
                                             const std::vector<TensorInfo>& outputs);

/// The operator counts no background class, so a first label for one is dropped, with a note.
Labels without_background(Labels labels);

/// Those of at least this score, best first.
std::vector<Detection> detections_in(const Results& results, const DetectorOutputs& outputs,
                                     const Labels& labels, double threshold);

}  // namespace ulna::cli
