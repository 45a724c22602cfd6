// Layers that rearrange, repeat or describe a tensor.

#include <algorithm>

#include "network.hpp"

namespace ulna::compat {
namespace {

Value permute(const armnn::PermuteDescriptor& descriptor, const Site& site) {
  Integers sources(descriptor.m_DimMappings.GetSize());
  for (unsigned int axis = 0; axis < sources.size(); ++axis) {
    sources[descriptor.m_DimMappings[axis]] = axis;
  }
  return site.graph.transpose(site.input(), sources);
}

/// All the amounts before, and then all those after, as ONNX lists them.
Integers flat_pads(const armnn::PadList& pads) {
  Integers amounts(2 * pads.size());
  for (size_t axis = 0; axis < pads.size(); ++axis) {
    std::tie(amounts[axis], amounts[pads.size() + axis]) = pads[axis];
  }
  return amounts;
}

/// ONNX lacks this mode.
Value pad_symmetrically(const armnn::PadList& pads, const Site& site) {
  Value x = site.input();
  for (int axis = 0; axis < site.shape().rank(); ++axis) {
    const int64_t size = site.shape()[axis];
    const auto [before, after] = pads.at(axis);
    if (std::max(before, after) > size) {
      raise<armnn::LayerValidationException>("axis {} is shorter than its padding", axis);
    }
    // Backwards, from `last` down to and without `stop`. Both count from the end.
    const auto mirrored = [&](int64_t last, int64_t stop) {
      return site.op("Slice",
                     {x, site.list({last}), site.list({stop}), site.list({axis}), site.list({-1})});
    };
    Values parts{x};
    if (before > 0) {
      parts.insert(parts.begin(), mirrored(before - size - 1, -size - 1));
    }
    if (after > 0) {
      parts.push_back(mirrored(-1, -int64_t{after} - 1));
    }
    x = site.graph.concat(parts, axis);
  }
  return x;
}

Value pad(const armnn::PadDescriptor& descriptor, const Site& site) {
  const Value amounts = site.list(flat_pads(descriptor.m_PadList));
  switch (descriptor.m_PaddingMode) {
    case armnn::PaddingMode::Symmetric:
      return pad_symmetrically(descriptor.m_PadList, site);
    case armnn::PaddingMode::Reflect:
      return site.op("Pad", {site.input(), amounts}, {{"mode", "reflect"}});
    default:
      const Value x = site.input();
      const Value stored = site.scalar(descriptor.m_PadValue);
      const Value fill = site.operands[0].quantization() ? site.as_stored(stored) : stored;
      return site.op("Pad", {x, amounts, site.cast(fill, type_of(x).dtype)});
  }
}

/// The input as [batch, height, width, channels], whose width is 1 if it has one spatial axis.
struct Blocked {
  Blocked(const Site& site, armnn::DataLayout layout, const std::vector<unsigned int>& block,
          armnn::PadList edges)
      : is_first(is_channels_first(layout)), is_flat(block.size() == 1) {
    if ((!is_flat && block.size() != 2) || site.shape().rank() != std::ssize(block) + 2) {
      throw armnn::LayerValidationException(
          "it takes one or two spatial axes, and a block with a size for each");
    }
    x = is_first ? to_channels_last(site, site.input()) : site.input();
    if (is_flat) {
      x = site.op("Unsqueeze", {x, site.list({2})});
    }
    edges.resize(2);
    margins = {{0, 0}, edges[0], edges[1], {0, 0}};
    rows = block[0];
    columns = is_flat ? 1 : block[1];
    if (rows == 0 || columns == 0) {
      throw armnn::LayerValidationException("a block's size is 0");
    }
  }

  Value in_layout(const Site& site, Value y) const {
    y = is_flat ? site.op("Squeeze", {y, site.list({2})}) : y;
    return is_first ? to_channels_first(site, y) : y;
  }

