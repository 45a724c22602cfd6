#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/device_spec.hpp>
#include <ulna/export.hpp>
#include <ulna/log.hpp>
#include <ulna/memory.hpp>
#include <ulna/model.hpp>
#include <ulna/session.hpp>

namespace ulna {

class Devices;

namespace opencl {
class Context;
}

struct RuntimeOptions {
  /// The device of the `opencl` backend: an index into its `device_choices`, or a part of a name.
  /// Empty for the first GPU, or else the first device.
  std::string opencl_device{};
  /// A context to work in, in place of that. The runtime keeps a copy.
  const opencl::Context* opencl_context = nullptr;
  /// Shared libraries with a backend each, or folders of them; see <ulna/plugin.h>. No other place
  /// is searched. One that does not load is a warning.
  std::vector<std::string> plugins{};
  /// Where working memory comes from, by backend. That of `cpu` serves all layers on the host.
  std::map<std::string, std::shared_ptr<Allocator>> allocators{};
  /// How many calls of `run_async` run at a time, over all sessions, and how many more may wait.
  int async_threads = 1;
  int async_queue_length = 64;
  /// Called from any thread. Ulna itself prints nothing.
  std::function<void(LogLevel level, std::string_view message)> log{};
};

/// One result of one of the model's layers, in the model's own type and layout. It is valid during
/// the callback.
struct LayerOutput {
  std::string_view layer;
  std::string_view op;
  /// Among the layer's outputs.
  size_t index;
  TensorView tensor;
};

struct SessionOptions {
  /// In order of preference.
  std::vector<std::string> backends{"cpu"};
  /// Zero for as many as the process may use, less any cores that are too slow to help.
  int threads = 0;
  Precision precision = Precision::fp32;
  /// Whether `cpu`, then `reference`, take the layers that `backends` leave.
  bool fallback = true;
  /// Where GPU programs and tuning results are kept; empty for nowhere. The default is
  /// $ULNA_CACHE_DIR, or else $XDG_CACHE_HOME/ulna, or else ~/.cache/ulna.
  std::optional<std::string> cache_dir{};
  /// Whether to time the ways of running each GPU layer that the cache has no result for.
  bool tune = false;
  /// Called as tuning goes on, on the thread that plans.
  std::function<void(size_t done, size_t total)> tuning_progress{};
  /// Shapes whose `arena_bytes` would be more are refused before that memory is taken. Plans for
  /// earlier shapes are kept only in the room that the largest arena leaves.
  std::optional<size_t> memory_budget{};
  /// In place of Ulna's own, on the host and on a GPU.
  std::shared_ptr<const PackingStrategy> packing{};
  /// A runtime's sessions with the same name here have one arena, and take turns at it. Without a
  /// name, each run in flight has its own.
  std::string shared_arena{};
  /// Gets every layer's results, in the model's order, on the thread that runs. They are then all
  /// kept and few layers can be fused, so runs are slower and may round differently.
  std::function<void(const LayerOutput& output)> on_layer_output{};
  /// The most that is kept of plans for earlier shapes. Those of the last run always stay.
  size_t plan_cache_bytes = size_t{32} << 20;
  /// Once a stop is requested, `Runtime::load` ends with an Error of the kind `cancelled`. Runs
  /// have their own.
  std::stop_token stop{};
  /// Inputs by the outputs that become them in the next run. Such an output stays in the session
  /// and is not returned. Giving the input sets the state; leaving it out uses the last one, or at
  /// first zeros, if its shape is fixed. Runs take turns.
  std::map<std::string, std::string> feedback{};
};

/// Owns the threads and devices. Copies share them, and sessions keep them alive.
class ULNA_API Runtime {
 public:
  /// Throws if ULNA_CPU_ISA names an instruction set that is not here. No GPU driver is loaded
  /// until a session names its backend, or `device_spec` is called.
  Runtime();
  explicit Runtime(const RuntimeOptions& options);

  const DeviceSpec& device_spec() const;

  /// A model with fixed shapes is planned here, and one with open dimensions at its first run.
  Session load(const Model& model, const SessionOptions& options = {}) const;

 private:
  std::shared_ptr<Devices> devices_;
};

/// This library's version, as "major.minor.patch".
ULNA_API const char* version();

}  // namespace ulna
