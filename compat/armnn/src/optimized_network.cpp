#include "optimized_network.hpp"

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "../backend_names.hpp"
#include "support/dot.hpp"
#include "support/json.hpp"
#include "support/values.hpp"

namespace ulna::compat {
namespace {

void print_tensor(const SlotId& id, const LayerOutput& output) {
  Tensor tensor(output.tensor.dtype, output.tensor.shape);
  std::memcpy(tensor.data(), output.tensor.data, tensor.byte_size());
  const support::Json line{{"layerGuid", id.guid},
                           {"outputSlot", id.slot},
                           {"shape", integers(tensor.shape())},
                           {"data", support::real_values(tensor, std::nullopt)}};
  std::cout << line.dump() + '\n';
}

/// A handle shows only the size of its elements, and a parsed model may have types that Arm NN
/// lacks.
armnn::TensorInfo info_for_handle(const TensorView& tensor) {
  using enum armnn::DataType;
  constexpr armnn::DataType by_size[] = {QAsymmU8, Float16, Float32, Signed64};
  return {to_armnn(tensor.shape), by_size[std::countr_zero(size_of(tensor.dtype))]};
}

/// Applications allocate by `GetNumBytes`, which has 32 bits.
void check_size(const Port& port) {
  if (port.type.byte_size() != port.info.GetNumBytes()) {
    raise<armnn::LayerValidationException>("binding {} is {}, too large for a TensorInfo", port.id,
                                           to_string(port.type));
  }
}

void apply(const std::vector<armnn::BackendOptions>& groups, SessionOptions& options) {
  for (const armnn::BackendOptions& group : groups) {
    for (size_t i = 0; i < group.GetOptionCount(); ++i) {
      const std::string name = group.GetOption(i).GetName();
      const int value = group.GetOption(i).GetValue().AsInt();
      options.threads = name == "NumberOfThreads" ? value : options.threads;
      options.tune |= name == "TuningLevel" && value > 0;
    }
  }
}

SessionOptions session_options(const std::vector<armnn::BackendId>& preferences,
                               const DeviceSpec& spec, const armnn::OptimizerOptions& given) {
  if (given.m_ReduceFp32ToBf16 || given.m_DebugToFile) {
    not_covered(given.m_DebugToFile ? "DebugToFile" : "ReduceFp32ToBf16");
  }
  SessionOptions options{.backends = {},
                         .precision = given.m_ReduceFp32ToFp16 ? Precision::fp16 : Precision::fp32};
  for (const armnn::BackendId& backend : preferences) {
    const std::string name = ulna_backend(backend.Get());
    if (spec.is_ulnas(backend) && std::ranges::count(options.backends, name) == 0) {
      options.backends.push_back(name);
    }
  }
  const auto is_hosted = [&](const auto& backend) {
    return spec.hosted.factories.contains(backend);
  };
  if (options.backends.empty() && std::ranges::any_of(preferences, is_hosted)) {
    options.backends = {"cpu"};
  }
  if (options.backends.empty()) {
    raise<armnn::InvalidArgumentException>("none of the preferred backends [{}] is here",
                                           support::join({preferences.begin(), preferences.end()}));
  }
  apply(spec.backend_options, options);
  apply(given.m_ModelOptions, options);
  return options;
}

}  // namespace

OptimizedNetwork::OptimizedNetwork(const Network& network,
                                   const std::vector<armnn::BackendId>& preferences,
                                   const DeviceSpec& spec, const armnn::OptimizerOptions& options,
                                   std::vector<std::string>& messages)
    : hosted_(preferences, spec, options),
      layers_(copy_of(network.layers)),
      model_(make_model(network, spec.runtime, options.m_Debug, messages)),
      options_(with_debugging(session_options(preferences, spec, options), options.m_Debug)),
      session_(spec.runtime.load(model_.model, options_)),
      spec_guid_(spec.guid),
      guid_(new_guid()) {
  std::ranges::for_each(model_.inputs, check_size);
  std::ranges::for_each(model_.outputs, check_size);
  profiler_->EnableProfiling(options.m_ProfilingEnabled);
  for (const Placement& placement : session_.placement()) {
    if (!placement.reason.empty() && hosted_.backend_of(placement.layer) == nullptr) {
      messages.push_back(format("WARNING: '{}' runs on {}; {}", placement.layer,
                                armnn_backend(placement.backend), placement.reason));
    }
  }
}

BoundModel OptimizedNetwork::make_model(const Network& network, const Runtime& runtime,
                                        bool is_debugged, std::vector<std::string>& messages) {
  if (!network.parsed) {
    return hosted_.optimize(layers_, runtime, is_debugged, messages);
  }
  std::string reason;
  if (const Layers* detailed = hosted_.has_backends() ? network.detailed_layers(reason) : nullptr) {
    Layers offered = copy_of(*detailed);
    BoundModel model = hosted_.optimize(offered, runtime, is_debugged, messages);
    if (hosted_.has_parts()) {
      layers_ = std::move(offered);
      for (Port& port : model.outputs) {
        port.info = network.parsed->outputs.at(port.id).info;
      }
      return model;
    }
  } else if (hosted_.has_backends()) {
    messages.push_back("WARNING: the model is offered only to Ulna's own backends; " + reason);
  }
  return *network.parsed;
}

std::string OptimizedNetwork::backend_of(const std::string& layer, const std::string& ulnas) const {
  const std::string* hosted = hosted_.backend_of(layer);
  return hosted != nullptr ? *hosted : armnn_backend(ulnas);
}

SessionOptions OptimizedNetwork::with_debugging(SessionOptions options, bool is_debugged) {
  if (is_debugged) {
    options.on_layer_output = [this](const LayerOutput& output) { on_layer_output(output); };
  }
  return options;
}

armnn::Status OptimizedNetwork::PrintGraph() {
  for (const Placement& placement : session_.placement()) {
    ARMNN_LOG(info) << placement.layer << ':' << placement.op << ':'
                    << backend_of(placement.layer, placement.backend);
  }
  return armnn::Status::Success;
}

armnn::Status OptimizedNetwork::SerializeToDot(std::ostream& out) const {
  const auto draw = [&] { return support::dot_of(session_.outline(), model_.model); };
  out << translating_errors<armnn::RuntimeException>(draw) << '\n';
  return out ? armnn::Status::Success : armnn::Status::Failure;
}

void OptimizedNetwork::load(const DeviceSpec& spec) {
  if (hosted_.load() || spec.guid != spec_guid_) {
    session_ = spec.runtime.load(model_.model, options_);
    spec_guid_ = spec.guid;
  }
}

void OptimizedNetwork::set_debug_callback(armnn::DebugCallbackFunction callback) {
  const std::lock_guard lock(debug_mutex_);
  debug_callback_ = std::move(callback);
}

void OptimizedNetwork::on_layer_output(const LayerOutput& output) {
  const auto found = model_.probes.find(output.layer);
  if (found == model_.probes.end()) {
    return;
  }
  const SlotId id{found->second.guid, found->second.slot + static_cast<unsigned int>(output.index)};
  std::unique_lock lock(debug_mutex_);
  const armnn::DebugCallbackFunction callback = debug_callback_;
  lock.unlock();
  if (!callback) {
    return print_tensor(id, output);
  }
  armnn::ConstPassthroughTensorHandle handle(info_for_handle(output.tensor), output.tensor.data);
  callback(id.guid, id.slot, &handle);
}

void OptimizedNetwork::run(ListView<Input> inputs, ListView<Output> outputs) {
  if (!profiler_->IsProfilingEnabled()) {
    return hosted_.run(session_, inputs, outputs, {});
  }
  Profile profile;
  hosted_.run(session_, inputs, outputs, {.profile = &profile});
  for (ProfileEvent& event : profile.events) {
    event.backend = backend_of(event.layer, event.backend);
  }
  static_cast<Profiler&>(*profiler_).add_run(profile);
}

}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& deviceSpec, const OptimizerOptionsOpaque& options,
                              Optional<std::vector<std::string>&> messages) {
  const auto& spec = static_cast<const DeviceSpec&>(deviceSpec);
  return translating_errors<LayerValidationException>([&] {
    std::vector<std::string> unwanted;
    return IOptimizedNetworkPtr(
        new OptimizedNetwork(network_of(network), preferences, spec, options,
                             messages ? messages.value() : unwanted),
        IOptimizedNetwork::Destroy);
  });
}

}  // namespace armnn
