// Layers that cut tensors apart, join them, or pick from them.

#include <algorithm>
#include <array>
#include <limits>

#include "network.hpp"

namespace ulna::compat {
namespace {

/// A hosted backend reads an origin for each axis of its tensor.
size_t rank_of_views(const armnn::OriginsDescriptor& descriptor, const Site& site) {
  if (descriptor.GetNumViews() == 0 ||
      std::cmp_not_equal(descriptor.GetNumDimensions(), site.shape().rank())) {
    throw armnn::LayerValidationException("it needs views with as many dimensions as its input");
  }
  return descriptor.GetNumDimensions();
}

/// The views must follow one another along one axis.
Value concatenate(const armnn::OriginsDescriptor& descriptor, const Site& site) {
  const size_t rank = rank_of_views(descriptor, site);
  const auto origin = [&](int64_t view) {
    return integers(std::span(descriptor.GetViewOrigin(view), rank));
  };
  Integers views = count_to(descriptor.GetNumViews());
  std::ranges::sort(views, {}, origin);
  const Integers last = origin(views.back());
  const auto axis = static_cast<int>(std::ranges::max_element(last) - last.begin());
  Values parts;
  Integers expected(rank);
  for (const int64_t view : views) {
    if (origin(view) != expected) {
      not_covered("a concatenation whose views do not follow one another along one axis");
    }
    expected.at(axis) += site.shape(view)[axis];
    parts.push_back(site.input(view));
  }
  return site.graph.concat(parts, axis);
}

Value stack(const armnn::StackDescriptor& descriptor, const Site& site) {
  Values parts = site.inputs();
  for (Value& part : parts) {
    part = site.op("Unsqueeze", {part, site.list({descriptor.m_Axis})});
  }
  return site.graph.concat(parts, static_cast<int>(descriptor.m_Axis));
}

Value cut_out(const Site& site, std::span<const uint32_t> starts, std::span<const uint32_t> sizes) {
  if (starts.size() != sizes.size()) {
    throw armnn::LayerValidationException("it needs as many sizes as starts");
  }
  Integers ends = integers(starts);
  std::ranges::transform(ends, sizes, ends.begin(), std::plus());
  return site.slice(site.input(), integers(starts), ends);
}

Values split_into_views(const armnn::ViewsDescriptor& descriptor, const Site& site) {
  const size_t rank = rank_of_views(descriptor.GetOrigins(), site);
  Values parts;
  for (uint32_t view = 0; view < descriptor.GetNumViews(); ++view) {
    parts.push_back(cut_out(site, {descriptor.GetViewOrigin(view), rank},
                            {descriptor.GetViewSizes(view), rank}));
  }
  return parts;
}

Value slice_with_strides(const armnn::StridedSliceDescriptor& descriptor, const Site& site) {
  if (descriptor.m_EllipsisMask != 0 || descriptor.m_NewAxisMask != 0) {
    not_covered("a strided slice with an ellipsis or new axes");
  }
  constexpr int64_t far = std::numeric_limits<int32_t>::max();
  Integers starts = integers(descriptor.m_Begin);
  Integers ends = integers(descriptor.m_End);
  Integers steps = integers(descriptor.m_Stride);
  Integers dropped;
  for (int axis = 0; axis < std::min<int>(Shape::max_rank, std::ssize(starts)); ++axis) {
    const auto is_in = [axis](int32_t mask) { return (mask >> axis & 1) != 0; };
    const int64_t ahead = steps.at(axis) > 0 ? far : -far;
    starts[axis] = is_in(descriptor.m_BeginMask) ? -ahead : starts[axis];
    ends.at(axis) = is_in(descriptor.m_EndMask) ? ahead : ends.at(axis);
    if (is_in(descriptor.m_ShrinkAxisMask)) {
      ends[axis] = ahead;
      steps[axis] = ahead;
      dropped.push_back(axis);
    }
  }
  const Value y =
      site.op("Slice", {site.input(), site.list(starts), site.list(ends), {}, site.list(steps)});
  return dropped.empty() ? y : site.op("Squeeze", {y, site.list(dropped)});
}

Value reverse(const Site& site) {
  const int64_t count = site.shape(1).count();
  if (count > site.shape().rank()) {
    throw armnn::LayerValidationException("it reverses more axes than there are");
  }
  const Value backwards = site.list(Integers(count, -1));
  const Value ends = site.list(Integers(count, std::numeric_limits<int32_t>::min()));
  const Value axes = site.cast(site.input(1), DataType::int64);
  return site.op("Slice", {site.input(), backwards, ends, axes, backwards});
}

Value scatter(const armnn::ScatterNdDescriptor& descriptor, const Site& site) {
  constexpr std::array reductions{"none", "add", "add", "max", "min", "mul"};
  Value updates = site.input(2);
  if (descriptor.m_Function == armnn::ScatterNdFunction::Sub) {
    updates = site.op("Neg", {updates});
  }
  Value x = site.input();
  if (!descriptor.m_InputEnabled) {
    const Value shape = site.list(integers(to_ulna(site.output().GetShape())));
    x = site.op("Expand", {site.cast(site.scalar(0), type_of(updates).dtype), shape});
  }
  return site.op("ScatterND", {x, site.cast(site.input(1), DataType::int64), updates},
                 {{"reduction", reductions.at(static_cast<size_t>(descriptor.m_Function))}});
}

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddConcatLayer(const ConcatDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::Concat, descriptor}, name, descriptor.GetNumViews(),
                   std::bind_front(concatenate, descriptor));
}

