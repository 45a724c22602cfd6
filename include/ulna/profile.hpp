#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <ulna/export.hpp>

namespace ulna {

/// One step of a run on the host, or one kernel on a GPU. Making a plan for new shapes is an event
/// too, whose layer and op are "planning" and whose backend is "planner".
struct ProfileEvent {
  /// As the model names them.
  std::string layer;
  std::string op;
  /// The other layers that the same step computes.
  std::vector<std::string> fused_layers;
  std::string backend;
  /// For a GPU: the kernel, whose times are the device's own. Empty on the host.
  std::string kernel;
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds duration{};
};

/// An input or output that a run could not use where it lay.
struct TensorCopy {
  std::string name;
  std::string reason;
};

/// What runs have done; see `RunOptions::profile`. Each adds to it.
struct ULNA_API Profile {
  std::vector<ProfileEvent> events;
  std::vector<TensorCopy> copies;

  /// The events as JSON, for Perfetto or chrome://tracing.
  std::string chrome_trace() const;
};

}  // namespace ulna
