#include "hosted_assignment.hpp"

#include <algorithm>
#include <armnn/BackendRegistry.hpp>

#include "hosted_groups.hpp"
#include "hosted_views.hpp"

namespace ulna::compat {
namespace {

using armnn::LayerType;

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
    if (!layer.is(LayerType::Constant)) {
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
  if (type == LayerType::StandIn) {
    return "its operator has no layer in Arm NN's API";
  }
  for (const OutputSlot& slot : layer.outputs) {
    const armnn::TensorInfo& info = slot.GetTensorInfo();
    if (!is_complete(info.GetShape()) ||
        (info.HasMultipleQuantizationScales() && !layer.is(LayerType::Constant))) {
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

armnn::ILayerSupportSharedPtr support_of(const armnn::IBackendInternal* backend,
                                         const armnn::ModelOptions& options,
                                         const std::string& id) {
  armnn::ILayerSupportSharedPtr support =
      backend != nullptr ? backend->GetLayerSupport(options) : nullptr;
  if (support == nullptr) {
    raise<armnn::NullPointerException>("{} has no ILayerSupport", id);
  }
  return support;
}

/// The layers that work out, from shapes and constants, an operand of a StandIn. That may be its
/// result's shape, which Ulna must know when it plans.
LayerSet needed_to_plan(const Layers& layers) {
  const std::vector<const Layer*> order = in_order(layers);
  LayerSet fixed;
  for (const Layer* layer : order) {
    const auto is_fixed = [&](const InputSlot& slot) {
      return fixed.contains(&slot.source->owner);
    };
    if (layer->is(LayerType::Shape) ||
        (!layer->binding && std::ranges::all_of(layer->inputs, is_fixed))) {
      fixed.insert(layer);
    }
  }
  LayerSet needed;
  for (auto layer = order.rbegin(); layer != order.rend(); ++layer) {
    for (const InputSlot& slot : (*layer)->inputs) {
      if (((*layer)->is(LayerType::StandIn) || needed.contains(*layer)) &&
          fixed.contains(&slot.source->owner)) {
        needed.insert(&slot.source->owner);
      }
    }
  }
  return needed;
}

class Assignment {
 public:
  Assignment(Layers& layers, const HostedDevice& device, std::vector<std::string>& messages)
      : layers_(layers), device_(device), messages_(messages) {}

  void ask(const std::function<bool(const Layer&)>& is_offered) {
    const auto support = support_of(device_.backend.get(), device_.options, device_.id);
    separate_constants(layers_);
    const LayerSet withheld = needed_to_plan(layers_);
    std::vector<Layer*> taken;
    bool takes_all = true;
    for (Layer& layer : layers_) {
      if (!layer.backend.empty() || layer.binding ||
          (!layer.is(LayerType::Constant) && !is_offered(layer))) {
        continue;
      }
      const std::string reason =
          withheld.contains(&layer)
              ? "Ulna needs its result to plan"
              : objection(*device_.backend, *support, layer, infos_to_ask_with(layer));
      if (reason.empty()) {
        taken.push_back(&layer);
      } else {
        leave(layer, reason);
        takes_all &= layer.is(LayerType::Constant);
      }
    }
    const bool keeps_them = takes_all || !has_capability(*device_.backend, "AllOrNothing");
    for (Layer* layer : taken) {
      if (keeps_them) {
        layer->backend = device_.id;
      } else {
        leave(*layer, "it takes all layers or none");
      }
    }
  }

  void optimize() {
    for (const std::vector<Layer*>& group : hosted_groups(layers_)) {
      if (group[0]->backend != device_.id) {
        continue;
      }
      const armnn::SubgraphView subgraph = view_of(group);
      armnn::OptimizationViews views =
          device_.backend->OptimizeSubgraphView(subgraph, device_.options);
      for (Layer* layer : apply_views(views, subgraph, device_.id, layers_)) {
        leave(*layer, "it has failed to optimise it");
      }
    }
  }

 private:
  void leave(Layer& layer, const std::string& reason) {
    layer.backend.clear();
    if (!layer.is(LayerType::Constant)) {
      messages_.push_back(
          format("WARNING: '{}' does not run on {}; {}", layer.label(), device_.id, reason));
    }
  }

  Layers& layers_;
  const HostedDevice& device_;
  std::vector<std::string>& messages_;
};

}  // namespace

void assign_layers(Layers& layers, const HostedDevice& device,
                   const std::function<bool(const Layer&)>& is_offered,
                   std::vector<std::string>& messages) {
  Assignment assignment(layers, device, messages);
  assignment.ask(is_offered);
  assignment.optimize();
}

}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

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
  const ILayerSupportSharedPtr support = support_of(made.get(), {}, backend);
  reasonIfUnsupported = objection(*made, *support, static_cast<const Layer&>(layer), infos);
  return reasonIfUnsupported.empty();
}

}  // namespace armnn
