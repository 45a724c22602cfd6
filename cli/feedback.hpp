#pragma once

// What --feedback means for a model: its pairs, the outputs that are left, and the first state.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/model.hpp>

#include "options.hpp"

namespace ulna::cli {

/// What the pattern's one `*` stands for in the name, which is "" if the two are equal.
std::optional<std::string> match_name(std::string_view pattern, std::string_view name);

class Feedback {
 public:
  /// Refuses a pattern that fits no output. The session checks the rest.
  Feedback(const std::vector<FeedbackPattern>& patterns, const Model& model);

  /// For `SessionOptions::feedback`.
  const std::map<std::string, std::string>& pairs() const { return pairs_; }

  bool feeds(const std::string& input) const;

  /// The outputs that a run returns.
  std::vector<TensorInfo> outputs() const;

  /// Zeros for a fed-back input with open dimensions and no file. Unless --shape gave `shape`, a
  /// cache is empty and a batch is 1; any other open dimension is refused.
  Tensor first_value(const TensorInfo& input, const std::optional<Shape>& shape) const;

  /// What the model calls the dimension along which a run has added one row to a state, if any.
  std::optional<std::string> growing_dimension(const std::map<std::string, Tensor>& before,
                                               const std::map<std::string, Tensor>& after) const;

 private:
  bool is_batch(const std::string& dimension) const;

  Model model_;
  std::map<std::string, std::string> pairs_;
};

}  // namespace ulna::cli
