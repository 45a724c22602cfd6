#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/export.hpp>

namespace ulna {

enum class Precision {
  fp32,  ///< No reduced-precision arithmetic anywhere.
  fp16,  ///< Half precision where the device offers it, and fp32 elsewhere.
  bf16,  ///< Products of bfloat16s where the processor offers them, and fp32 elsewhere.
};

/// A backend, and the device behind it.
struct BackendInfo {
  std::string name;
  std::string device;
  std::string instruction_set;
  std::vector<Precision> precisions;
  size_t memory_bytes = 0;
  /// The alignment, in bytes, that the device wants of a tensor.
  size_t alignment = 64;
  /// All the devices that the backend could be started on, where there is a choice.
  std::vector<std::string> device_choices{};
};

/// What this machine offers: the backends that really started on it.
class ULNA_API DeviceSpec {
 public:
  explicit DeviceSpec(std::vector<BackendInfo> backends);

  const std::vector<BackendInfo>& supported_backends() const { return backends_; }

  /// Null if no backend of that name started.
  const BackendInfo* find(std::string_view name) const;

 private:
  std::vector<BackendInfo> backends_;
};

}  // namespace ulna
