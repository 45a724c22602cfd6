#include "layer_graph.hpp"

#include <algorithm>
#include <map>

namespace ulna::compat {

std::vector<const Layer*> in_order(const Layers& layers) {
  std::map<const Layer*, size_t> missing;
  for (const Layer& layer : layers) {
    missing[&layer] = std::ranges::count_if(layer.inputs, &InputSlot::source);
  }
  std::vector<const Layer*> order;
  for (const Layer& layer : layers) {
    for (const InputSlot& slot : layer.inputs) {
      if (slot.source != nullptr && !missing.contains(&slot.source->owner)) {
        raise<armnn::LayerValidationException>(
            "input slot {} of '{}' is not connected in this network", slot.index, layer.label());
      }
    }
    if (missing[&layer] == 0) {
      order.push_back(&layer);
    }
  }
  for (size_t done = 0; done < order.size(); ++done) {
    for (const OutputSlot& slot : order[done]->outputs) {
      for (const InputSlot* reader : slot.readers) {
        if (missing.contains(&reader->owner) && --missing[&reader->owner] == 0) {
          order.push_back(&reader->owner);
        }
      }
    }
  }
  if (order.size() < layers.size()) {
    throw armnn::GraphValidationException("the network has a cycle");
  }
  // Guids grow, so inputs and outputs stay in the order in which they were added.
  std::ranges::stable_sort(order, {}, [](const Layer* layer) {
    const int place = !layer->binding ? 1 : (layer->inputs.empty() ? 0 : 2);
    return std::pair(place, layer->binding ? layer->guid : 0);
  });
  return order;
}

void check_connected(const Layers& layers) {
  for (const Layer& layer : layers) {
    for (const InputSlot& slot : layer.inputs) {
      if (slot.source == nullptr) {
        raise<armnn::LayerValidationException>("input slot {} of '{}' is not connected", slot.index,
                                               layer.label());
      }
    }
  }
}

Layers copy_of(const Layers& layers) {
  Layers copies;
  std::map<const Layer*, Layer*> copy_for;
  for (const Layer* layer : in_order(layers)) {
    Layer& copy = copies.emplace_back(*layer);
    copy_for[layer] = &copy;
    for (const InputSlot& slot : layer->inputs) {
      if (const OutputSlot* source = slot.source) {
        copy_for.at(&source->owner)->outputs[source->index].Connect(copy.inputs[slot.index]);
      }
    }
  }
  return copies;
}

void remove_layers(Layers& layers, const LayerSet& unwanted) {
  for (Layer& layer : layers) {
    for (InputSlot& slot : layer.inputs) {
      if (slot.source != nullptr &&
          (unwanted.contains(&layer) || unwanted.contains(&slot.source->owner))) {
        slot.source->Disconnect(slot);
      }
    }
  }
  layers.remove_if([&](const Layer& layer) { return unwanted.contains(&layer); });
}

void remove_unread(Layers& layers) {
  LayerSet unread;
  const std::vector<const Layer*> order = in_order(layers);
  for (auto layer = order.rbegin(); layer != order.rend(); ++layer) {
    const auto is_read = [&](const OutputSlot& slot) {
      return std::ranges::any_of(slot.readers,
                                 [&](auto* reader) { return !unread.contains(&reader->owner); });
    };
    if (!(*layer)->binding && std::ranges::none_of((*layer)->outputs, is_read)) {
      unread.insert(*layer);
    }
  }
  remove_layers(layers, unread);
}

void show_layers(const Layers& layers, armnn::IStrategy& strategy) {
  for (const Layer* layer : in_order(layers)) {
    layer->ExecuteStrategy(strategy);
  }
  strategy.FinishStrategy();
}

}  // namespace ulna::compat
