#pragma once

#include <ostream>

namespace armnn {

/// The times of a network's layers, over the runs for which it was enabled.
class IProfiler {
 public:
  virtual ~IProfiler() = default;

  virtual void EnableProfiling(bool enable) = 0;
  virtual bool IsProfilingEnabled() = 0;
  /// As a table.
  virtual void AnalyzeEventsAndWriteResults(std::ostream& out) const = 0;
  /// As JSON.
  virtual void Print(std::ostream& out) const = 0;
};

}  // namespace armnn
