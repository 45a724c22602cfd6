#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ulna/device_spec.hpp>
#include <ulna/export.hpp>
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
};

struct SessionOptions {
  /// In order of preference.
  std::vector<std::string> backends{"cpu"};
  /// Zero for as many as the process may use.
  int threads = 0;
  Precision precision = Precision::fp32;
  /// Whether `cpu`, then `reference`, take the layers that `backends` leave.
  bool fallback = true;
  /// A loop in the model that would go on for longer is an error.
  int64_t max_loop_iterations = 1'000'000;
  /// Where GPU programs and tuning results are kept; empty for nowhere. The default is
  /// $ULNA_CACHE_DIR, or else $XDG_CACHE_HOME/ulna, or else ~/.cache/ulna.
  std::optional<std::string> cache_dir{};
  /// Whether to time the ways of running each GPU layer that the cache has no result for.
  bool tune = false;
  /// Called as tuning goes on, on the thread that plans.
  std::function<void(size_t done, size_t total)> tuning_progress{};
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
