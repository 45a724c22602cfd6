// The members of Inputs that concern fed-back inputs.

#include "inputs.hpp"
#include "using_support.hpp"

namespace ulna::cli {

/// The session itself starts a state of a fixed shape as zeros.
void Inputs::start_state(Guess telling) {
  std::vector<std::string> inferred;
  for (const TensorInfo& input : infos_) {
    if (!feedback_.feeds(input.name) || tensors_.contains(input.name) || !has_open_shape(input)) {
      continue;
    }
    const auto given = given_.find(input.name);
    const auto shape = given != given_.end() ? std::optional(given->second) : std::nullopt;
    const Tensor zeros = feedback_.first_value(input, shape);
    set(input.name, zeros);
    if (!shape) {
      inferred.push_back(format("'{}' starts as {} {}", input.name,
                                zeros.byte_size() == 0 ? "an empty" : "zeros in",
                                type_text(input.dtype, zeros.shape())));
    }
  }
  if (inferred.size() > 1) {
    inferred[0] += format(", and {} more by the same rule", inferred.size() - 1);
  }
  if (!inferred.empty() && telling == Guess::told) {
    note(inferred[0]);
  }
}

State Inputs::carry_if_steady(const Session& session) {
  for (const auto& [name, value] : session.state()) {
    if (tensors_.contains(name) && tensors_.at(name).shape() != value.shape()) {
      note(format("'{}' changes its shape, so each run is given the first state again", name));
      return State::first_again;
    }
  }
  leave_state_out();
  return State::carried;
}

bool Inputs::carry_if_decoding(const Session& session) {
  const std::optional<std::string> length = feedback_.growing_dimension(tensors_, session.state());
  for (size_t i = 0; i < missing_.size(); ++i) {
    for (const auto& [axis, name] : missing_[i].dimension_names) {
      if (name == length && missing_[i].shape[axis] == Shape::open) {
        growing_.emplace_back(i, axis);
        note(format("'{}' grows with the caches, by one in each run", missing_[i].name));
      }
    }
  }
  if (!growing_.empty()) {
    leave_state_out();
  }
  return !growing_.empty();
}

void Inputs::leave_state_out() {
  std::erase_if(tensors_, [&](const auto& entry) { return feedback_.feeds(entry.first); });
  update_list();
}

}  // namespace ulna::cli