IConnectableLayer* INetwork::AddMergerLayer(const MergerDescriptor& descriptor, const char* name) {
  return AddConcatLayer(descriptor, name);
}

IConnectableLayer* INetwork::AddStackLayer(const StackDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::Stack, descriptor}, name, descriptor.m_NumInputs,
                   std::bind_front(stack, descriptor));
}

IConnectableLayer* INetwork::AddSplitterLayer(const SplitterDescriptor& descriptor,
                                              const char* name) {
  return network_of(this).add({LayerType::Splitter, descriptor}, name, 1, descriptor.GetNumViews(),
                              std::bind_front(split_into_views, descriptor));
}

IConnectableLayer* INetwork::AddSliceLayer(const SliceDescriptor& descriptor, const char* name) {
  const auto write = [descriptor](const Site& site) {
    return cut_out(site, descriptor.m_Begin, descriptor.m_Size);
  };
  return add_layer(this, {LayerType::Slice, descriptor}, name, 1, write);
}

IConnectableLayer* INetwork::AddStridedSliceLayer(const StridedSliceDescriptor& descriptor,
                                                  const char* name) {
  return add_layer(this, {LayerType::StridedSlice, descriptor}, name, 1,
                   std::bind_front(slice_with_strides, descriptor));
}

IConnectableLayer* INetwork::AddReverseV2Layer(const char* name) {
  return add_layer(this, LayerType::ReverseV2, name, 2, ulna::compat::reverse);
}

IConnectableLayer* INetwork::AddGatherLayer(const GatherDescriptor& descriptor, const char* name) {
  const auto write = [descriptor](const Site& site) {
    return site.op("Gather", site.inputs(), {{"axis", descriptor.m_Axis}});
  };
  return add_layer(this, {LayerType::Gather, descriptor}, name, 2, write);
}

IConnectableLayer* INetwork::AddGatherLayer(const char* name) {
  return AddGatherLayer(GatherDescriptor(), name);
}

IConnectableLayer* INetwork::AddGatherNdLayer(const char* name) {
  const auto write = [](const Site& site) {
    return site.op("GatherND", {site.input(), site.cast(site.input(1), ulna::DataType::int64)});
  };
  return add_layer(this, LayerType::GatherNd, name, 2, write);
}

IConnectableLayer* INetwork::AddScatterNdLayer(const ScatterNdDescriptor& descriptor,
                                               const char* name) {
  return add_layer(this, {LayerType::ScatterNd, descriptor}, name, 3,
                   std::bind_front(scatter, descriptor));
}

}  // namespace armnn
