#include "backends/common/profile_event.hpp"

#include <unordered_set>

namespace ulna {

std::vector<std::string> fused_names(std::span<const Layer> layers) {
  std::unordered_set<std::string_view> seen{layers[0].name};
  std::vector<std::string> names;
  for (const Layer& layer : layers) {
    if (seen.insert(layer.name).second) {
      names.emplace_back(layer.name);
    }
  }
  return names;
}

ProfileEvent event_for(std::span<const Layer> layers, std::string_view backend) {
  ProfileEvent event;
  event.layer = layers[0].name;
  event.op = layers[0].op;
  event.fused_layers = fused_names(layers);
  event.backend = backend;
  return event;
}

}  // namespace ulna
