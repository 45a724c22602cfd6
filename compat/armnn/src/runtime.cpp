#include <algorithm>
#include <atomic>
#include <cstring>

#include "conversions.hpp"
#include "errors.hpp"
#include "optimized_network.hpp"

namespace ulna::compat {
namespace {

using armnn::IBackendContext;
using armnn::InvalidArgumentException;
using armnn::NetworkId;
using armnn::Status;
using Ids = std::vector<unsigned int>;

void require_host_memory(armnn::MemorySource source) {
  if (source != armnn::MemorySource::Undefined && source != armnn::MemorySource::Malloc) {
    not_covered("memory from another source than Malloc");
  }
}

const Port& port_of(const std::vector<Port>& ports, armnn::LayerBindingId id) {
  const auto found = std::ranges::find(ports, id, &Port::id);
  if (found == ports.end()) {
    raise<InvalidArgumentException>("the network has no such binding as {}", id);
  }
  return *found;
}

/// The inputs of a network, or its outputs. An import's id is the position of its port.
template <class Argument, class View>
class Side {
 public:
  explicit Side(const std::vector<Port>& ports) : ports_(ports) {}

  /// Like Arm NN, it takes any shape with the right number of elements.
  template <class Tensors>
  std::vector<Argument> arguments(const Tensors& tensors, const Ids& imports = {}) const {
    std::vector<Argument> list;
    list.reserve(ports_.size());
    for (const auto& [id, tensor] : tensors) {
      const Port& port = port_of(ports_, id);
      if (std::ranges::count(list, port.name, &Argument::name) > 0) {
        continue;
      }
      if (to_ulna(tensor.GetDataType()) != port.type.dtype ||
          tensor.GetNumElements() != port.info.GetNumElements()) {
        raise<InvalidArgumentException>("binding {} is {}, not {}", id, to_string(port.type),
                                        to_string(type_of(tensor.GetInfo())));
      }
      list.emplace_back(port.name, View(port.type.dtype, port.type.shape, tensor.GetMemoryArea()));
    }
    for (const unsigned int id : imports) {
      const std::lock_guard lock(mutex_);
      list.push_back(find_import(id)->second);
    }
    return list;
  }

  template <class Tensors>
  Ids import(const Tensors& tensors, armnn::MemorySource source) {
    require_host_memory(source);
    Ids ids;
    for (const Argument& argument : arguments(tensors)) {
      ids.push_back(std::ranges::find(ports_, argument.name, &Port::name) - ports_.begin());
      const std::lock_guard lock(mutex_);
      imported_[ids.back()] = argument;
    }
    return ids;
  }

  void forget(const Ids& ids) {
    const std::lock_guard lock(mutex_);
    for (const unsigned int id : ids) {
      imported_.erase(find_import(id));
    }
  }

 private:
  auto find_import(unsigned int id) const {
    const auto found = imported_.find(id);
    if (found == imported_.end()) {
      raise<InvalidArgumentException>("nothing is imported with the id {}", id);
    }
    return found;
  }

  const std::vector<Port>& ports_;
  mutable std::mutex mutex_;
  std::map<unsigned int, Argument> imported_;
};

size_t byte_size_of(const TensorView& view) { return view.shape.count() * size_of(view.dtype); }

bool overlap(const TensorView& a, const TensorView& b) {
  const auto start_a = reinterpret_cast<uintptr_t>(a.data);
  const auto start_b = reinterpret_cast<uintptr_t>(b.data);
  return start_a < start_b + byte_size_of(b) && start_b < start_a + byte_size_of(a);
}

/// Ulna writes results in place, and Arm NN copies them out at the end. So an output that overlaps
/// an input, or an earlier output, is computed aside.
void run_with_overlaps(OptimizedNetwork& network, const std::vector<Input>& inputs,
                       std::vector<Output> outputs) {
  std::vector<std::pair<Tensor, void*>> set_aside;
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    MutableTensorView& view = output->tensor;
    const auto overlaps = [&](const auto& other) { return overlap(view, other.tensor); };
    if (view.data != nullptr &&
        (std::ranges::any_of(inputs, overlaps) || std::any_of(outputs.begin(), output, overlaps))) {
      view = set_aside.emplace_back(Tensor(view.dtype, view.shape), view.data).first;
    }
  }
  network.run(inputs, outputs);
  for (const auto& [result, destination] : set_aside) {
    std::memcpy(destination, result.data(), result.byte_size());
  }
}

struct LoadedNetwork {
  explicit LoadedNetwork(armnn::IOptimizedNetworkPtr given) : owner(std::move(given)) {}

  armnn::IOptimizedNetworkPtr owner;
  OptimizedNetwork& network = static_cast<OptimizedNetwork&>(*owner);
  Side<Input, TensorView> inputs{network.model().inputs};
  Side<Output, MutableTensorView> outputs{network.model().outputs};
};

class ArmnnRuntime final : public armnn::IRuntime {
 public:
  explicit ArmnnRuntime(const CreationOptions& options) : spec_(options) {}
  ~ArmnnRuntime() override {
    while (!networks_.empty()) {
      const NetworkId id = networks_.begin()->first;
      spec_.hosted.notify(&IBackendContext::BeforeUnloadNetwork, id);
      drop(id);
    }
  }

