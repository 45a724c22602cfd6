#pragma once

#include <string>

#include <ulna/model.hpp>

namespace ulna::support {

/// The graph in Graphviz's language. Constants are listed in the nodes that read them.
std::string dot_of(const Outline& outline, const Model& model);

}  // namespace ulna::support
