#include "hosted_views.hpp"

#include <algorithm>

#include "network.hpp"

namespace ulna::compat {
namespace {

using armnn::GraphValidationException;
using armnn::SubgraphView;

/// A view's layers must be among the `known`, and its slots must be theirs.
void check_view(const SubgraphView& view, const LayerSet& known, const std::string& backend) {
  const LayerSet members(view.begin(), view.end());
  const auto is_members = [&](const auto* slot) {
    return slot != nullptr && members.contains(&slot->GetOwningIConnectableLayer());
  };
  if (!std::ranges::includes(known, members) ||
      !std::ranges::all_of(view.GetIInputSlots(), is_members) ||
      !std::ranges::all_of(view.GetIOutputSlots(), is_members)) {
    raise<GraphValidationException>(
        "a view of {} may have only layers that it was given, or computing ones of its views' "
        "INetwork, and only their slots",
        backend);
  }
}

void check_views(armnn::OptimizationViews& views, const SubgraphView& given,
                 const std::string& backend) {
  if (!views.Validate(given)) {
    raise<GraphValidationException>(
        "the views of {} must have each layer once, and replacements with as many slots", backend);
  }
  LayerSet known(given.begin(), given.end());
  for (const Layer& layer : network_of(views.GetINetwork()).layers) {
    if (!layer.binding) {
      known.insert(&layer);
    }
  }
  for (const auto& [old, replacement] : views.GetSubstitutions()) {
    check_view(old, known, backend);
    check_view(replacement, known, backend);
  }
  for (const SubgraphView& old : views.GetDeletedSubgraphs()) {
    check_view(old, known, backend);
  }
}

/// Gives the readers of a slot another source, which must give the same kind of tensor. With
/// `may_reshape` its shape may differ, and the readers go on seeing the old one.
void move_readers(armnn::IOutputSlot& old, armnn::IOutputSlot* source, bool may_reshape) {
  const armnn::TensorInfo& info = old.GetTensorInfo();
  if (source != nullptr && !source->IsTensorInfoSet()) {
    source->SetTensorInfo(info);
  }
  const TensorType wanted = type_of(info);
  const TensorType given = source != nullptr ? type_of(source->GetTensorInfo()) : TensorType();
  if (source == nullptr || given.dtype != wanted.dtype ||
      (may_reshape ? given.byte_size() != wanted.byte_size() : given != wanted)) {
    raise<GraphValidationException>("what replaces '{}' does not give {}",
                                    old.GetOwningIConnectableLayer().GetName(), to_string(wanted));
  }
  for (InputSlot* reader : std::vector(static_cast<OutputSlot&>(old).readers)) {
    if (given != wanted && !reader->own_info) {
      reader->own_info = info;
    }
    old.Disconnect(*reader);
    source->Connect(*reader);
  }
}

void substitute(const SubgraphView& old, const SubgraphView& replacement) {
  for (unsigned int i = 0; i < old.GetNumInputSlots(); ++i) {
    auto& from = static_cast<InputSlot&>(*old.GetIInputSlot(i));
    auto& to = static_cast<InputSlot&>(*replacement.GetIInputSlot(i));
    if (OutputSlot* source = from.source) {
      source->Disconnect(from);
      source->Connect(to);
      to.own_info = to.own_info ? to.own_info : from.own_info;
    }
  }
  for (unsigned int i = 0; i < old.GetNumOutputSlots(); ++i) {
    move_readers(*old.GetIOutputSlot(i), replacement.GetIOutputSlot(i), /*may_reshape=*/false);
  }
}

void bypass(const SubgraphView& old) {
  for (unsigned int i = 0; i < old.GetNumOutputSlots(); ++i) {
    move_readers(*old.GetIOutputSlot(i),
                 i < old.GetNumInputSlots() ? old.GetIInputSlot(i)->GetConnection() : nullptr,
                 /*may_reshape=*/true);
  }
}

}  // namespace

SubgraphView view_of(const std::vector<Layer*>& group) {
  const LayerSet members(group.begin(), group.end());
  SubgraphView::IInputSlots inputs;
  SubgraphView::IOutputSlots outputs;
  for (const Layer* layer : group) {
    for (InputSlot& slot : layer->inputs) {
      if (!members.contains(&slot.source->owner)) {
        inputs.push_back(&slot);
      }
    }
    for (OutputSlot& slot : layer->outputs) {
      if (std::ranges::any_of(slot.readers,
                              [&](auto* reader) { return !members.contains(&reader->owner); })) {
        outputs.push_back(&slot);
      }
    }
  }
  return {{group.begin(), group.end()}, inputs, outputs};
}

std::vector<Layer*> apply_views(armnn::OptimizationViews& views, const SubgraphView& given,
                                const std::string& backend, Layers& layers) {
  check_views(views, given, backend);
  // All move, so that none that is connected is destroyed with the views.
  LayerSet unwanted;
  for (Layer& layer : network_of(views.GetINetwork()).layers) {
    layer.backend = backend;
    unwanted.insert(&layer);
  }
  layers.splice(layers.end(), network_of(views.GetINetwork()).layers);
  for (const auto& [old, replacement] : views.GetSubstitutions()) {
    substitute(old, replacement);
    unwanted.insert(old.begin(), old.end());
    for (const armnn::IConnectableLayer* layer : replacement) {
      unwanted.erase(layer);
    }
  }
  for (const SubgraphView& old : views.GetDeletedSubgraphs()) {
    bypass(old);
    unwanted.insert(old.begin(), old.end());
  }
  remove_layers(layers, unwanted);
  check_connected(layers);
  std::vector<Layer*> failed;
  for (const SubgraphView& view : views.GetFailedSubgraphs()) {
    for (armnn::IConnectableLayer* layer : view) {
      failed.push_back(static_cast<Layer*>(layer));
    }
  }
  return failed;
}

}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

SubgraphView::SubgraphView(IConnectableLayer* layer) : layers_{layer} {
  for (unsigned int i = 0; i < layer->GetNumInputSlots(); ++i) {
    inputs_.push_back(&layer->GetInputSlot(i));
  }
  for (unsigned int i = 0; i < layer->GetNumOutputSlots(); ++i) {
    outputs_.push_back(&layer->GetOutputSlot(i));
  }
}

bool OptimizationViews::Validate(const SubgraphView& original) const {
  using Counted = std::multiset<const IConnectableLayer*>;
  Counted covered;
  for (const Subgraphs* views : {&untouched_, &failed_, &deleted_}) {
    for (const SubgraphView& view : *views) {
      covered.insert(view.begin(), view.end());
    }
  }
  for (const auto& [old, replacement] : substitutions_) {
    covered.insert(old.begin(), old.end());
    if (old.GetNumInputSlots() != replacement.GetNumInputSlots() ||
        old.GetNumOutputSlots() != replacement.GetNumOutputSlots()) {
      return false;
    }
  }
  return covered == Counted(original.begin(), original.end());
}

IConnectableLayer* INetwork::AddPrecompiledLayer(const PreCompiledDescriptor& descriptor,
                                                 CompiledBlobPtr object, const Optional<BackendId>&,
                                                 const char* name) {
  const auto refuse = [](const Site&) -> Values {
    not_covered("a PreCompiled layer that is not from a backend's OptimizeSubgraphView");
  };
  Layer* layer =
      network_of(this).add({LayerType::PreCompiled, descriptor}, name, descriptor.m_NumInputSlots,
                           descriptor.m_NumOutputSlots, refuse);
  layer->compiled_object = std::move(object);
  return layer;
}

}  // namespace armnn