  bool is_first;
  bool is_flat;
  Value x;
  armnn::PadList margins;
  int64_t rows;
  int64_t columns;
};

Value space_to_batch(const armnn::SpaceToBatchNdDescriptor& descriptor, const Site& site) {
  const Blocked in(site, descriptor.m_DataLayout, descriptor.m_BlockShape, descriptor.m_PadList);
  Value y = site.op("Pad", {in.x, site.list(flat_pads(in.margins))});
  const Shape padded = type_of(y).shape;
  const int64_t height = padded[1] / in.rows;
  const int64_t width = padded[2] / in.columns;
  y = site.graph.reshape(y, {padded[0], height, in.rows, width, in.columns, padded[3]});
  y = site.graph.transpose(y, {2, 4, 0, 1, 3, 5});
  return in.in_layout(site, site.graph.reshape(y, {-1, height, width, padded[3]}));
}

Value batch_to_space(const armnn::BatchToSpaceNdDescriptor& descriptor, const Site& site) {
  const Blocked in(site, descriptor.m_DataLayout, descriptor.m_BlockShape, descriptor.m_Crops);
  const Shape shape = type_of(in.x).shape;
  const int64_t height = shape[1] * in.rows;
  const int64_t width = shape[2] * in.columns;
  Value y = site.graph.reshape(in.x, {in.rows, in.columns, -1, shape[1], shape[2], shape[3]});
  y = site.graph.transpose(y, {2, 3, 0, 4, 1, 5});
  y = site.graph.reshape(y, {-1, height, width, shape[3]});
  const armnn::PadList& crops = in.margins;
  y = site.slice(y, {0, crops[1].first, crops[2].first},
                 {shape[0], height - crops[1].second, width - crops[2].second});
  return in.in_layout(site, y);
}

Value move_blocks(const char* op, const armnn::SpaceToDepthDescriptor& descriptor,
                  const Site& site) {
  const bool is_first = is_channels_first(descriptor.m_DataLayout);
  const Value x = is_first ? site.input() : to_channels_first(site, site.input());
  const Value y = site.op(op, {x}, {{"blocksize", int64_t{descriptor.m_BlockSize}}});
  return is_first ? y : to_channels_last(site, y);
}

Value shuffle_channels(const armnn::ChannelShuffleDescriptor& descriptor, const Site& site) {
  const Integers shape = integers(site.shape());
  const int64_t groups = descriptor.m_NumGroups;
  const int64_t group_size = shape.at(descriptor.m_Axis) / std::max<int64_t>(groups, 1);
  if (groups * group_size != shape[descriptor.m_Axis]) {
    raise<armnn::LayerValidationException>("{} channels do not make {} equal groups",
                                           shape[descriptor.m_Axis], groups);
  }
  const auto inner_axes = std::span(shape).subspan(descriptor.m_Axis + 1);
  const Value split =
      site.graph.reshape(site.input(), {-1, groups, group_size, Shape(inner_axes).count()});
  return site.graph.reshape(site.graph.transpose(split, {0, 2, 1, 3}), shape);
}

/// As in Arm NN, the output slot gives the shape, and the input only repeats it.
Value fill_output(const armnn::FillDescriptor& descriptor, const Site& site) {
  const Value shape = site.list(integers(to_ulna(site.output().GetShape())));
  return site.op("Expand", {site.scalar(descriptor.m_Value), shape});
}

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddReshapeLayer(const ReshapeDescriptor& descriptor,
                                             const char* name) {
  const auto write = [descriptor](const Site& site) {
    return site.graph.reshape(site.input(), integers(to_ulna(descriptor.m_TargetShape)));
  };
  return add_layer(this, {LayerType::Reshape, descriptor}, name, 1, write);
}

IConnectableLayer* INetwork::AddTransposeLayer(const TransposeDescriptor& descriptor,
                                               const char* name) {
  const auto write = [descriptor](const Site& site) {
    return site.graph.transpose(site.input(), integers(descriptor.m_DimMappings));
  };
  return add_layer(this, {LayerType::Transpose, descriptor}, name, 1, write);
}

IConnectableLayer* INetwork::AddPermuteLayer(const PermuteDescriptor& descriptor,
                                             const char* name) {
  return add_layer(this, {LayerType::Permute, descriptor}, name, 1,
                   std::bind_front(permute, descriptor));
}

IConnectableLayer* INetwork::AddPadLayer(const PadDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::Pad, descriptor}, name, 1, std::bind_front(pad, descriptor));
}

IConnectableLayer* INetwork::AddSpaceToBatchNdLayer(const SpaceToBatchNdDescriptor& descriptor,
                                                    const char* name) {
  return add_layer(this, {LayerType::SpaceToBatchNd, descriptor}, name, 1,
                   std::bind_front(space_to_batch, descriptor));
}

IConnectableLayer* INetwork::AddBatchToSpaceNdLayer(const BatchToSpaceNdDescriptor& descriptor,
                                                    const char* name) {
  return add_layer(this, {LayerType::BatchToSpaceNd, descriptor}, name, 1,
                   std::bind_front(batch_to_space, descriptor));
}

IConnectableLayer* INetwork::AddSpaceToDepthLayer(const SpaceToDepthDescriptor& descriptor,
                                                  const char* name) {
  return add_layer(this, {LayerType::SpaceToDepth, descriptor}, name, 1,
                   std::bind_front(move_blocks, "SpaceToDepth", descriptor));
}

IConnectableLayer* INetwork::AddDepthToSpaceLayer(const DepthToSpaceDescriptor& descriptor,
                                                  const char* name) {
  return add_layer(this, {LayerType::DepthToSpace, descriptor}, name, 1,
                   std::bind_front(move_blocks, "DepthToSpace", descriptor));
}

IConnectableLayer* INetwork::AddChannelShuffleLayer(const ChannelShuffleDescriptor& descriptor,
                                                    const char* name) {
  return add_layer(this, {LayerType::ChannelShuffle, descriptor}, name, 1,
                   std::bind_front(shuffle_channels, descriptor));
}

IConnectableLayer* INetwork::AddFillLayer(const FillDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::Fill, descriptor}, name, 1,
                   std::bind_front(fill_output, descriptor));
}

IConnectableLayer* INetwork::AddTileLayer(const TileDescriptor& descriptor, const char* name) {
  const auto write = [descriptor](const Site& site) {
    return site.op("Tile", {site.input(), site.list(integers(descriptor.m_Multiples))});
  };
  return add_layer(this, {LayerType::Tile, descriptor}, name, 1, write);
}

IConnectableLayer* INetwork::AddBroadcastToLayer(const BroadcastToDescriptor& descriptor,
                                                 const char* name) {
  const auto write = [descriptor](const Site& site) {
    const ulna::Shape shape = to_ulna(descriptor.m_BroadcastToShape);
    return site.op("Expand", {site.input(), site.list(integers(shape))});
  };
  return add_layer(this, {LayerType::BroadcastTo, descriptor}, name, 1, write);
}

IConnectableLayer* INetwork::AddShapeLayer(const char* name) {
  const auto write = [](const Site& site) {
    return site.cast(site.list(integers(site.shape())), ulna::DataType::int32);
  };
  return add_layer(this, LayerType::Shape, name, 1, write);
}

IConnectableLayer* INetwork::AddRankLayer(const char* name) {
  const auto write = [](const Site& site) {
    return site.cast(site.list({site.shape().rank()}), ulna::DataType::int32);
  };
  return add_layer(this, LayerType::Rank, name, 1, write);
}

}  // namespace armnn
