#pragma once

#include <span>

#include <ulna/profile.hpp>

#include "ir/graph.hpp"

namespace ulna {

/// The names of the layers after the first, each once and without the first's.
std::vector<std::string> fused_names(std::span<const Layer> layers);

/// An event that is named for the first of the layers. It has no times yet.
ProfileEvent event_for(std::span<const Layer> layers, std::string_view backend);

}  // namespace ulna
