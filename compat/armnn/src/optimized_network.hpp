#pragma once

#include "device_spec.hpp"
#include "network.hpp"
#include "profiler.hpp"

namespace ulna::compat {

/// A session, with all that Arm NN keeps beside one.
class OptimizedNetwork final : public armnn::IOptimizedNetwork {
 public:
  OptimizedNetwork(const Network& network, SessionOptions options, bool is_debugged,
                   const DeviceSpec& spec);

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
  std::vector<Placement> placement() const { return session_.placement(); }

  /// Plans again, if it was optimised for another runtime.
  void move_to(const DeviceSpec& spec);
  void set_debug_callback(armnn::DebugCallbackFunction callback);
  void run(ListView<Input> inputs, ListView<Output> outputs);

 private:
  SessionOptions with_debugging(SessionOptions options, bool is_debugged);
  void on_layer_output(const LayerOutput& output);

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
