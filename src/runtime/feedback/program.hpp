#pragma once

#include <map>
#include <memory>
#include <string>

#include "lowering/program.hpp"

namespace ulna {

/// Inputs by the outputs that they are fed from; see `SessionOptions::feedback`.
using FeedbackNames = std::map<std::string, std::string>;

/// A program with a state for each pair. Its main routine reads those in place of the inputs, calls
/// the model's, and writes them in place of the outputs. With no pairs it is the model itself.
std::shared_ptr<const Program> with_feedback(std::shared_ptr<const Program> model,
                                             const FeedbackNames& names);

/// The pairs of which a signature has both ends.
FeedbackNames pairs_within(const Program& signature, FeedbackNames names);

}  // namespace ulna
