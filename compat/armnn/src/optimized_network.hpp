#pragma once

#include "device_spec.hpp"
#include "hosted_network.hpp"
#include "network.hpp"
#include "profiler.hpp"

namespace ulna::compat {

/// A session, with all that Arm NN keeps beside one.
class OptimizedNetwork final : public armnn::IOptimizedNetwork {
 public:
  /// `messages` gets the layers that fall back to another backend.
  OptimizedNetwork(const Network& network, const std::vector<armnn::BackendId>& preferences,
                   const DeviceSpec& spec, const armnn::OptimizerOptions& options,
                   std::vector<std::string>& messages);

  armnn::Status PrintGraph() override;
  armnn::Status SerializeToDot(std::ostream& out) const override;
  armnn::LayerGuid GetGuid() const override { return guid_; }
  size_t GetNumInputs() const override { return model_.inputs.size(); }
  size_t GetNumOutputs() const override { return model_.outputs.size(); }
  const std::shared_ptr<armnn::IProfiler>& GetProfiler() const override { return profiler_; }
  void ExecuteStrategy(armnn::IStrategy& strategy) const override {
    show_layers(layers_, strategy);
  }

  const BoundModel& model() const { return model_; }

  /// Has the hosted backends make their workloads. It plans again for their memory, or if it was
  /// optimised for another runtime.
  void load(const DeviceSpec& spec);
  void set_debug_callback(armnn::DebugCallbackFunction callback);
  void run(ListView<Input> inputs, ListView<Output> outputs);

 private:
  SessionOptions with_debugging(SessionOptions options, bool is_debugged);
  BoundModel make_model(const Network& network, const Runtime& runtime, bool is_debugged,
                        std::vector<std::string>& messages);
  /// Arm NN's id for where a layer of the model runs, given Ulna's name for that.
  std::string backend_of(const std::string& layer, const std::string& ulnas) const;
  void on_layer_output(const LayerOutput& output);

  HostedNetwork hosted_;
  Layers layers_;
  BoundModel model_;
  SessionOptions options_;
  Session session_;
  armnn::LayerGuid spec_guid_;
  armnn::LayerGuid guid_;
  std::shared_ptr<armnn::IProfiler> profiler_ = std::make_shared<Profiler>();
  std::mutex debug_mutex_;
  armnn::DebugCallbackFunction debug_callback_;
};

}  // namespace ulna::compat