 private:
  const armnn::IDeviceSpec& GetDeviceSpec() const override { return spec_; }

  Status LoadNetwork(NetworkId& id, armnn::IOptimizedNetworkPtr network, std::string& errorMessage,
                     const armnn::INetworkProperties& properties) override {
    require_host_memory(properties.m_InputSource);
    require_host_memory(properties.m_OutputSource);
    if (network == nullptr) {
      errorMessage = "the network is null";
      return Status::Failure;
    }
    const auto loaded = std::make_shared<LoadedNetwork>(std::move(network));
    id = next_id_++;
    spec_.hosted.notify(&IBackendContext::BeforeLoadNetwork, id);
    try {
      loaded->network.load(spec_);
    } catch (const std::runtime_error& error) {
      errorMessage = error.what();
      return Status::Failure;
    }
    if (properties.m_ProfilingEnabled || spec_.profiles_all) {
      loaded->network.GetProfiler()->EnableProfiling(true);
    }
    {
      const std::lock_guard lock(mutex_);
      networks_[id] = loaded;
    }
    spec_.hosted.notify(&IBackendContext::AfterLoadNetwork, id);
    return Status::Success;
  }

  Status UnloadNetwork(NetworkId id) override {
    const bool may =
        find(id) != nullptr && spec_.hosted.notify(&IBackendContext::BeforeUnloadNetwork, id);
    return may && drop(id) ? Status::Success : Status::Failure;
  }

  /// Gives whether it was there.
  bool drop(NetworkId id) {
    std::unique_lock lock(mutex_);
    auto entry = networks_.extract(id);
    lock.unlock();
    if (!entry) {
      return false;
    }
    entry = {};
    spec_.hosted.notify(&IBackendContext::AfterUnloadNetwork, id);
    return true;
  }

  armnn::TensorInfo GetInputTensorInfo(NetworkId id, armnn::LayerBindingId binding) const override {
    return port_of(get(id)->network.model().inputs, binding).info;
  }
  armnn::TensorInfo GetOutputTensorInfo(NetworkId id,
                                        armnn::LayerBindingId binding) const override {
    return port_of(get(id)->network.model().outputs, binding).info;
  }

  Status EnqueueWorkload(NetworkId id, const armnn::InputTensors& inputs,
                         const armnn::OutputTensors& outputs, const Ids& importedInputs,
                         const Ids& importedOutputs) override {
    const std::shared_ptr<LoadedNetwork> loaded = find(id);
    if (loaded == nullptr) {
      ARMNN_LOG(error) << "there is no network " << id;
      return Status::Failure;
    }
    translating_errors<armnn::RuntimeException>([&] {
      run_with_overlaps(loaded->network, loaded->inputs.arguments(inputs, importedInputs),
                        loaded->outputs.arguments(outputs, importedOutputs));
    });
    spec_.hosted.notify(&IBackendContext::AfterEnqueueWorkload, id);
    return Status::Success;
  }

  Ids ImportInputs(NetworkId id, const armnn::InputTensors& inputs,
                   armnn::MemorySource source) override {
    return get(id)->inputs.import(inputs, source);
  }
  Ids ImportOutputs(NetworkId id, const armnn::OutputTensors& outputs,
                    armnn::MemorySource source) override {
    return get(id)->outputs.import(outputs, source);
  }
  void ClearImportedInputs(NetworkId id, const Ids& ids) override { get(id)->inputs.forget(ids); }
  void ClearImportedOutputs(NetworkId id, const Ids& ids) override { get(id)->outputs.forget(ids); }

  std::shared_ptr<armnn::IProfiler> GetProfiler(NetworkId id) const override {
    const std::shared_ptr<LoadedNetwork> loaded = find(id);
    return loaded != nullptr ? loaded->network.GetProfiler() : nullptr;
  }

  void RegisterDebugCallback(NetworkId id, const armnn::DebugCallbackFunction& callback) override {
    get(id)->network.set_debug_callback(callback);
  }

  /// The pointer keeps the network alive, should another thread unload it meanwhile.
  std::shared_ptr<LoadedNetwork> find(NetworkId id) const {
    const std::lock_guard lock(mutex_);
    const auto found = networks_.find(id);
    return found != networks_.end() ? found->second : nullptr;
  }

  std::shared_ptr<LoadedNetwork> get(NetworkId id) const {
    std::shared_ptr<LoadedNetwork> loaded = find(id);
    if (loaded == nullptr) {
      raise<InvalidArgumentException>("there is no network {}", id);
    }
    return loaded;
  }

  DeviceSpec spec_;
  mutable std::mutex mutex_;
  std::map<NetworkId, std::shared_ptr<LoadedNetwork>> networks_;
  std::atomic<NetworkId> next_id_ = 0;
};

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IRuntime* IRuntime::CreateRaw(const CreationOptions& options) {
  return translating_errors<RuntimeException>([&] { return new ArmnnRuntime(options); });
}

Status IRuntime::LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network) {
  std::string message;
  const Status status = LoadNetwork(id, std::move(network), message);
  if (status != Status::Success) {
    ARMNN_LOG(error) << message;
  }
  return status;
}

}  // namespace armnn
