#include "hosted_groups.hpp"

#include <algorithm>
#include <map>

namespace ulna::compat {

using armnn::LayerType;

void separate_constants(Layers& layers) {
  layers.remove_if([](const Layer& layer) {
    return layer.is(LayerType::Constant) && layer.outputs[0].readers.empty();
  });
  for (Layer& layer : layers) {
    if (!layer.is(LayerType::Constant)) {
      continue;
    }
    OutputSlot& slot = layer.outputs[0];
    if (slot.info) {
      slot.info->SetConstant();
    }
    while (slot.readers.size() > 1) {
      InputSlot& reader = *slot.readers.back();
      slot.Disconnect(reader);
      layers.emplace_back(layer).outputs[0].Connect(reader);
    }
    if (layer.backend != slot.readers[0]->owner.backend) {
      layer.backend.clear();
    }
  }
}

std::vector<std::vector<Layer*>> hosted_groups(Layers& layers) {
  separate_constants(layers);
  // A layer's stage is the most changes of backend on any path to it. A path that left a group and
  // came back would arrive at a later stage.
  std::map<const Layer*, int> stages;
  const std::vector<const Layer*> order = in_order(layers);
  for (const Layer* layer : order) {
    for (const InputSlot& slot : layer->inputs) {
      const Layer& source = slot.source->owner;
      if (!source.is(LayerType::Constant)) {
        stages[layer] =
            std::max(stages[layer], stages[&source] + (source.backend != layer->backend ? 1 : 0));
      }
    }
  }
  std::map<std::pair<int, std::string>, std::vector<Layer*>> by_stage;
  for (const Layer* layer : order) {
    if (!layer->backend.empty()) {
      const Layer* leader =
          layer->is(LayerType::Constant) ? &layer->outputs[0].readers[0]->owner : layer;
      by_stage[{stages[leader], layer->backend}].push_back(const_cast<Layer*>(layer));
    }
  }
  std::vector<std::vector<Layer*>> groups;
  groups.reserve(by_stage.size());
  for (auto& [stage, group] : by_stage) {
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace ulna::compat
