#pragma once

#include <list>
#include <set>

#include "layer.hpp"

namespace ulna::compat {

/// A layer keeps its address, even if it moves to another list.
using Layers = std::list<Layer>;
using LayerSet = std::set<const armnn::IConnectableLayer*>;

/// The inputs, then each layer after those that it reads, and then the outputs. Throws for a cycle,
/// or a connection to another network.
std::vector<const Layer*> in_order(const Layers& layers);

/// Throws if an input slot has no source.
void check_connected(const Layers& layers);

/// The copies have the same guids, and share the constants.
Layers copy_of(const Layers& layers);

/// Their readers are left without a source.
void remove_layers(Layers& layers, const LayerSet& unwanted);

/// Removes the layers on which no output depends, but for the inputs.
void remove_unread(Layers& layers);

void show_layers(const Layers& layers, armnn::IStrategy& strategy);

}  // namespace ulna::compat
