#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <ulna/device_spec.hpp>
#include <ulna/export.hpp>
#include <ulna/model.hpp>
#include <ulna/session.hpp>

namespace ulna {

class Devices;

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
};

/// Owns the threads and devices. Copies share them, and sessions keep them alive.
class ULNA_API Runtime {
 public:
  /// Starts the backends. Throws if ULNA_CPU_ISA names an instruction set that is not here.
  Runtime();

  const DeviceSpec& device_spec() const;

  /// A model with fixed shapes is planned here, and one with open dimensions at its first run.
  Session load(const Model& model, const SessionOptions& options = {}) const;

 private:
  std::shared_ptr<Devices> devices_;
};

/// This library's version, as "major.minor.patch".
ULNA_API const char* version();

}  // namespace ulna
