#include "hosted_assignment.hpp"

#include <armnn/BackendRegistry.hpp>
#include <map>
#include <set>

#include "network.hpp"

namespace ulna::compat {
namespace {

using armnn::LayerType;
using armnn::SubgraphView;
using LayerSet = std::set<const armnn::IConnectableLayer*>;

bool is_constant(const Layer& layer) { return layer.GetType() == LayerType::Constant; }

bool has_weights(LayerType type) {
  return type == LayerType::Convolution2d || type == LayerType::Convolution3d ||
         type == LayerType::DepthwiseConvolution2d || type == LayerType::FullyConnected;
}

/// In the order that ILayerSupport documents.
std::vector<armnn::TensorInfo> infos_to_ask_with(const Layer& layer) {
  std::vector<armnn::TensorInfo> infos;
  for (const InputSlot& slot : layer.inputs) {
    infos.push_back(slot.GetTensorInfo());
  }
  for (const Constant& constant : layer.constants) {
    if (!is_constant(layer)) {
      infos.push_back(constant != nullptr ? constant->GetTensorInfo() : armnn::TensorInfo());
    }
  }
  const LayerType type = layer.GetType();
  if (has_weights(type)) {
    infos.resize(3);
  }
  const bool is_output_second = has_weights(type) || type == LayerType::BatchNormalization ||
                                type == LayerType::TransposeConvolution2d;
  for (const OutputSlot& slot : layer.outputs) {
    infos.insert(is_output_second ? infos.begin() + 1 : infos.end(), slot.GetTensorInfo());
  }
  return infos;
}

bool has_capability(const armnn::IBackendInternal& backend, std::string_view name) {
  const armnn::BackendCapabilities all = backend.GetCapabilities();
  for (size_t i = 0; i < all.GetOptionCount(); ++i) {
    if (all.GetOption(i).GetName() == name) {
      return all.GetOption(i).GetValue().AsBool();
    }
  }
  return false;
}

/// Empty if the backend supports the layer.
std::string objection(const armnn::IBackendInternal& backend, const armnn::ILayerSupport& support,
                      const Layer& layer, const std::vector<armnn::TensorInfo>& infos) {
  const LayerType type = layer.GetType();
  if (type == LayerType::Lstm || type == LayerType::QLstm || type == LayerType::QuantizedLstm ||
      type == LayerType::UnidirectionalSequenceLstm) {
    return "Ulna keeps LSTMs to itself";
  }
  for (const OutputSlot& slot : layer.outputs) {
    const armnn::TensorInfo& info = slot.GetTensorInfo();
    if (!is_complete(info.GetShape()) ||
        (info.HasMultipleQuantizationScales() && !is_constant(layer))) {
      return "its result has no fixed shape, or is quantised along an axis";
    }
  }
  if (has_weights(type) && !infos[2].IsConstant() && !has_capability(backend, "NonConstWeights")) {
    return "its weights are not constant";
  }
  std::string reason;
  if (support.IsLayerSupported(type, infos, layer.GetParameters(), {}, {}, reason)) {
    return "";
  }
  return reason.empty() ? "it is not supported" : reason;
}

void move_readers(OutputSlot& from, armnn::IOutputSlot& to) {
  for (InputSlot* reader : std::vector(from.readers)) {
    from.Disconnect(*reader);
    to.Connect(*reader);
  }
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

/// Afterwards each has one reader, and is on its backend or on none.
void separate_constants(Layers& layers) {
  layers.remove_if(
      [](const Layer& layer) { return is_constant(layer) && layer.outputs[0].readers.empty(); });
  for (Layer& layer : layers) {
    if (!is_constant(layer)) {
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

/// Gives the readers of a slot another source, which must give the same kind of tensor.
void stand_in_for(armnn::IOutputSlot& old, armnn::IOutputSlot* source) {
  if (source != nullptr && !source->IsTensorInfoSet()) {
    source->SetTensorInfo(old.GetTensorInfo());
  }
  if (source == nullptr || type_of(source->GetTensorInfo()) != type_of(old.GetTensorInfo())) {
    raise<armnn::GraphValidationException>("what replaces '{}' does not give {}",
                                           old.GetOwningIConnectableLayer().GetName(),
                                           to_string(type_of(old.GetTensorInfo())));
  }
  move_readers(static_cast<OutputSlot&>(old), *source);
}

void substitute(const SubgraphView& old, const SubgraphView& replacement) {
  for (unsigned int i = 0; i < old.GetNumInputSlots(); ++i) {
    if (armnn::IOutputSlot* source = old.GetIInputSlot(i)->GetConnection()) {
      source->Disconnect(*old.GetIInputSlot(i));
      source->Connect(*replacement.GetIInputSlot(i));
    }
  }
  for (unsigned int i = 0; i < old.GetNumOutputSlots(); ++i) {
    stand_in_for(*old.GetIOutputSlot(i), replacement.GetIOutputSlot(i));
  }
}

void apply_views(armnn::OptimizationViews& views, const std::string& backend, Layers& layers) {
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
    for (unsigned int i = 0; i < old.GetNumOutputSlots(); ++i) {
      stand_in_for(*old.GetIOutputSlot(i),
                   i < old.GetNumInputSlots() ? old.GetIInputSlot(i)->GetConnection() : nullptr);
    }
    unwanted.insert(old.begin(), old.end());
  }
  remove_layers(layers, unwanted);
  check_connected(layers);
}

}  // namespace

std::vector<std::vector<Layer*>> hosted_groups(Layers& layers) {
  separate_constants(layers);
  // A layer's stage is the most changes of backend on any path to it. A path that left a group and
  // came back would arrive at a later stage.
  std::map<const Layer*, int> stages;
  const std::vector<const Layer*> order = in_order(layers);
  for (const Layer* layer : order) {
    for (const InputSlot& slot : layer->inputs) {
      const Layer& source = slot.source->owner;
      if (!is_constant(source)) {
        stages[layer] =
            std::max(stages[layer], stages[&source] + (source.backend != layer->backend ? 1 : 0));
      }
    }
  }
  std::map<std::pair<int, std::string>, std::vector<Layer*>> by_stage;
  for (const Layer* layer : order) {
    if (!layer->backend.empty()) {
      const Layer* leader = is_constant(*layer) ? &layer->outputs[0].readers[0]->owner : layer;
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

void assign_layers(Layers& layers, const armnn::IBackendInternal& backend,
                   const armnn::ModelOptions& options, std::vector<std::string>& messages) {
  const std::string id = backend.GetId();
  const auto leave = [&](Layer& layer, const std::string& reason) {
    layer.backend.clear();
    if (!is_constant(layer)) {
      messages.push_back(format("WARNING: '{}' does not run on {}; {}", layer.label(), id, reason));
    }
  };
  const armnn::ILayerSupportSharedPtr support = backend.GetLayerSupport(options);
  if (support == nullptr) {
    raise<armnn::NullPointerException>("{} has no ILayerSupport", id);
  }
  separate_constants(layers);
  for (Layer& layer : layers) {
    if (layer.backend.empty() && !layer.binding) {
      layer.backend = id;
      if (const auto reason = objection(backend, *support, layer, infos_to_ask_with(layer));
          !reason.empty()) {
        leave(layer, reason);
      }
    }
  }
  for (const std::vector<Layer*>& group : hosted_groups(layers)) {
    if (group[0]->backend != id) {
      continue;
    }
    const SubgraphView subgraph = view_of(group);
    armnn::OptimizationViews views = backend.OptimizeSubgraphView(subgraph, options);
    if (!views.Validate(subgraph)) {
      raise<armnn::GraphValidationException>(
          "the views of {} must have each layer once, and replacements with as many slots", id);
    }
    for (const SubgraphView& failed : views.GetFailedSubgraphs()) {
      for (armnn::IConnectableLayer* layer : failed) {
        leave(static_cast<Layer&>(*layer), "it has failed to optimise it");
      }
    }
    apply_views(views, id, layers);
  }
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

bool IWorkloadFactory::IsLayerSupported(const BackendId& backend, const IConnectableLayer& layer,
                                        const Optional<DataType>& type,
                                        std::string& reasonIfUnsupported) {
  if (!BackendRegistryInstance().IsBackendRegistered(backend)) {
    reasonIfUnsupported = "the backend is not registered";
    return false;
  }
  std::vector<TensorInfo> infos = infos_to_ask_with(static_cast<const Layer&>(layer));
  for (TensorInfo& info : infos) {
    if (type &&
        (info.GetDataType() == DataType::Float32 || info.GetDataType() == DataType::Float16)) {
      info.SetDataType(type.value());
    }
  }
  const IBackendInternalUniquePtr made = BackendRegistryInstance().GetFactory(backend)();
  reasonIfUnsupported =
      objection(*made, *made->GetLayerSupport(), static_cast<const Layer&>(layer), infos);
  return reasonIfUnsupported.empty();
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
