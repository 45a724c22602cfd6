#include "feedback.hpp"

#include <algorithm>
#include <utility>

#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// Exporters of language models call the length of a cache "past_sequence_length" or the like.
constexpr std::string_view cache_length_prefix = "past";

std::string dimension_name(const TensorInfo& input, int axis) {
  const auto name = input.dimension_names.find(axis);
  return name != input.dimension_names.end() ? name->second : "";
}

}  // namespace

std::optional<std::string> match_name(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == pattern.npos) {
    return pattern == name ? std::optional<std::string>("") : std::nullopt;
  }
  if (name.size() + 1 < pattern.size() || !name.starts_with(pattern.substr(0, star)) ||
      !name.ends_with(pattern.substr(star + 1))) {
    return std::nullopt;
  }
  return std::string(name.substr(star, name.size() + 1 - pattern.size()));
}

Feedback::Feedback(const std::vector<FeedbackPattern>& patterns, const Model& model)
    : model_(model) {
  for (const FeedbackPattern& pattern : patterns) {
    const size_t earlier = pairs_.size();
    std::vector<std::string> names;
    for (const TensorInfo& output : model.outputs()) {
      names.push_back(format("'{}'", output.name));
      const std::optional<std::string> part = match_name(pattern.output, output.name);
      if (!part) {
        continue;
      }
      std::string input = pattern.input;
      if (const size_t star = input.find('*'); star != input.npos) {
        input.replace(star, 1, *part);
      }
      if (std::ranges::count(model.inputs(), input, &TensorInfo::name) == 0) {
        refuse("--feedback: there is no input '{}' for the output '{}'", input, output.name);
      }
      if (!pairs_.emplace(output.name, input).second) {
        refuse("--feedback is given twice for the output '{}'", output.name);
      }
    }
    if (pairs_.size() == earlier) {
      refuse("--feedback: no output is named '{}'; the model gives {}", pattern.output,
             join(names));
    }
  }
}

bool Feedback::feeds(const std::string& input) const {
  return std::ranges::any_of(pairs_, [&](const auto& pair) { return pair.second == input; });
}

std::vector<TensorInfo> Feedback::outputs() const {
  std::vector<TensorInfo> outputs = model_.outputs();
  std::erase_if(outputs, [&](const TensorInfo& output) { return pairs_.contains(output.name); });
  return outputs;
}

/// Whether an ordinary input begins with an open dimension of this name, which may be none.
bool Feedback::is_batch(const std::string& dimension) const {
  return std::ranges::any_of(model_.inputs(), [&](const TensorInfo& input) {
    return input.shape.rank() > 1 && input.shape[0] == Shape::open &&
           dimension_name(input, 0) == dimension && !feeds(input.name);
  });
}

Tensor Feedback::first_value(const TensorInfo& input, const std::optional<Shape>& shape) const {
  TensorType type{input.dtype, shape.value_or(input.shape)};
  bool has_batch = false;
  for (int axis = 0; !shape && axis < type.shape.rank(); ++axis) {
    if (type.shape[axis] != Shape::open) {
      continue;
    }
    const std::string name = dimension_name(input, axis);
    if (name.starts_with(cache_length_prefix)) {
      type.shape[axis] = 0;
    } else if (is_batch(name) && !std::exchange(has_batch, true)) {
      type.shape[axis] = 1;
    }
  }
  if (!(shape || input.has_rank) || std::ranges::count(type.shape, Shape::open) > 0) {
    refuse(
        "input '{0}' is fed back, and its first shape is not known from {1}; give a file, or "
        "--shape {0}=DIMxDIMx..., with 0 for the length of an empty cache. A * in the name stands "
        "for any text",
        input.name, input.has_rank ? type_text(type.dtype, type.shape) : "the model");
  }
  if (std::cmp_greater(type.byte_size(), Limits().tensor_bytes)) {
    refuse("input '{}' would start as {}, which is too large", input.name, to_string(type));
  }
  Tensor zeros(type.dtype, type.shape);
  std::fill_n(static_cast<char*>(zeros.data()), zeros.byte_size(), 0);
  return zeros;
}

std::optional<std::string> Feedback::growing_dimension(
    const std::map<std::string, Tensor>& before, const std::map<std::string, Tensor>& after) const {
  for (const TensorInfo& output : model_.outputs()) {
    const auto pair = pairs_.find(output.name);
    if (pair == pairs_.end() || !before.contains(pair->second)) {
      continue;
    }
    const Shape& first = before.at(pair->second).shape();
    const Shape& next = after.at(pair->second).shape();
    for (const auto& [axis, name] : output.dimension_names) {
      if (axis < std::min(first.rank(), next.rank()) && next[axis] == first[axis] + 1) {
        return name;
      }
    }
  }
  return std::nullopt;
}

}  // namespace ulna::cli
